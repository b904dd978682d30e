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
from robustemb.diagnostics import words as single
from robustemb.diagnostics.damage import Correlation, Damage, Ratings, TaskCost
from robustemb.diagnostics.distances import BeforeAfter, Comparison, DistanceStats, SetDistances, VectorSpace
from robustemb.diagnostics.words import Point, Word
from robustemb.embeddings import Embeddings
from robustemb.embeddings import sources as vector_sources
from robustemb.errors import RobustembError, preview, warn
from robustemb.synonyms.language import is_foreign, warn_of_foreign
from robustemb.synonyms.table import SynonymSet, edges, union, words_of
from robustemb.text.strings import lower_case

Level = Literal["good", "fair", "poor"]

# By the share of swaps that are fused, by frequency. At 0.3, attacks still break everything.
_RESISTANCE: tuple[tuple[float, Level, str], ...] = (
    (0.75, "good", "Resists"),
    (0.5, "fair", "Partly resists"),
    (0, "poor", "Open to"),
)
_LITTLE, _MUCH = 1.0, 3.0  # points of the probe's accuracy
_FEW_COVERED = 0.05
_HUGE_GROUP = 500


@dataclass(frozen=True)
class Finding:
    """One part of the verdict."""

    level: Level
    title: str
    text: str


def _set_finding(found: SetDistances) -> Finding:
    name = found.name + {True: " (trained on)", False: " (not trained on)", None: ""}[found.seen]
    if not found.after:
        return Finding("poor", f"No pair of {name} is in the vocabulary", "Check its language.")
    fused = found.after.weighted_fused
    level, verb = next((level, verb) for least, level, verb in _RESISTANCE if fused >= least)
    earlier = f", against {found.before.weighted_fused:.0%} before" if found.before else ""
    text = f"{fused:.0%} of its swaps leave the vector as it is, weighted by frequency{earlier}."
    if found.text_share < _FEW_COVERED:
        text += f" It touches only {found.text_share:.1%} of running text."
    return Finding(level, f"{verb} {name}", text)


def _task_finding(task: TaskCost) -> Finding:
    lost = 100 * (task.before - task.after)
    earlier = "with the fused words parted at random" if task.estimated else "on the original vectors"
    text = f"A linear probe gets {task.after:.1%} of your texts right, and {task.before:.1%} {earlier}."
    if 100 * (max(task.before, task.after) - task.guess) < _LITTLE:
        return Finding("fair", "The cost to your task is unknown", f"{text} Guessing gets {task.guess:.1%}.")
    if lost >= _LITTLE:
        advice = "`robustemb train --data`, on the original vectors, keeps apart what your labels need."
        return Finding("fair" if lost < _MUCH else "poor", f"Your task loses {lost:.0f} point(s)", f"{text} {advice}")
    if task.estimated and task.before != task.after:
        return Finding("fair", "No loss was found", f"{text} Only `--before`, the original, can show all of it.")
    return Finding("good", "Your task keeps its accuracy", text)


def _meaning_finding(damage: Damage, antonyms: DistanceStats | None) -> Finding:
    """Judge the lost meaning where there is no task. A few fused words may still be those that a task needs."""
    largest, opposed = max((group.size for group in damage.largest_groups), default=1), antonyms and antonyms.fused
    if largest == 1 and not opposed:
        return Finding("good", "No words are merged", "No two of the words studied share a vector.")
    text = f"The largest group of words with one vector has {largest:,}"
    text += f", and {opposed:.1%} of antonym pairs are fused." if antonyms else "."
    if largest > _HUGE_GROUP or (opposed or 0) > 0.25:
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
    ratings = [Ratings.read(Path(file), encoding) for file in similarity]
    dataset = None if data is None else damage.probe_sample(as_dataset(data, "train"))
    sets = synonym_sets.load_all(synonyms, encoding)
    now = vector_sources.load(vectors, encoding=encoding)
    earlier = None if before is None else vector_sources.load(before, encoding=encoding)
    sets = sets or _default_sets(now)
    warn_of_foreign(sets, now)
    asked = list(dict.fromkeys(lower_case(word) for word in ([words] if isinstance(words, str) else words)))

    with progress_stage("Measuring"):
        table, opposites, labels = union(sets), synonym_sets.antonyms().table, dataset and WordLabels(dataset)
        wanted = words_of(table).union(words_of(opposites), damage.WORDS, asked, *(each.words() for each in ratings))
        comparison = Comparison.of(now, earlier, wanted.union(labels.tallies if labels else ()))
        if unknown := [word for word in asked if word not in comparison.index]:
            raise RobustembError(f"There is no vector for {preview(unknown)}, in any letter case.")
        pairs, antonyms = edges(table, comparison.index), edges(opposites, comparison.index)
        apart = distances.contrasts(comparison, pairs, antonyms)
        contrasts = {
            kind: comparison.compare(partial(distances.distance_stats, comparison, rows))
            for kind, rows in apart.items()
        }
        set_distances = [distances.set_distances(comparison, each, apart["near"], _seen(each, now)) for each in sets]
        harm = damage.assess(comparison, pairs, antonyms)
        task = damage.task_cost(comparison, pairs, dataset, labels) if dataset and labels else None
        cost = _task_finding(task) if task else _meaning_finding(harm, contrasts["antonyms"].after)
        return Diagnosis(
            verdict=[*map(_set_finding, set_distances), cost],
            vectors=_describe(vectors, now, comparison.after),
            before=_describe(before, earlier, comparison.original) if earlier else None,
            task=task,
            synonyms=set_distances,
            contrasts=contrasts,
            damage=harm,
            similarity=[each.correlate(comparison) for each in ratings],
            neighbors_kept=damage.surviving_neighbors(comparison),
            words=[single.describe(comparison, word, table) for word in asked],
            map=single.chart(comparison, asked, sets[0].table),
        )


def _default_sets(embeddings: Embeddings) -> list[SynonymSet]:
    """Return the recorded sets or else the default ones, and in English also the widest set, as an unseen one."""
    sets = {}
    for identity in embeddings.record.get("synonyms") or synonym_sets.DEFAULT:
        try:
            found = synonym_sets.find_again(identity)
            sets[found.sha256] = found
        except RobustembError as error:
            warn(f"Leaving out {identity['name']}. {error}")
    widest = synonym_sets.load_synonyms(synonym_sets.WIDEST_FIRST[0])
    if not (sets and is_foreign(widest, embeddings)):
        sets[widest.sha256] = widest
    return list(sets.values())


def _seen(synonyms: SynonymSet, embeddings: Embeddings) -> bool | None:
    recorded = embeddings.record.get("synonyms")
    return any(synonyms.sha256 == each["sha256"] for each in recorded) if recorded else None


def _describe(source: object, embeddings: Embeddings, space: VectorSpace) -> VectorFile:
    name = Path(source).name if isinstance(source, str | os.PathLike) else "Vectors"
    return VectorFile(name, len(embeddings), embeddings.dim, space.scale)
