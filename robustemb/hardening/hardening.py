"""`harden`: open an encoder, fuse its synonyms, save it, and measure what was saved."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from robustemb import synonyms as synonym_sets
from robustemb._utils import huggingface
from robustemb._utils.files import StrPath, check_output
from robustemb._utils.progress import stage
from robustemb._utils.settings import takes_settings
from robustemb._utils.version import __version__
from robustemb.data import DataSource, as_dataset
from robustemb.errors import RobustembError, require
from robustemb.hardening.encoders import Encoder, locate, open_encoder
from robustemb.hardening.measuring import Twins, attack, compare, hold_out, random_texts
from robustemb.hardening.record import Hardened
from robustemb.hardening.settings import HardenSettings
from robustemb.hardening.table import FusedTable, fuse_table
from robustemb.hardening.tokenizing import read_words_alike, see_through_disguises
from robustemb.hub.encoders import RECORD, is_hardened, replacing_encoder
from robustemb.refinement.corpus import WordCounts
from robustemb.refinement.groups import coarseness_at
from robustemb.synonyms.table import union


@takes_settings(HardenSettings)
def harden(
    encoder: StrPath,
    output: StrPath,
    *,
    synonyms: synonym_sets.SynonymSources | None = None,
    corpus: StrPath | Iterable[str] | None = None,
    data: DataSource | None = None,
    encoding: str = "utf-8",
    **settings: Any,
) -> Hardened:
    """Write a copy of an encoder that gives nearly the same result for a text and its swapped or disguised twin.

    Args:
        encoder: The folder or hub name of a sentence-transformers model, a model2vec model or a Hugging Face text
            classifier.
        output: The folder to write. The encoder's own library loads it.
        synonyms: The swaps to resist. The default is `counter-fitted` and `wordnet`.
        corpus: Text like yours, as a file, a folder or strings. Words that are common in it keep their meaning.
        data: Labelled texts. Three quarters of them shape the groups, so that words with different labels stay apart.
            Accuracy, an attack and the certificate are measured on the rest.
        encoding: The encoding of the corpus and of the synonym files.
        **settings: The other options of `robustemb harden`.

    Returns:
        The figures that the folder's card shows.

    Example:
        >>> result = harden("sentence-transformers/all-MiniLM-L6-v2", "hard-minilm", data="train.csv")
        >>> print(result.after.attacked.certified)
    """
    chosen = HardenSettings.of(settings)
    check_output(Path(output), [encoder, corpus, data, *synonym_sets.as_list(synonyms)], marker=RECORD)
    require("transformers", "encoders")
    sets = synonym_sets.load_all(synonyms, encoding) or synonym_sets.default_sets()[0]

    parts = None if data is None else hold_out(as_dataset(data, "train"), chosen.seed)
    counts = WordCounts.of(corpus, parts and parts[0], encoding)
    if is_hardened(source := locate(encoder)):
        raise RobustembError(f"{encoder} is hardened already. Start from the original, with all the synonym sets.")

    with huggingface.quiet(), replacing_encoder(Path(output)) as folder:
        with stage(f"Loading {encoder}"):
            original = open_encoder(source)
        attacked = attack(original, parts, sets, chosen, prove=False)
        with stage("Fusing synonyms"):
            read_words_alike(original.tokenizer)
            if chosen.disguises:
                see_through_disguises(original.tokenizer)
            fused = fuse_table(original, union(sets), counts, coarseness_at(chosen.strength))
        texts: Any = parts[1].texts if parts else random_texts(fused.frequency, chosen.seed)
        twins = Twins.of(texts, sets, chosen.seed)
        reference = original.encode(twins.plain)
        before = compare(original, twins, reference, attacked)
        original.save_with(fused.tokenizer, fused.table, folder)

        saved = open_encoder(folder)
        _check_tokenizer(saved, fused, twins, encoder)
        result = Hardened(
            package=__version__,
            source=Path(encoder).resolve().name if source == Path(encoder).expanduser() else str(encoder),
            library=saved.library,
            synonyms=[each.identity() for each in sets],
            settings=chosen,
            corpus_sha256=counts.sha256,
            words=len(fused.frequency),
            groups=fused.groups,
            closed_share=fused.closed_share,
            tokens=len(saved.table),
            dim=reference.shape[1],
            texts=len(twins.plain),
            before=before,
            after=compare(saved, twins, reference, attack(saved, parts, sets, chosen, prove=True)),
        )
        result.write(folder)
    return result


def _check_tokenizer(saved: Encoder, fused: FusedTable, twins: Twins, name: StrPath) -> None:
    """Refuse a model for which transformers overrules the saved tokenizer, which would silently undo the work."""
    texts = [text[:100] for text in twins.swapped + twins.disguised]
    read, meant = (each.tokenizer.encode_batch(texts, add_special_tokens=False) for each in (saved, fused))
    if [each.ids for each in read] != [each.ids for each in meant]:
        raise RobustembError(f"{name} cannot be hardened: {saved.library} does not load a changed tokenizer for it.")
