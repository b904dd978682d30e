"""Measures vectors into one typed result, with a verdict. As a dict, it is what `diagnose --json` prints."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from robustemb import synonyms as synonym_sets
from robustemb._utils.files import StrPath
from robustemb._utils.progress import progress_stage
from robustemb.data import DataSource, as_dataset
from robustemb.data.word_counts import WordLabels
from robustemb.diagnostics import damage, distances
from robustemb.diagnostics.damage import Correlation, Damage, TaskCost
from robustemb.diagnostics.distances import BeforeAfter, Comparison, DistanceStats, SetDistances, VectorSpace
from robustemb.diagnostics.words import Point, Word, describe_word, map_words
from robustemb.embeddings import Embeddings
from robustemb.embeddings import sources as vector_sources
from robustemb.errors import RobustembError, preview, warn
from robustemb.synonyms.language import is_foreign, warn_if_foreign
from robustemb.synonyms.table import SynonymSet, edges, union, words_of
from robustemb.text.strings import lower_case

Level = Literal["good", "fair", "poor"]

# Each verdict needs this share of the swaps to be fused, by frequency. At 0.3, attacks still break everything.
_RESISTANCE: tuple[tuple[float, Level, str], ...] = (
    (0.75, "good", "Resists"),
    (0.5, "fair", "Partly resists"),
    (0, "poor", "Open to"),
)
_SMALL_LOSS = 1.0  # The probe's accuracy counts as kept if it loses fewer points than this.
_LARGE_LOSS = 3.0  # From this many points on, the verdict is poor.
_MIN_TEXT_SHARE = 0.05  # The verdict notes a set that covers a smaller share of running text.
_MAX_GROUP_SIZE = 500  # Much meaning is lost if more words than this share a vector.
_MAX_FUSED_ANTONYMS = 0.25  # It also is if a larger share of the antonyms is fused.


@dataclass(frozen=True)
class Finding:
    """One part of the verdict."""

    level: Level
    title: str
    text: str


def _set_finding(stats: SetDistances) -> Finding:
    """Judge how well the vectors resist one synonym set."""
    name = stats.name + {True: " (trained on)", False: " (not trained on)", None: ""}[stats.seen]
    if not stats.after:
        return Finding("poor", f"No pair of {name} is in the vocabulary", "Check its language.")
    fused = stats.after.weighted_fused
    level, verb = next((level, verb) for minimum, level, verb in _RESISTANCE if fused >= minimum)
    earlier = f", against {stats.before.weighted_fused:.0%} before" if stats.before else ""
    text = f"{fused:.0%} of its swaps leave the vector as it is, weighted by frequency{earlier}."
    if stats.text_share < _MIN_TEXT_SHARE:
        text += f" It touches only {stats.text_share:.1%} of running text."
    return Finding(level, f"{verb} {name}", text)


def _task_finding(task: TaskCost) -> Finding:
    """Judge what the fused words cost the user's task."""
    lost = 100 * (task.before - task.after)
    earlier = "with the fused words parted at random" if task.estimated else "on the original vectors"
    text = f"A linear probe gets {task.after:.1%} of your texts right, and {task.before:.1%} {earlier}."
    if 100 * (max(task.before, task.after) - task.guess) < _SMALL_LOSS:
        return Finding("fair", "The cost to your task is unknown", f"{text} Guessing gets {task.guess:.1%}.")
    if lost >= _SMALL_LOSS:
        advice = "`robustemb train --data`, on the original vectors, keeps apart what your labels need."
        return Finding(
            "fair" if lost < _LARGE_LOSS else "poor", f"Your task loses {lost:.0f} point(s)", f"{text} {advice}"
        )
    if task.estimated and task.before != task.after:
        return Finding("fair", "No loss was found", f"{text} Only `--before`, the original, can show all of it.")
    return Finding("good", "Your task keeps its accuracy", text)


def _meaning_finding(damage: Damage, antonyms: DistanceStats | None) -> Finding:
    """Judge the lost meaning where there is no task. A few fused words may still be those that a task needs."""
    largest = max((group.size for group in damage.largest_groups), default=1)
    fused_antonyms = antonyms.fused if antonyms else 0
    if largest == 1 and not fused_antonyms:
        return Finding("good", "No words are merged", "No two of the words studied share a vector.")
    text = f"The largest group of words with one vector has {largest:,}"
    text += f", and {fused_antonyms:.1%} of antonym pairs are fused." if antonyms else "."
    if largest > _MAX_GROUP_SIZE or fused_antonyms > _MAX_FUSED_ANTONYMS:
        return Finding("poor", "Much meaning is lost", f"{text} Use it for classifiers only.")
    return Finding("fair", "Some words are merged", f"{text} `diagnose --data` shows what that costs your task.")


@dataclass(frozen=True)
class VectorFile:
    """A file's size, and the distance between random words that is the unit of its other distances."""

    name: str
    words: int
    dim: int
    typical_distance: float


