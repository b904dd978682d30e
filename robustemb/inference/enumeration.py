"""Certifies any model exactly, by running it on every distinct reading of a text (as RobEn does, Jones et al. 2020).

Once synonyms share a word, most swaps change nothing that the model sees, so a text has few readings.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np

from robustemb.inference.wrappers import ModelWrapper
from robustemb.normalizer import Segment, Variant
from robustemb.text import Text, body_of, tokenize, with_body
from robustemb.threats.perturbations import Perturbations, TooManyVersionsError

ROUNDING = 1e-4  # A smaller margin could change its sign in another batch, or on another machine.

# One call of the model gets this many readings of a text, doubling from the first size to the last.
_FIRST_BATCH = 4
_MAX_BATCH = 64

Change = tuple[int, str]  # It holds a segment's index, and another reading of that segment.
Choice = tuple[Change, ...]


class Verdict(NamedTuple):
    """What is known of one text. `Certificate` describes the fields."""

    certified: bool = False
    radius: int | None = None
    weak_spots: Sequence[str] = ()
    counterexample: Text | None = None
    proved_swaps: int | None = None


def enumerate_readings(
    wrapper: ModelWrapper, perturbations: Perturbations, labeled: Iterable[tuple[Text, int]], max_readings: int
) -> list[Verdict]:
    """Search the readings of many texts side by side, so that each call of the model gets a full batch."""
    searches = [_Search(wrapper, perturbations, text, label) for text, label in labeled]
    batches = {search: search.batches(max_readings) for search in searches}
    while trials := [(search, choice) for search in searches for choice in next(batches[search], ())]:
        answers = wrapper.answer_normalized(search.reading(choice) for search, choice in trials)
        labels = np.array([search.label for search, _ in trials])
        margins = np.abs(answers.margins(labels)) * np.where(answers.predictions == labels, 1, -1)
        for (search, choice), margin in zip(trials, margins.tolist(), strict=True):
            search.record(choice, margin)
    return [search.verdict() for search in searches]


class _Search:
    """Searches the readings of one text for one that changes its label.

    Attributes:
        changes: For each segment that the model can read in several ways, the changes that it can tell apart.
        margins: The label's margin for each choice that was tried.
        worst: Each segment's worst change, if it does harm, the most harmful first.
        swaps: Every choice of up to this many changes is tried. A choice of k changes takes at least k swaps.
    """

    def __init__(self, wrapper: ModelWrapper, perturbations: Perturbations, text: Text, label: int) -> None:
        self.wrapper = wrapper
        self.text = text
        self.label = label
        self.normalized = wrapper.normalize([text])[0]
        try:
            self.segments = perturbations.segments(body_of(text))
        except TooManyVersionsError:
            self.segments = [Segment(body_of(text), {body_of(self.normalized): Variant("", 0)}, complete=False)]
        self.as_written = [next(iter(segment.readings)) for segment in self.segments]
        self.changes = self._distinct_changes()
        self.swaps = 0
        self.margins: dict[Choice, float] = {}
        self.worst: list[Change] = []
        self.counterexample: Text | None = None

    def batches(self, max_readings: int) -> Iterator[list[Choice]]:
        """Yield each single change, then the harmful ones together, then all the rest from the likeliest to break.

        The margins of one batch must be recorded before the next is asked for.
        """
        yield from self._in_batches([(), *islice(self._choices(1), max_readings - 1)])
        harmful = [choice for choice in self.margins if self._gain(choice) < -ROUNDING]
        for (change,) in sorted(harmful, key=self._gain):
            if change[0] not in dict(self.worst):
                self.worst.append(change)
        powers = range(1, len(self.worst).bit_length() + 1)
        yield from self._in_batches([tuple(sorted(self.worst[: 2**power])) for power in powers])

        choices: list[Choice] = [()]
        while self.swaps < len(self.changes) and self.counterexample is None:
            more = list(islice(self._choices(self.swaps + 1), max_readings))
            if len(choices) + len(more) > max_readings:
                break
            choices += more
            self.swaps += 1
        yield from self._in_batches(sorted(choices, key=self._gain))

    def reading(self, choice: Choice) -> Text:
        """Return the normalized text with these changes."""
        parts = dict(enumerate(self.as_written)) | dict(choice)
        return with_body(self.normalized, "".join(parts.values()))

    def record(self, choice: Choice, margin: float) -> None:
        """Note a margin. A negative one is confirmed on the attacker's own string, through the normalizer."""
        self.margins[choice] = margin
        if margin < -ROUNDING and choice and self.counterexample is None:
            parts = [segment.text for segment in self.segments]
            for index, reading in choice:
                parts[index] = self.segments[index].readings[reading].text
            attacked = with_body(self.text, "".join(parts))
            if self.wrapper.answer([attacked]).predictions[0] != self.label:
                self.counterexample = attacked

    def verdict(self) -> Verdict:
        """Return what the finished search has shown."""
        weak_spots = [word for change in self.worst for word in self._changed_words(*change)]
        if self.counterexample is not None:
            return Verdict(weak_spots=weak_spots, counterexample=self.counterexample)
        if not all(segment.complete for segment in self.segments):
            return Verdict(weak_spots=weak_spots, proved_swaps=0)
        failed = [len(choice) - 1 for choice, margin in self.margins.items() if not margin > ROUNDING]
        if self.swaps == len(self.changes) and not failed:
            return Verdict(certified=True)
        return Verdict(weak_spots=weak_spots, proved_swaps=max(0, min([self.swaps, *failed])))

    def _in_batches(self, choices: list[Choice]) -> Iterator[list[Choice]]:
        """Yield the choices that are new, in growing batches, until a counterexample is confirmed."""
        remaining = (choice for choice in dict.fromkeys(choices) if choice not in self.margins)
        size = _FIRST_BATCH
        while self.counterexample is None and (batch := list(islice(remaining, size))):
            yield batch
            size = min(2 * size, _MAX_BATCH)

    def _distinct_changes(self) -> list[list[Change]]:
        """Return the changes that the model can tell apart, when each is read with two segments on either side."""
        changes = []
        windows: list[Text] = []
        for index, segment in enumerate(self.segments):
            if len(segment.readings) > 1:
                before = "".join(self.as_written[max(index - 2, 0) : index])
                after = "".join(self.as_written[index + 1 : index + 3])
                changes += [(index, reading) for reading in segment.readings]
                windows += [before + reading + after for reading in segment.readings]
        distinct: dict[int, dict[Hashable, Change]] = defaultdict(dict)
        for change, key in zip(changes, self.wrapper.input_keys(windows) if windows else (), strict=True):
            distinct[change[0]].setdefault(key, change)
        return [list(by_key.values())[1:] for by_key in distinct.values() if len(by_key) > 1]

    def _choices(self, size: int) -> Iterator[Choice]:
        """Yield every choice of this many changes, each in another segment."""
        for segments in combinations(self.changes, size):
            yield from product(*segments)

    def _gain(self, choice: Choice) -> float:
        """Return what a choice would add to the margin, if its changes acted independently."""
        return sum(self.margins.get((change,), 0) - self.margins[()] for change in choice)

    def _changed_words(self, index: int, reading: str) -> list[str]:
        """Return the words of a segment that an attacker edits to get this reading."""
        segment = self.segments[index]
        kept = tokenize(segment.readings[reading].text)
        return [word for word in tokenize(segment.text) if word not in kept]
