"""An exact certificate for any model: run it on every distinct reading of a text (as RobEn does, Jones et al. 2020).

Once synonyms share a word, most swaps change nothing that the model sees, so a text has few readings.
"""

from collections import defaultdict
from collections.abc import Generator, Hashable, Iterator, Sequence
from itertools import combinations, islice, product
from typing import Literal, NamedTuple

import numpy as np

from robustemb.inference.wrappers import Answers, ModelWrapper
from robustemb.normalizer import Segment, Variant
from robustemb.text import Text, body_of, tokenize, with_body
from robustemb.threats.perturbations import Perturbations, TooManyVersionsError

ROUNDING = 1e-4  # a smaller margin could change its sign in another batch, or on another machine

_TEXTS_AT_ONCE = 256
_FIRST_BATCH, _LARGEST_BATCH = 4, 64  # readings of one text in one call of the model

Status = Literal["proved", "broken", "undecided"]
Choice = tuple[tuple[int, int], ...]  # the segments that are changed, each with the number of its reading


class Verdict(NamedTuple):
    """What is known of one text. `Certificate` describes the fields."""

    certified: bool = False
    radius: int | None = None
    weak_spots: Sequence[str] = ()
    counterexample: Text | None = None
    proved_swaps: int | None = None

    @property
    def status(self) -> Status:
        if self.certified:
            return "proved"
        if self.counterexample is None:
            return "undecided"
        return "broken"


def enumerate_readings(
    wrapper: ModelWrapper,
    perturbations: Perturbations,
    texts: Sequence[Text],
    labels: Sequence[int],
    max_readings: int,
) -> list[Verdict]:
    """Search the readings of many texts side by side, so that each call of the model gets a full batch."""
    searches = (_Search(wrapper, perturbations, text, label) for text, label in zip(texts, labels, strict=True))
    waiting = enumerate(search.run(max_readings) for search in searches)
    verdicts = [Verdict()] * len(texts)
    replies: list[tuple[int, Generator[list[Text], Answers | None, Verdict], Answers | None]] = []
    while replies := replies + [(n, run, None) for n, run in islice(waiting, _TEXTS_AT_ONCE - len(replies))]:
        requests = []
        for n, run, reply in replies:
            try:
                requests.append((n, run, run.send(reply)))
            except StopIteration as stop:
                verdicts[n] = stop.value
        scores, predictions = wrapper.answer_normalized(text for _, _, batch in requests for text in batch)
        replies, start = [], 0
        for n, run, batch in requests:
            rows = slice(start, start + len(batch))
            replies.append((n, run, Answers(scores[rows], predictions[rows])))
            start = rows.stop
    return verdicts