@dataclass(frozen=True)
class Diagnosis:
    """All that one call of `diagnose` measured."""

    verdict: list[Finding]
    vectors: VectorFile
    before: VectorFile | None
    task: TaskCost | None
    synonyms: list[SetDistances]
    contrasts: dict[str, BeforeAfter[DistanceStats | None]]
    damage: Damage
    similarity: list[Correlation]
    neighbors_kept: float | None
    words: list[Word]
    map: list[Point]


def measure_vectors(
    vectors: vector_sources.VectorSource,
    before: "vector_sources.VectorSource | None",
    synonyms: synonym_sets.SynonymSources | None,
    data: DataSource | None,
    words: Iterable[str],
    similarity: Iterable[StrPath],
    encoding: str,
) -> Diagnosis:
    """Return the diagnosis. The arguments are those of `robustemb.diagnose`."""
    ratings = [(Path(file).name, damage.read_ratings(Path(file), encoding)) for file in similarity]
    dataset = None if data is None else damage.probe_sample(as_dataset(data, "train"))
    sets = synonym_sets.load_all(synonyms, encoding)
    embeddings = vector_sources.load(vectors, encoding=encoding)
    original = None if before is None else vector_sources.load(before, encoding=encoding)
    sets = sets or _default_sets(embeddings)
    warn_if_foreign(sets, embeddings)
    words = list(dict.fromkeys(map(lower_case, [words] if isinstance(words, str) else words)))

    with progress_stage("Measuring"):
        synonym_table = union(sets)
        antonym_table = synonym_sets.antonyms().table
        labels = dataset and WordLabels(dataset)
        rated = [word for _, rows in ratings for rating in rows for word in rating[:2]]
        wanted = damage.CONTRAST_WORDS.union(
            words_of(synonym_table), words_of(antonym_table), words, rated, labels.tallies if labels else ()
        )
        comparison = Comparison.of(embeddings, original, wanted)
        if unknown := [word for word in words if word not in comparison.index]:
            raise RobustembError(f"There is no vector for {preview(unknown)}, in any letter case.")
        synonym_pairs = edges(synonym_table, comparison.index)
        antonym_pairs = edges(antonym_table, comparison.index)
        contrast_pairs = distances.contrast_pairs(comparison, synonym_pairs, antonym_pairs)
        contrasts = {
            kind: BeforeAfter(*comparison.compare(partial(distances.distance_stats, comparison, pairs)))
            for kind, pairs in contrast_pairs.items()
        }
        by_set = [
            distances.set_distances(comparison, synonym_set, contrast_pairs["near"], _was_seen(synonym_set, embeddings))
            for synonym_set in sets
        ]
        group = comparison.after.groups(synonym_pairs)
        lost = damage.assess_damage(comparison, group, antonym_pairs)
        task = damage.task_cost(comparison, group, dataset, labels) if dataset and labels else None
        cost = _task_finding(task) if task else _meaning_finding(lost, contrasts["antonyms"].after)
        return Diagnosis(
            verdict=[*map(_set_finding, by_set), cost],
            vectors=_describe_file(vectors, embeddings, comparison.after),
            before=_describe_file(before, original, comparison.original) if original else None,
            task=task,
            synonyms=by_set,
            contrasts=contrasts,
            damage=lost,
            similarity=[damage.correlate(comparison, name, rows) for name, rows in ratings],
            neighbors_kept=damage.neighbor_overlap(comparison),
            words=[describe_word(comparison, word, synonym_table) for word in words],
            map=map_words(comparison, words, sets[0].table),
        )


def _default_sets(embeddings: Embeddings) -> list[SynonymSet]:
    """Return the recorded sets or else the default ones, and in English also the widest set, as an unseen one."""
    sets = {}
    for identity in embeddings.record.get("synonyms") or synonym_sets.DEFAULT:
        try:
            synonym_set = synonym_sets.load_recorded(identity)
            sets[synonym_set.sha256] = synonym_set
        except RobustembError as error:
            warn(f"Leaving out {identity['name']}. {error}")
    widest = synonym_sets.load_synonyms(synonym_sets.WIDEST_FIRST[0])
    if not (sets and is_foreign(widest, embeddings)):
        sets[widest.sha256] = widest
    return list(sets.values())


def _was_seen(synonyms: SynonymSet, embeddings: Embeddings) -> bool | None:
    """Return whether the vectors were refined on this set, or None if they have no record of a refinement."""
    recorded = embeddings.record.get("synonyms")
    return any(synonyms.sha256 == identity["sha256"] for identity in recorded) if recorded else None


def _describe_file(source: object, embeddings: Embeddings, space: VectorSpace) -> VectorFile:
    name = Path(source).name if isinstance(source, str | os.PathLike) else "Vectors"
    return VectorFile(name, len(embeddings), embeddings.dim, space.scale)
