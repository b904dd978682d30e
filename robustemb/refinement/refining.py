"""`train`: word vectors in, and out robust word vectors with a summary of what changed."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from robustemb import synonyms as synonym_sets
from robustemb._utils.devices import resolve_device
from robustemb._utils.files import StrPath, digest
from robustemb._utils.progress import progress_stage
from robustemb._utils.settings import takes_settings
from robustemb._utils.versions import __version__
from robustemb.data import DataSource, as_dataset
from robustemb.data.word_counts import LabelContrast, WordCounts, WordLabels, most_significant, tokens_of
from robustemb.embeddings import Embeddings, Floats, Ints, formats, zipf
from robustemb.embeddings import sources as vector_sources
from robustemb.embeddings.geometry import FUSED_WITHIN, distances, groups_of, random_pairs, typical_distance
from robustemb.embeddings.subsets import Patch, load_subset, provenance, replace_vectors
from robustemb.errors import RobustembError, warn
from robustemb.refinement.ftml import TripletProblem, words_needed
from robustemb.refinement.fusing import fuse_groups, fuse_words
from robustemb.refinement.groups import WordGraph
from robustemb.refinement.settings import TrainSettings
from robustemb.synonyms.language import warn_of_foreign
from robustemb.synonyms.table import SynonymSet, mean_over_partners, undirected
from robustemb.text import lower_case

_FEW_COVERED = 0.05  # A share of running text.
_HUGE_GROUP = 500
_SHRUNK_TO = 0.25  # A share of the distance that random words had.
_MAX_LISTED = 200


@takes_settings(TrainSettings)
def train(
    vectors: vector_sources.VectorSource,
    output: StrPath | None = None,
    *,
    synonyms: synonym_sets.SynonymSources | None = None,
    antonyms: synonym_sets.SynonymSource | None = None,
    data: DataSource | None = None,
    corpus: StrPath | Iterable[str] | None = None,
    protect: Iterable[str] = (),
    format: str | None = None,
    encoding: str = "utf-8",
    **settings: Any,
) -> Embeddings:
    """Refine word vectors so that synonyms share a vector.

    Args:
        vectors: A file, a pretrained name, or vectors in memory, which are left as they are.
        output: The file to write, if any.
        synonyms: The swaps to resist. The default is `counter-fitted` and `wordnet`.
        antonyms: The pairs to keep apart, in place of WordNet's.
        data: Labelled texts. Words that go with different labels stay apart, and the texts count as a corpus.
        corpus: Text like yours, as a file, a folder or strings. Without any, a word's rank stands for its frequency.
        protect: Words that keep their vectors, in any letter case.
        format: The format of `output`, whatever its suffix.
        encoding: The encoding of the files that are read.
        **settings: The other options of `robustemb train`.

    Returns:
        The same words in the same order, with their new vectors and a record of how they were made.

    Example:
        >>> refined = train("sample")
        >>> bool((refined["film"] == refined["movie"]).all())
        True
    """
    chosen = TrainSettings.of(settings)
    chosen = replace(chosen, device=resolve_device(chosen.device))
    path = vector_sources.locate(vectors) if isinstance(vectors, str | os.PathLike) else None
    if output is not None:
        formats.check_target(Path(output), format, path, data, corpus, antonyms, *synonym_sets.as_list(synonyms))
    sets, shortfall = _load_sets(synonyms, vectors, encoding)
    opposites = synonym_sets.load_antonyms(antonyms or synonym_sets.antonyms(), encoding=encoding)
    protected = {lower_case(word) for word in ([protect] if isinstance(protect, str) else protect)}
    dataset = None if data is None else as_dataset(data, "train")
    counts = WordCounts.of(corpus, dataset, encoding)

    source = load_subset(vectors, partial(words_needed, sets), output, format, encoding)
    embeddings = source.embeddings
    if dataset and (vectors if isinstance(vectors, Embeddings) else embeddings).record.get("synonyms"):
        warn("These vectors were refined before, and `data=` cannot part words that fused then. Pass the originals.")
    if corpus is None and not dataset:
        warn_if_alphabetical(embeddings)
    warn_of_foreign(sets, embeddings)
    problem = TripletProblem.of(source, sets, opposites.table, protected, counts)
    words = problem.words[: problem.related]
    if dataset and set(words).isdisjoint(token for text in dataset.texts for token in tokens_of(text)):
        raise RobustembError("No word of the data has a synonym. Check that it is text in the same language.")
    unit = typical_distance(embeddings.vectors)
    if not 0 < unit < float("inf"):
        raise RobustembError(f"The mean distance between these vectors is {unit}, so there is nothing to refine.")

    chosen = chosen.resolved(typical_distance(embeddings.vectors, chosen.p), has_labels=bool(dataset))
    with progress_stage(f"Refining {problem.moving:,} words on {chosen.device}", chosen.steps) as advance:
        if chosen.keep_meaning or dataset:
            related = slice(problem.related)
            graph = WordGraph.of(
                words, problem.vectors[related], problem.ranks[related], problem.synonyms, counts, opposites.table
            )
            refined = fuse_groups(problem, graph, chosen, unit, advance)
        else:
            refined = fuse_words(problem, chosen, unit, advance)

    labels = WordLabels(dataset, only=set().union(*counts.by_label)) if dataset else None
    summary = summarize(problem, refined, source.size, unit, labels)
    patch = Patch.of(embeddings, problem.ranks[: problem.moving])
    rows = dict(zip(problem.words[: problem.moving], problem.rows.tolist(), strict=False))
    followed = replace_vectors(embeddings, rows, refined, chosen.case_variants)
    inputs = {
        "vectors": {
            "name": path and Path(str(vectors)).name,
            "sha256": source.sha256(),
            "record": provenance(embeddings),
        },
        "antonyms": opposites.identity(),
        "corpus_sha256": counts.sha256,
        "data_sha256": dataset and digest(dataset.texts, dataset.labels),
        "protect": sorted(protected),
    }
    record = {
        "package": __version__,
        "synonyms": [each.identity() for each in sets],
        "inputs": inputs,
        "settings": asdict(chosen),
        "summary": asdict(replace(summary, case_variants=followed, shortfall=shortfall)),
        "patch": patch.to_record(),
    }
    return source.finish(record)


def _load_sets(
    synonyms: synonym_sets.SynonymSources | None, vectors: object, encoding: str
) -> tuple[list[SynonymSet], str | None]:
    """Return the sets to refine on, and why a default one is missing from them, if one is."""
    if not synonym_sets.as_list(synonyms) and isinstance(vectors, str) and vectors in vector_sources.PRETRAINED:
        synonyms = vector_sources.PRETRAINED[vectors].refine_on
    if sets := synonym_sets.load_all(synonyms, encoding):
        return sets, None
    return synonym_sets.default_sets()


@dataclass(frozen=True)
class Summary:
    """The figures that `train` prints and records.

    Attributes:
        words: The number of words that moved, which make up about `text_share` of running text.
        fused: The share of the `pairs` of synonyms that now have one vector.
        synonym_distance: The mean before and after, as for `random_distance`.
        shortfall: Why the default synonym sets were not all used.
        kept_apart: The linked groups that the labels tell apart, the clearest first.
    """

    words: int
    text_share: float
    pairs: int
    fused: float
    largest_group: int
    synonym_distance: list[float]
    random_distance: list[float]
    kept_apart: list[LabelContrast] | None
    case_variants: int = 0
    shortfall: str | None = None


def summarize(
    problem: TripletProblem, refined: Floats, vocabulary: int, unit: float, labels: WordLabels | None
) -> Summary:
    """Measure the refined vectors, and warn if they cover little or have collapsed."""
    after = problem.after(refined)
    pairs = undirected(problem.synonyms)
    fused = distances(after, pairs) < FUSED_WITHIN * unit
    group = groups_of(pairs[fused], len(after))
    weights = mean_over_partners(problem.synonyms, problem.frequency)
    strangers = random_pairs(len(after))
    summary = Summary(
        words=problem.moving,
        text_share=float(zipf(problem.ranks[: problem.moving]).sum() / zipf(range(vocabulary)).sum()),
        pairs=len(pairs),
        fused=float(fused.mean()),
        largest_group=int(np.bincount(group).max()),
        synonym_distance=[
            float(np.average(distances(each, problem.synonyms), weights=weights)) for each in (problem.vectors, after)
        ],
        random_distance=[float(distances(each, strangers).mean()) for each in (problem.vectors, after)],
        kept_apart=_kept_apart(problem, group, labels) if labels else None,
    )
    _warn_of_result(summary)
    return summary


def _kept_apart(problem: TripletProblem, group: Ints, labels: WordLabels) -> list[LabelContrast]:
    members = defaultdict(list)
    for word, number in zip(problem.words, group.tolist(), strict=True):
        if word in labels.tallies:
            members[number].append(word)
    parted = [(a, b) for a, b in undirected(group[problem.synonyms]).tolist() if a != b and {a, b} <= members.keys()]
    return most_significant((labels.contrast(members[a], members[b]) for a, b in parted), _MAX_LISTED)


def _warn_of_result(summary: Summary) -> None:
    if summary.text_share < _FEW_COVERED:
        warn(
            f"Only {summary.words:,} words, about {summary.text_share:.1%} of running text, have a synonym in "
            "these vectors; all others stay unprotected. Check that the synonyms are in the vectors' language."
        )
    before, after = summary.random_distance
    if summary.largest_group > _HUGE_GROUP or after < _SHRUNK_TO * before:
        warn(
            f"Meaning has collapsed: {summary.largest_group:,} words share one vector, and unrelated words are "
            f"{after / before:.0%} as far apart as they were. Lower `strength=`, or use a narrower synonym set."
        )


def warn_if_alphabetical(embeddings: Embeddings) -> None:
    """Warn of a file whose order cannot stand in for frequency."""
    words = embeddings.words[:2000]
    if len(words) > 100 and words in (sorted(words), sorted(words, key=str.lower)):
        warn("The words are in alphabetical order, so their rank says nothing of their frequency. Pass `corpus=`.")