class _Search:
    """The search of one text. It yields the readings that it wants tried, and is sent the model's answers."""

    def __init__(self, wrapper: ModelWrapper, perturbations: Perturbations, text: Text, label: int) -> None:
        self.wrapper, self.text, self.label = wrapper, text, label
        self.normalized = wrapper.normalize([text])[0]
        try:
            self.segments = perturbations.segments(body_of(text))
        except TooManyVersionsError:
            self.segments = [Segment(body_of(text), {body_of(self.normalized): Variant("", 0)}, complete=False)]
        self.as_written = [next(iter(segment.readings)) for segment in self.segments]
        self.readings = self._distinct_readings()
        self.margins: dict[Choice, float] = {}
        self.failed: list[Choice] = []
        self.counterexample: Text | None = None

    def run(self, max_readings: int) -> Generator[list[Text], Answers | None, Verdict]:
        """Try each single change, then the harmful ones together, then all the rest from the likeliest to break."""
        yield from self._try([(), *islice(self._choices(1), max_readings - 1)])
        harms = sorted(self.margins.keys() - {()}, key=self.margins.__getitem__)
        harms = [choice[0] for choice in harms if self.margins[choice] < self.margins[()] - ROUNDING]
        worst = sorted(dict(reversed(harms)).items(), key=harms.index)  # each segment's, the most harmful first
        yield from self._try([tuple(sorted(worst[: 2**power])) for power in range(1, len(worst).bit_length() + 1)])

        # A reading that changes k segments takes at least k swaps.
        choices: list[Choice] = [()]
        swaps = 0
        while swaps < len(self.readings) and self.counterexample is None:
            more = list(islice(self._choices(swaps + 1), max_readings))
            if len(choices) + len(more) > max_readings:
                break
            choices += more
            swaps += 1
        yield from self._try(sorted(choices, key=self._expected_margin))

        weak_spots = [word for segment, reading in worst for word in self._changed_words(segment, reading)]
        if self.counterexample is not None:
            return Verdict(weak_spots=weak_spots, counterexample=self.counterexample)
        if not all(segment.complete for segment in self.segments):
            swaps = 0
        elif swaps == len(self.readings) and not self.failed:
            return Verdict(certified=True)
        swaps = min([swaps, *(len(choice) - 1 for choice in self.failed)])
        return Verdict(weak_spots=weak_spots, proved_swaps=max(swaps, 0))

    def _try(self, choices: list[Choice]) -> Generator[list[Text], Answers | None, None]:
        """Have the model read those that are new, in growing batches, until a counterexample is confirmed."""
        remaining = (choice for choice in dict.fromkeys(choices) if choice not in self.margins)
        size = _FIRST_BATCH
        while self.counterexample is None and (batch := list(islice(remaining, size))):
            answers = yield list(map(self._normalized_text, batch))
            assert answers is not None
            leads, holds = np.abs(answers.margins(self.label)), answers.predictions == self.label
            for choice, margin in zip(batch, np.where(holds, leads, -leads).tolist(), strict=True):
                self.margins[choice] = margin
                if margin <= ROUNDING:
                    self.failed.append(choice)
                if margin < -ROUNDING and choice and self.counterexample is None:
                    self._confirm(choice)
            size = min(2 * size, _LARGEST_BATCH)

    def _confirm(self, choice: Choice) -> None:
        """Run the string that an attacker would write through the whole model, normalizer included."""
        parts = [segment.text for segment in self.segments]
        for n, reading in choice:
            parts[n] = self.segments[n].readings[self.readings[n][reading]].text
        attacked = with_body(self.text, "".join(parts))
        if self.wrapper.answer([attacked]).predictions[0] != self.label:
            self.counterexample = attacked

    def _distinct_readings(self) -> dict[int, list[str]]:
        """Return the other readings that the model can tell apart, for each segment that has any."""
        windows = [
            (n, reading, "".join([*self.as_written[max(n - 2, 0) : n], reading, *self.as_written[n + 1 : n + 3]]))
            for n, segment in enumerate(self.segments)
            if len(segment.readings) > 1
            for reading in segment.readings
        ]
        keys = self.wrapper.input_keys([window for _, _, window in windows]) if windows else ()
        distinct: dict[int, dict[Hashable, str]] = defaultdict(dict)
        for (n, reading, _), key in zip(windows, keys, strict=True):
            distinct[n].setdefault(key, reading)
        return {n: list(readings.values())[1:] for n, readings in distinct.items() if len(readings) > 1}

    def _choices(self, changes: int) -> Iterator[Choice]:
        for segments in combinations(self.readings, changes):
            for readings in product(*(range(len(self.readings[n])) for n in segments)):
                yield tuple(zip(segments, readings, strict=True))

    def _expected_margin(self, choice: Choice) -> float:
        return sum(self.margins.get((change,), 0) - self.margins[()] for change in choice)

    def _normalized_text(self, choice: Choice) -> Text:
        parts = self.as_written.copy()
        for n, reading in choice:
            parts[n] = self.readings[n][reading]
        return with_body(self.normalized, "".join(parts))

    def _changed_words(self, n: int, reading: int) -> list[str]:
        segment = self.segments[n]
        kept = tokenize(segment.readings[self.readings[n][reading]].text)
        return [word for word in tokenize(segment.text) if word not in kept]
