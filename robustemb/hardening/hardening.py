"""`harden`: opens an encoder, gives synonyms one row of its token table, saves it, and measures what was saved.

FTML also pushes words apart, which suits a model that is trained afterwards. An encoder's layers stay as they are, so
here every word stays as near as it can to the vector that those layers know.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from robustemb import synonyms as synonym_sets
from robustemb._utils import huggingface
from robustemb._utils.files import StrPath, check_output
from robustemb._utils.progress import progress_stage
from robustemb._utils.settings import takes_settings
from robustemb._utils.versions import __version__
from robustemb.data import DataSource, as_dataset
from robustemb.data.word_counts import WordCounts
from robustemb.embeddings import Floats, Ints, rows_by_lower_case
from robustemb.embeddings.geometry import unit
from robustemb.embeddings.sources import DEFAULT_VECTORS, load
from robustemb.errors import RobustembError, preview, require
from robustemb.hardening.encoders import Encoder, locate, open_encoder
from robustemb.hardening.results import (
    Hardened,
    PerturbedTexts,
    hold_out,
    measure_similarity,
    measure_under_attack,
    random_texts,
)
from robustemb.hardening.settings import HardenSettings
from robustemb.hardening.tokenizing import (
    Tokenizer,
    normalize_case_and_spacing,
    normalize_homoglyphs,
    token_forms,
    unknown_id,
    with_tokens,
)
from robustemb.hub.encoders import RECORD, atomic_write_encoder, is_hardened
from robustemb.refinement.groups import WordGraph, coarseness_at, merge, open_swaps
from robustemb.refinement.smoothing import group_means, laplacian_smooth, swap_adjacency
from robustemb.synonyms.table import Replacements, edges, union, words_of

_UNKNOWN_RANK = 200_000  # A word that no vocabulary has gets this rank.
_TENSION = 0.2  # This is the weight of the adjacency in smoothing, as `--tension` of `train` is.
# With labels, `merge` weighs meaning less, which suits only a model that is trained again. This factor on the
# coarseness makes up for that.
_FINER_WITH_LABELS = 0.25


@dataclass(frozen=True)
class FusedTable:
    """A tokenizer and a table to save in place of an encoder's own.

    Attributes:
        frequency: The expected count of each listed word that is now one token.
        groups: The number of distinct vectors among those words.
        closed_share: The share of those words, by frequency, whose substitutes all have the word's own vector.
    """

    tokenizer: Tokenizer
    table: Floats
    frequency: dict[str, float]
    groups: int
    closed_share: float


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
    config = HardenSettings.of(settings)
    check_output(Path(output), [encoder, corpus, data, *synonym_sets.as_list(synonyms)], marker=RECORD)
    require("transformers", "encoders")
    sets = synonym_sets.load_all(synonyms, encoding) or synonym_sets.default_sets()[0]

    splits = None if data is None else hold_out(as_dataset(data, "train"), config.seed)
    counts = WordCounts.of(corpus, splits and splits[0], encoding)
    if is_hardened(source := locate(encoder)):
        raise RobustembError(f"{encoder} is hardened already. Start from the original, with all the synonym sets.")

    with huggingface.quiet_transformers(), atomic_write_encoder(Path(output)) as folder:
        with progress_stage(f"Loading {encoder}"):
            original = open_encoder(source)
        attacked = measure_under_attack(original, splits, sets, config, certify=False)
        with progress_stage("Fusing synonyms"):
            normalize_case_and_spacing(original.tokenizer)
            if config.disguises:
                normalize_homoglyphs(original.tokenizer)
            fused = fuse_table(original, union(sets), counts, coarseness_at(config.strength))
        texts: Any = splits[1].texts if splits else random_texts(fused.frequency, config.seed)
        twins = PerturbedTexts.of(texts, sets, config.seed)
        reference = original.encode(twins.plain)
        before = measure_similarity(original, twins, reference, attacked)
        original.save_with(fused.tokenizer, fused.table, folder)

        saved = open_encoder(folder)
        _check_tokenizer(saved, fused, twins, encoder)
        attacked = measure_under_attack(saved, splits, sets, config, certify=True)
        result = Hardened(
            package=__version__,
            source=Path(encoder).resolve().name if source == Path(encoder).expanduser() else str(encoder),
            library=saved.library,
            synonyms=[synonym_set.identity() for synonym_set in sets],
            settings=config,
            corpus_sha256=counts.sha256,
            words=len(fused.frequency),
            groups=fused.groups,
            closed_share=fused.closed_share,
            tokens=len(saved.table),
            dim=reference.shape[1],
            texts=len(twins.plain),
            before=before,
            after=measure_similarity(saved, twins, reference, attacked),
        )
        result.write(folder)
    return result


def _check_tokenizer(saved: Encoder, fused: FusedTable, twins: PerturbedTexts, name: StrPath) -> None:
    """Refuse a model for which transformers overrules the saved tokenizer, which would silently undo the work."""
    texts = [text[:100] for text in twins.swapped + twins.disguised]
    loaded = saved.tokenizer.encode_batch(texts, add_special_tokens=False)
    expected = fused.tokenizer.encode_batch(texts, add_special_tokens=False)
    if [tokens.ids for tokens in loaded] != [tokens.ids for tokens in expected]:
        raise RobustembError(f"{name} cannot be hardened: {saved.library} does not load a changed tokenizer for it.")


def fuse_table(encoder: Encoder, synonyms: Replacements, counts: WordCounts, coarseness: float) -> FusedTable:
    """Form the groups from the encoder's own rows and from the counts of words in the user's texts."""
    tokenizer = encoder.tokenizer
    unknown = unknown_id(tokenizer)
    # A word's form is the token that it would be, such as `Ġgood`. Its pieces are the tokens that spell it now.
    forms = token_forms(tokenizer, sorted(words_of(synonyms)))
    pieces = {form: [piece.id for piece in tokenizer.model.tokenize(form)] for form in forms.values()}
    # Words that the tokenizer reads alike, such as `café` and `cafe`, go by the first of them.
    word_of = {form: word for word, form in reversed(forms.items()) if pieces[form] and unknown not in pieces[form]}
    form_index = {form: row for row, form in enumerate(word_of)}
    word_index = {word: form_index[form] for word, form in forms.items() if form in form_index}
    swaps = edges(synonyms, word_index)
    if not len(swaps):
        raise RobustembError(
            f"The tokenizer can take no pair of these synonyms as single words: {preview(synonyms)}. "
            "Pass `synonyms=` with a list of single words in the encoder's language."
        )

    rows = np.stack([_join_pieces(encoder.table[pieces[form]], encoder.static) for form in word_of])
    graph = WordGraph.of(list(word_of.values()), rows, _estimate_ranks(word_of, tokenizer), swaps, counts)
    if graph.has_labels:
        coarseness *= _FINER_WITH_LABELS
    group = merge(graph, coarseness)
    vectors = dict(zip(word_of, _group_vectors(graph, group), strict=True))
    # A word that the tokenizer cannot spell has no row to start from, and takes that of a synonym.
    for word, others in synonyms.items():
        for other in others:
            for target, source in (word, other), (other, word):
                if target in forms and source in word_index:
                    vectors.setdefault(forms[target], vectors[forms[source]])

    new_tokens = {form: pieces[form] for form in vectors if tokenizer.token_to_id(form) is None}
    extended = with_tokens(tokenizer, new_tokens)
    table = np.pad(encoder.table[: tokenizer.get_vocab_size()], [(0, len(new_tokens)), (0, 0)])
    table[list(map(extended.token_to_id, vectors))] = list(vectors.values())
    open_words = np.unique(open_swaps(graph.swaps, group)[0])
    closed_share = 1 - graph.frequency[open_words].sum() / graph.frequency.sum()
    frequency = dict(zip(graph.words, graph.frequency.tolist(), strict=True))
    return FusedTable(extended, table, frequency, int(group.max()) + 1, float(closed_share))


def _group_vectors(graph: WordGraph, group: Ints) -> Floats:
    """Return each word's new vector: its group's mean, moved a little towards the groups that a swap still reaches.

    Directions and lengths are averaged apart, since a static model keeps a word's weight in its length.
    """
    lengths = np.linalg.norm(graph.vectors, axis=1, keepdims=True).clip(min=1e-12)
    centers = group_means(np.hstack([unit(graph.vectors), np.log(lengths)]), group, graph.frequency)
    adjacency = _TENSION * swap_adjacency(graph.swaps[~graph.crosses_contrast(group)], group, graph.frequency)
    centers = laplacian_smooth(centers, np.bincount(group, graph.frequency), adjacency)
    return (unit(centers[:, :-1]) * np.exp(centers[:, -1:]))[group]


def _join_pieces(pieces: Floats, static: bool) -> Floats:
    """Return the sum of a word's pieces. A transformer gets it at their usual length, as its layers expect."""
    total = pieces.sum(axis=0)
    if static:
        return total
    return unit(total) * np.linalg.norm(pieces, axis=1).mean()


def _estimate_ranks(words: Mapping[str, str], tokenizer: Tokenizer) -> Ints:
    """Estimate how common the word of each token is, by its rank in English or else in the tokenizer."""
    english = rows_by_lower_case(load(DEFAULT_VECTORS).words, set(words.values()))
    vocabulary = tokenizer.get_vocab()
    return np.array([english.get(word, vocabulary.get(form, _UNKNOWN_RANK)) for form, word in words.items()])
