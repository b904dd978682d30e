"""`explain`: each word's share of an answer."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

import numpy as np

from robustemb.data import as_texts
from robustemb.inference.wrappers import ModelSource, ModelWrapper, open_model
from robustemb.text import Edit, Text, body_of, spans, splice, with_body

_MOST_OCCLUSIONS = 512  # A text with more words loses them in runs, whose words share the effect equally.


class WordWeight(NamedTuple):
    """One word of a text, and its share of the answer.

    Attributes:
        start: Where the word starts in the text as it was written.
        end: Where it ends.
        read_as: What the model took it for.
        weight: What it adds to the answer's lead over the runner-up, in logits. A negative weight speaks against it.
    """

    start: int
    end: int
    read_as: str
    weight: float


def explain(model: ModelSource, texts: Iterable[Text]) -> list[list[WordWeight]]:
    """Return each word's share of a classifier's answer.

    The shares are exact for an additive model, where they add up to the lead less the bias. For any other model a
    word's share is found by occlusion: it is what the lead loses when the word is deleted.

    Args:
        model: Any classifier that `evaluate` takes.
        texts: Strings, or pairs of which the hypothesis is explained.

    Returns:
        For each text, a list of `(start, end, read_as, weight)` in the order of the text.

    Example:
        >>> [words] = robustemb.explain("model", ["Claim your fr€€ prize"])
        >>> max(words, key=lambda word: word.weight)
    """
    wrapper, texts = open_model(model), as_texts(texts)
    answers = wrapper.answer(texts)
    explained = []
    for text, scores, label in zip(texts, answers.scores, answers.predictions.tolist(), strict=True):
        runner_up = int(np.where(np.arange(len(scores)) == label, -np.inf, scores).argmax())
        direction = np.zeros(len(scores))
        direction[[label, runner_up]] = 1, -1
        explained.append(_explain(wrapper, text, scores, direction))
    return explained


def _explain(wrapper: ModelWrapper, text: Text, scores: np.ndarray, direction: np.ndarray) -> list[WordWeight]:
    body = body_of(text)
    changes = wrapper.normalizer.changes(body) if wrapper.normalizer else []
    normalized = splice(body, changes)
    places = spans(normalized)
    words, shares = [normalized[start:end] for start, end in places], None
    if wrapper.classifier:
        model = wrapper.classifier.model
        words = [model.preprocessor.word(word.replace("’", "'").lower()) for word in words]
        [whole] = wrapper.normalize([text])
        premise, tokens, joined, _ = model.preprocessor.tokens(model.preprocessor.normalised(whole))
        # An older model may drop characters before it tokenizes, and then its tokens have no place in the text.
        if list(map(model.preprocessor.word, tokens + joined)) == words:
            shares = model.contributions([*map(model.preprocessor.word, premise), *words])

    # Words that were written as one, as in "freecash", have one span and are given together.
    written = _original_spans(places, changes)
    groups = {span: list(indices) for span, indices in groupby(range(len(words)), written.__getitem__)}
    if shares is None:
        weights = _occlusions(wrapper, text, list(groups), scores, direction)
    else:
        leads = shares[len(shares) - len(words) :] @ direction
        weights = [float(leads[indices].sum()) for indices in groups.values()]
    return [
        WordWeight(start, end, " ".join(words[n] for n in indices), weight)
        for ((start, end), indices), weight in zip(groups.items(), weights, strict=True)
    ]


def _original_spans(places: list[tuple[int, int]], changes: list[Edit]) -> list[tuple[int, int]]:
    """Return where spans of a normalized text were before the changes. One that touches a change covers all of it."""
    pending, shift, found = changes[::-1], 0, []

    def pass_changes_before(position: int) -> Edit | None:
        nonlocal shift
        while pending and pending[-1].start + shift + len(pending[-1].new) <= position:
            change = pending.pop()
            shift += len(change.new) - (change.end - change.start)
        if pending and pending[-1].start + shift <= position:
            return pending[-1]
        return None

    for start, end in places:
        inside = pass_changes_before(start)
        first = inside.start if inside else start - shift
        inside = pass_changes_before(end - 1)
        found.append((first, inside.end if inside else end - shift))
    return found


def _occlusions(
    wrapper: ModelWrapper, text: Text, places: list[tuple[int, int]], scores: np.ndarray, direction: np.ndarray
) -> list[float]:
    if not places:
        return []
    body, runs = body_of(text), np.array_split(np.array(places), min(len(places), _MOST_OCCLUSIONS))
    without = (with_body(text, body[: run[0, 0]] + body[run[-1, 1] :]) for run in runs)
    losses = (scores - wrapper.answer(without).scores) @ direction
    sizes = np.array(list(map(len, runs)))
    return np.repeat(losses / sizes, sizes).tolist()
