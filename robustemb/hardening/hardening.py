"""`harden`: open an encoder, fuse its synonyms, save it, and measure what was saved."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from robustemb import synonyms as synonym_sets
from robustemb._utils import huggingface
from robustemb._utils.files import StrPath, check_output
from robustemb._utils.progress import stage
from robustemb._utils.version import __version__
from robustemb.data import Dataset, DataSource, as_dataset
from robustemb.errors import RobustembError, require
from robustemb.hardening.disguises import see_through_disguises
from robustemb.hardening.encoders import Encoder, locate, open_encoder
from robustemb.hardening.fusing import fuse, settle
from robustemb.hardening.measuring import Twins, attack, measure, random_texts
from robustemb.hardening.record import Hardened
from robustemb.hardening.settings import HardenSettings
from robustemb.hardening.table import WordTable
from robustemb.hardening.whole_words import read_words_alike
from robustemb.hub.encoders import RECORD, is_hardened, replacing_encoder
from robustemb.refinement.corpus import count_words
from robustemb.synonyms.table import union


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
    """Write a copy of `encoder` that gives nearly the same result for a text and its swapped or disguised twin.

    `encoder` is the folder or hub name of a sentence-transformers model, a model2vec model or a Hugging Face text
    classifier, and the same library loads `output`. `corpus` is text like yours, which says how common each word is.
    The labelled `data` only measures the cost. `settings` are the other options of `robustemb harden`.
    """
    chosen = HardenSettings.of(settings)
    check_output(Path(output), [encoder, corpus, data, *synonym_sets.as_list(synonyms)], marker=RECORD)
    require("transformers", "encoders")
    sets = synonym_sets.load_all(synonyms, encoding) or synonym_sets.default_sets()[0]
    counts, corpus_hash = ({}, None) if corpus is None else count_words(corpus, encoding)
    dataset = None if data is None else _single_texts(as_dataset(data, "test"))
    if is_hardened(source := locate(encoder)):
        raise RobustembError(f"{encoder} is hardened already. Start from the original, with all the synonym sets.")

    with huggingface.quiet(), replacing_encoder(Path(output)) as folder:
        with stage(f"Loading {encoder}"):
            original = open_encoder(source)
        with stage("Fusing synonyms"):
            read_words_alike(original.tokenizer)
            if chosen.disguises:
                see_through_disguises(original.tokenizer)
            words = WordTable.of(original.tokenizer, original.table, original.static, sets, counts)
            group = fuse(words.graph, chosen.price)
            table = words.filled(settle(words.graph, group))
        texts: Any = dataset.texts if dataset else random_texts(words.frequency, chosen.seed)
        twins = Twins.of(texts, union(sets), chosen.seed)
        reference = original.encode(twins.plain)
        before = measure(original, twins, reference, attack(original, dataset, sets, chosen) if dataset else None)
        original.save_with(words.tokenizer, table, folder)

        saved = open_encoder(folder)
        _check_tokenizer(saved, words, twins, encoder)
        result = Hardened(
            package=__version__,
            source=Path(encoder).resolve().name if source == Path(encoder).expanduser() else str(encoder),
            library=saved.library,
            synonyms=[each.identity() for each in sets],
            settings=chosen,
            corpus_sha256=corpus_hash,
            words=len(words.numbers),
            groups=int(group.max()) + 1,
            tokens=len(saved.table),
            dim=reference.shape[1],
            texts=len(twins.plain),
            before=before,
            after=measure(saved, twins, reference, attack(saved, dataset, sets, chosen) if dataset else None),
        )
        result.write(folder)
    return result


def _single_texts(dataset: Dataset) -> Dataset:
    if not all(isinstance(text, str) for text in dataset.texts):
        raise RobustembError("`data=` must hold single texts, not pairs. Name one column with `text_column=`.")
    return dataset


def _check_tokenizer(saved: Encoder, words: WordTable, twins: Twins, name: StrPath) -> None:
    """For some kinds of model, transformers overrules the saved tokenizer, which would silently undo the work."""
    texts = [text[:100] for text in twins.swapped + twins.disguised]
    read, meant = (each.tokenizer.encode_batch(texts, add_special_tokens=False) for each in (saved, words))
    if [each.ids for each in read] != [each.ids for each in meant]:
        raise RobustembError(f"{name} cannot be hardened: {saved.library} does not load a changed tokenizer for it.")
