"""Sizes the default sample so that an evaluation takes minutes.

Work is counted from the texts, the threats and the kind of model, and never from a clock, so every machine draws the
same sample and gets the same result. Its unit is a second on one core of an AMD EPYC.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robustemb.embeddings import Ints
from robustemb.evaluation.evaluator import Evaluator
from robustemb.evaluation.settings import MAX_DEFAULT_SAMPLE
from robustemb.text import body_of
from robustemb.threats import Threat, Threats

_ATTACK_WORK, _CERTIFICATE_WORK = 150, 45
_MIN_SAMPLE, _MIN_QUERIES = 20, 100
_PILOT_CHARACTERS = 2000  # of the first texts, in which each threat's options are counted
_CHARACTERS_PER_WORD = 5.5
_POPULATION_QUERIES = 30_000  # what ga, pso and hla spend on a text that holds

_SEARCH_COST = 1e-3  # to start on one text with one threat
_QUERY_COST = 20e-6  # with one of our shallow models, which read only the edit
_WORD_COST = 3e-6  # with a function, which is taken to be like TF-IDF on words and letters
_WEIGHT_COST = 2e-11  # for one word to go through one weight of a deep model
_BOUND_COST = 3e-6  # to bound one word under one threat


class Workload(NamedTuple):
    """The rows to attack and to certify, the limit on queries, and the most seconds that this should take."""

    sample: Ints
    to_certify: Ints
    max_queries: int | None
    seconds: float


def plan(evaluator: Evaluator, runs: Sequence[Threats], attacks: Sequence[str], *, certify_all: bool) -> Workload:
    """Choose what the user left unsaid, for these attacks on each of these sets of threats."""
    settings, rows, wrapper = evaluator.settings, evaluator.at_risk, evaluator.wrapper
    words = np.array([len(body_of(evaluator.texts[row])) / _CHARACTERS_PER_WORD + 1 for row in rows])
    words = words.clip(max=evaluator.target.attacked_text("").preprocessor.max_tokens)
    size, max_queries = min(len(rows), settings.sample or MAX_DEFAULT_SAMPLE), settings.max_queries

    query_cost = _QUERY_COST + words[:size] * (_WEIGHT_COST * wrapper.weights_per_token)
    if not wrapper.classifier:
        query_cost += words[:size] * _WORD_COST
    threats = {threat for run in runs for threat in run if attacks}
    options = {threat: _options_per_word(evaluator, threat) * words[:size] for threat in threats}
    searches = [
        sum(_queries(attack, threat, options[threat], words[:size]) for threat in run) * evaluator.correct[rows[:size]]
        for run in runs
        for attack in attacks
    ]

    def work(limit: int | None) -> np.ndarray:
        """Return the work up to each text, if no attack wins."""
        return sum(
            (_SEARCH_COST + np.minimum(each, limit or np.inf) * query_cost for each in searches), np.zeros(size)
        ).cumsum()

    if settings.sample is None:
        least = min(size, _MIN_SAMPLE)
        if max_queries is None and work(None)[least - 1] > _ATTACK_WORK:
            max_queries = _MIN_QUERIES
            while work(2 * max_queries)[least - 1] <= _ATTACK_WORK:
                max_queries *= 2
        size = max(least, int(work(max_queries).searchsorted(_ATTACK_WORK)))
        seconds = work(max_queries)[size - 1]
    else:
        seconds = work(max_queries)[-1]

    bounded = sum(len(evaluator.provable(run)) for run in runs if settings.certify)
    certificate_work = (words * bounded * _BOUND_COST).cumsum()
    to_certify = len(rows)
    if not certify_all:
        to_certify = max(size, int(certificate_work.searchsorted(_CERTIFICATE_WORK)))
    seconds += certificate_work[to_certify - 1]
    return Workload(np.sort(rows[:size]), np.sort(rows[:to_certify]), max_queries, float(seconds))


def _options_per_word(evaluator: Evaluator, threat: Threat) -> float:
    pilot = " ".join(body_of(evaluator.texts[row]) for row in evaluator.at_risk[:_MIN_SAMPLE])[:_PILOT_CHARACTERS]
    trigger_words = evaluator.trigger_words(evaluator.at_risk[0]) if threat.uses_trigger_words else None
    text = evaluator.target.attacked_text(pilot, trigger_words)
    return sum(len(slot.options) for slot in threat.slots(text)) / max(1, len(text.words))


def _queries(attack: str, threat: Threat, options: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Return the queries that an attack spends on each text that holds."""
    if attack in ("pwws", "textfooler"):
        return 2 * options + words
    if attack == "greedy":
        return options * np.array([threat.budget(int(count)) for count in words])
    return options + _POPULATION_QUERIES
