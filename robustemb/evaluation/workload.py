"""Sizes the default sample so that an evaluation takes minutes.

Work is counted from the texts, the threats and the kind of model, and not by a clock, so every machine draws the
same sample and gets the same result. Its unit is a second on one core of an AMD EPYC.
"""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from robustemb._utils.progress import log
from robustemb.evaluation.evaluator import Evaluator
from robustemb.evaluation.settings import MAX_DEFAULT_SAMPLE
from robustemb.text import body_of
from robustemb.threats import Threat, Threats

_ATTACK_WORK, _CERTIFICATE_WORK = 150, 45
_MIN_SAMPLE, _MIN_QUERIES = 20, 100
_PILOT_CHARACTERS = 2000  # of the first texts, in which each threat's options are counted
_CHARACTERS_PER_WORD = 5.5
_POPULATION_QUERIES = 30_000  # what ga, pso and hla spend on a text that holds
_READINGS = 50  # what a certificate without bounds tries of a text, on average

_SEARCH_COST = 2e-3  # to start on one text with one threat
_QUERY_COST = 25e-6  # with one of our shallow models, which read only the edit
_WORD_COST = 5e-6  # for a function to read one word. It is taken to be like TF-IDF on words and letters.
_WEIGHT_COST = 2e-11  # for one word to go through one weight of a deep model
_BOUND_COST = 25e-6  # to bound one word under one threat


def plan(evaluator: Evaluator, runs: Sequence[Threats], attacks: Sequence[str], *, certify_all: bool) -> None:
    """Set the evaluator's samples and query limit, for these attacks on each set of threats. Log the time to expect."""
    settings, rows, wrapper = evaluator.settings, evaluator.at_risk, evaluator.wrapper
    all_words = np.array([len(body_of(text)) / _CHARACTERS_PER_WORD + 1 for text in evaluator.texts])
    words = all_words[rows].clip(max=evaluator.target.attacked_text("").preprocessor.max_tokens)
    word_cost, slowness = _WEIGHT_COST * wrapper.weights_per_token, 1.0
    if not (word_cost or wrapper.classifier):
        word_cost = _WORD_COST
        slowness = evaluator.predict_seconds / (word_cost * all_words.sum())  # The clock serves only the estimate.

    options = {threat: words * _options_per_word(evaluator, threat) for run in runs for threat in run if attacks}
    queries = np.zeros((len(runs), len(attacks), len(rows)))
    for (n, run), (k, attack) in product(enumerate(runs), enumerate(attacks)):
        queries[n, k] = sum(_queries(attack, threat, options[threat], words) for threat in run)

    def work(limit: int | None) -> np.ndarray:
        """Return the work up to each text, if no attack wins."""
        searches = _SEARCH_COST + queries.clip(max=limit or math.inf) * (_QUERY_COST + words * word_cost)
        return (searches.sum(axis=(0, 1)) * evaluator.correct[rows]).cumsum()

    size, limit = min(len(rows), settings.sample or MAX_DEFAULT_SAMPLE), settings.max_queries
    if settings.sample is None:
        least = min(size, _MIN_SAMPLE)
        if limit is None and work(None)[least - 1] > _ATTACK_WORK:
            limit = _MIN_QUERIES
            while work(2 * limit)[least - 1] <= _ATTACK_WORK:
                limit *= 2
        size = int(work(limit).searchsorted(_ATTACK_WORK).clip(least, size))

    proofs = sum(len(evaluator.provable(run)) for run in runs if settings.certify)
    proof_work = (words * proofs * (_BOUND_COST + _READINGS * word_cost)).cumsum()
    certified = len(rows)
    if not certify_all:
        certified = max(size, int(proof_work.searchsorted(_CERTIFICATE_WORK)))
    evaluator.sample, evaluator.to_certify, evaluator.max_queries = np.sort(rows[:size]), rows[:certified], limit

    if attacks or proofs:
        seconds = slowness * (work(limit)[size - 1] + proof_work[certified - 1]) / evaluator.processes.size
        counts = f"Attacking {size * bool(attacks):,} and certifying {certified * bool(proofs):,} of {len(rows):,}"
        log.info("%s texts. Expect up to about %d minute(s) on one CPU core", counts, math.ceil(seconds / 60))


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
