"""A diagnosis as tables of text, which the terminal and the page both show."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from robustemb.diagnostics.comparison import BeforeAfter
from robustemb.diagnostics.damage import Damage
from robustemb.diagnostics.diagnosis import Diagnosis
from robustemb.diagnostics.probe import TaskCost
from robustemb.diagnostics.words import Word

_CONTRASTS = {"antonyms": "Antonyms", "near": "Near non-synonyms", "random": "Random words"}


class Section(NamedTuple):
    title: str
    note: str
    headings: list[str]
    rows: list[list[str]]
    left: int = 1  # columns of words, before those of numbers
    ranked: bool = False  # so that its first rows will do where room is short


def tables(result: Diagnosis) -> list[Section]:
    every = [
        *([_task(result.task)] if result.task else []),
        *_closeness(result),
        *(table for word in result.words for table in _word(word)),
        *_meaning(result),
        *_weak_spots(result),
        *_damage(result.damage),
    ]
    return [table for table in every if table.rows]


def _change(found: BeforeAfter[Any], style: str, pick: Callable[[Any], float | None] = lambda value: value) -> str:
    """Format a figure as `before → after`, or only the latter."""
    values = [pick(each) for each in (found.before, found.after) if each is not None]
    return " → ".join(format(value, style) for value in values if value is not None) or "-"


def _figures(found: BeforeAfter[Any], **styles: str) -> list[str]:
    return [_change(found, style, attrgetter(key)) for key, style in styles.items()]


def _task(task: TaskCost) -> Section:
    return Section(
        "Fused words that matter to your labels",
        "Each with the label that sets it apart most, and that label's share of its texts.",
        ["Word", "Shares a vector with", "Texts"],
        [[str(each.one), str(each.other), f"{each.one.texts + each.other.texts:,}"] for each in task.fused],
        left=2,
        ranked=True,
    )


def _closeness(result: Diagnosis) -> Iterator[Section]:
    sets = result.synonyms
    yield Section(
        "Coverage",
        "Running text is estimated from the order of the rows.",
        ["Set", "Trained on", "Words", "Swaps", "Of its words", "Of running text"],
        [
            [
                each.name,
                {True: "yes", False: "no", None: "unknown"}[each.seen],
                *(f"{count:,}" for count in (each.words, each.pairs)),
                *(f"{share:.0%}" for share in (each.in_vocabulary, each.text_share)),
            ]
            for each in sets
        ],
        left=2,
    )
    styles = {"distance": ".2f", "weighted_distance": ".2f", "fused": ".0%", "weighted_fused": ".0%"}
    yield Section(
        "Distances",
        "1 is the mean distance between random words of the file. Fused is closer than 0.05.",
        ["Pairs", "Mean", "By frequency", "Fused", "By frequency"],
        [[each.name, *_figures(each, **styles)] for each in sets]
        + [[title, *_figures(result.contrasts[kind], **styles)] for kind, title in _CONTRASTS.items()],
    )
    yield Section(
        "Triplet violations",
        "How often another word is closer to a word than its synonym is.",
        ["Set", "A random word", "A near non-synonym"],
        [[each.name, *_figures(each, random_violations=".1%", near_violations=".1%")] for each in sets],
    )


def _word(found: Word) -> Iterator[Section]:
    views = {name: view for name, view in {"before": found.before, "after": found.after}.items() if view}
    rows = [
        [word, " → ".join(f"{view.synonyms[word]:.2f}" for view in views.values())] for word in found.after.synonyms
    ]
    yield Section(f"Synonyms of {found.word}", "", ["Word", "Distance"], rows)
    rows = [[name, ", ".join(view.neighbors)] for name, view in views.items()]
    yield Section(f"Neighbours of {found.word}", "", ["", "Nearest by cosine"], rows, left=2)


def _meaning(result: Diagnosis) -> Iterator[Section]:
    rows = [
        [f"Spearman on {each.name} ({each.pairs:,} of {each.pairs + each.missing:,} pairs)", _change(each, ".3f")]
        for each in result.similarity
    ]
    if result.neighbors_kept is not None:
        rows.append(["Of a word's 10 nearest neighbours, still there", f"{result.neighbors_kept:.0%}"])
    yield Section("Meaning", "", ["Measure", "Value"], rows)


def _weak_spots(result: Diagnosis) -> Iterator[Section]:
    for each in result.synonyms:
        rows = [[spot.word, spot.synonym, f"{spot.distance:.2f}"] for spot in each.weak_spots]
        note = "Frequent words with a synonym that is still far away."
        yield Section(f"Weak spots: {each.name}", note, ["Word", "Synonym", "Distance"], rows, left=2, ranked=True)


def _damage(damage: Damage) -> Iterator[Section]:
    rows = [
        [kind.capitalize(), f"{found.count:,}", ", ".join(" = ".join(pair) for pair in found.pairs[:8])]
        for kind, found in damage.fused.items()
    ]
    yield Section("Fused by mistake", "English words only.", ["Kind", "Pairs", "Commonest"], rows, left=3)
    rows = [[f"{group.size:,}", ", ".join(group.words)] for group in damage.largest_groups]
    yield Section("Largest groups", "Words that a classifier cannot tell apart.", ["Size", "Commonest"], rows, left=2)
    rows = [[each.word, f"{each.distance:.2f}"] for each in damage.moved_most]
    yield Section("Moved most", "Among the common words.", ["Word", "Distance"], rows, ranked=True)
