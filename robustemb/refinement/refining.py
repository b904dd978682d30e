"""`train`, which refines word vectors and records what changed."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from robustemb import synonyms as synonym_sets
from robustemb._utils.devices import resolve_device
from robustemb._utils.files import StrPath, digest
from robustemb._utils.progress import progress_stage
from robustemb._utils.settings import takes_settings
from robustemb._utils.versions import Json, __version__
from robustemb.data import DataSource, as_dataset
from robustemb.data.word_counts import WordCounts, WordLabels, most_significant, tokens_of
from robustemb.embeddings import Embeddings, Floats, Ints, formats, zipf
from robustemb.embeddings import sources as vector_sources
from robustemb.embeddings.geometry import FUSED_WITHIN, distances, groups_of, typical_distance
from robustemb.embeddings.subsets import Patch, load_subset, provenance, replace_vectors
from robustemb.errors import RobustembError, warn
from robustemb.refinement.ftml import TripletProblem, build_problem, words_needed
from robustemb.refinement.fusing import fuse_groups, fuse_words
from robustemb.refinement.groups import WordGraph
from robustemb.refinement.settings import TrainSettings
from robustemb.synonyms.language import warn_if_foreign
from robustemb.synonyms.table import mean_over_partners, undirected
from robustemb.text import lower_case

_MIN_TEXT_SHARE = 0.05  # `train` warns if the refined words make up a smaller share of running text.
_MAX_GROUP_SIZE = 500  # It warns of a collapse if more words than this share a vector.
_MIN_DISTANCE_KEPT = 0.25  # It also does if random words keep less than this share of their distance.
_MAX_KEPT_APART = 200  # The record lists this many of the pairs that the labels keep apart.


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
    config = TrainSettings.of(settings)
    config = replace(config, device=resolve_device(config.device))
    path = vector_sources.locate(vectors) if isinstance(vectors, str | os.PathLike) else None
    if output is not None:
        formats.check_target(Path(output), format, path, data, corpus, antonyms, *synonym_sets.as_list(synonyms))
    if not synonym_sets.as_list(synonyms) and isinstance(vectors, str) and vectors in vector_sources.PRETRAINED:
        synonyms = vector_sources.PRETRAINED[vectors].refine_on
    sets = synonym_sets.load_all(synonyms, encoding)
    shortfall = None  # It says why a default set is missing, if one is.
    if not sets:
        sets, shortfall = synonym_sets.default_sets()
    antonym_set = synonym_sets.load_antonyms(antonyms or synonym_sets.antonyms(), encoding=encoding)
    protected = {lower_case(word) for word in ([protect] if isinstance(protect, str) else protect)}
    dataset = None if data is None else as_dataset(data, "train")
    counts = WordCounts.of(corpus, dataset, encoding)

    subset = load_subset(vectors, partial(words_needed, sets), output, format, encoding)
    embeddings = subset.embeddings
    if dataset and (vectors if isinstance(vectors, Embeddings) else embeddings).record.get("synonyms"):
        warn("These vectors were refined before, and `data=` cannot part words that fused then. Pass the originals.")
    if corpus is None and not dataset:
        _warn_if_alphabetical(embeddings)
    warn_if_foreign(sets, embeddings)
    problem = build_problem(subset, sets, antonym_set.table, protected, counts)
    paired = slice(problem.num_paired)
    words = problem.words[paired]
    if dataset and set(words).isdisjoint(token for text in dataset.texts for token in tokens_of(text)):
        raise RobustembError("No word of the data has a synonym. Check that it is text in the same language.")
    scale = typical_distance(embeddings.vectors)
    if not 0 < scale < float("inf"):
        raise RobustembError(f"The mean distance between these vectors is {scale}, so there is nothing to refine.")

    config = config.resolved(typical_distance(embeddings.vectors, config.p), has_labels=bool(dataset))
    with progress_stage(f"Refining {problem.num_trainable:,} words on {config.device}", config.steps) as advance:
        if config.keep_meaning or dataset:
            graph = WordGraph.of(
                words, problem.vectors[paired], problem.ranks[paired], problem.synonyms, counts, antonym_set.table
            )
            refined = fuse_groups(problem, graph, config, scale, advance)
        else:
            refined = fuse_words(problem, config, scale, advance)

    labels = WordLabels(dataset, only=set().union(*counts.by_label)) if dataset else None
    summary = _summarize(problem, refined, subset.size, scale, labels)
    patch = Patch.of(embeddings, problem.ranks[: len(refined)])
    rows = dict(zip(problem.words[: len(refined)], problem.rows.tolist(), strict=False))
    summary["case_variants"] = replace_vectors(embeddings, rows, refined, config.case_variants)
    summary["shortfall"] = shortfall
    inputs = {
        "vectors": {
            "name": path and Path(str(vectors)).name,
            "sha256": subset.sha256(),
            "record": provenance(embeddings),
        },
        "antonyms": antonym_set.identity(),
        "corpus_sha256": counts.sha256,
        "data_sha256": dataset and digest(dataset.texts, dataset.labels),
        "protect": sorted(protected),
    }
    record = {
        "package": __version__,
        "synonyms": [synonym_set.identity() for synonym_set in sets],
        "inputs": inputs,
        "settings": asdict(config),
        "summary": summary,
        "patch": patch.to_record(),
    }
    return subset.finish(record)


def _summarize(
    problem: TripletProblem, refined: Floats, vocabulary_size: int, scale: float, labels: WordLabels | None
) -> Json:
    """Return the figures that `train` prints and records, and warn if the vectors cover little or have collapsed.

    `words` counts the words that were refined, which make up about `text_share` of running text. `fused` is the share
    of the `pairs` of synonyms that now have one vector. Each distance is a mean before and a mean after.
    """
    before = problem.vectors
    after = np.concatenate([refined, before[len(refined) :]])
    text_share = float(zipf(problem.ranks[: len(refined)]).sum() / zipf(range(vocabulary_size)).sum())
    if text_share < _MIN_TEXT_SHARE:
        warn(
            f"Only {len(refined):,} words, about {text_share:.1%} of running text, have a synonym in "
            "these vectors; all others stay unprotected. Check that the synonyms are in the vectors' language."
        )

    pairs = undirected(problem.synonyms)
    fused = distances(after, pairs) < FUSED_WITHIN * scale
    group = groups_of(pairs[fused], len(after))
    largest_group = int(np.bincount(group).max())
    random_before, random_after = typical_distance(before), typical_distance(after)
    if largest_group > _MAX_GROUP_SIZE or random_after < _MIN_DISTANCE_KEPT * random_before:
        warn(
            f"Meaning has collapsed: {largest_group:,} words share one vector, and unrelated words are "
            f"{random_after / random_before:.0%} as far apart as they were. "
            "Lower `strength=`, or use a narrower synonym set."
        )

    weights = mean_over_partners(problem.synonyms, problem.frequency)
    return {
        "words": len(refined),
        "text_share": text_share,
        "pairs": len(pairs),
        "fused": float(fused.mean()),
        "largest_group": largest_group,
        "synonym_distance": [
            float(np.average(distances(vectors, problem.synonyms), weights=weights)) for vectors in (before, after)
        ],
        "random_distance": [random_before, random_after],
        "kept_apart": labels and _list_kept_apart(problem, group, labels),
    }


def _list_kept_apart(problem: TripletProblem, group: Ints, labels: WordLabels) -> list[Json]:
    """Return the pairs of groups that a swap links and the labels tell apart, the clearest first."""
    members = defaultdict(list)
    for word, group_id in zip(problem.words, group.tolist(), strict=True):
        if word in labels.tallies:
            members[group_id].append(word)
    linked = [(a, b) for a, b in undirected(group[problem.synonyms]).tolist() if a != b and {a, b} <= members.keys()]
    contrasts = (labels.contrast(members[a], members[b]) for a, b in linked)
    return list(map(asdict, most_significant(contrasts, _MAX_KEPT_APART)))


def _warn_if_alphabetical(embeddings: Embeddings) -> None:
    """Warn of a file whose order cannot stand in for frequency."""
    words = embeddings.words[:2000]
    if len(words) > 100 and words in (sorted(words), sorted(words, key=str.lower)):
        warn("The words are in alphabetical order, so their rank says nothing of their frequency. Pass `corpus=`.")
