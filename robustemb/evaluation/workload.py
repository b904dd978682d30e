"""Sizes the default sample so that an evaluation takes minutes.

Work is counted from the texts, the threats and the kind of model, and not by a clock, so every machine draws the
same sample and gets the same result. Its unit is a second on one core of an AMD EPYC.
"""

import math
from collections.abc import Sequence

import numpy as np

from robustemb._utils.progress import log
from robustemb.evaluation.evaluator import Evaluator
from robustemb.evaluation.settings import MAX_DEFAULT_SAMPLE
from robustemb.text import body_of
from robustemb.threats import Threats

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
    settings, rows, wrapper = evaluator.settings, evaluator.attackable, evaluator.wrapper
    lengths = np.array([len(body_of(text)) / _CHARACTERS_PER_WORD + 1 for text in evaluator.texts])
    word_cost, slowness = _WEIGHT_COST * wrapper.weights_per_token, 1.0
    if not (word_cost or wrapper.classifier):
        word_cost = _WORD_COST
        slowness = evaluator.predict_seconds / (word_cost * lengths.sum())  # The clock serves only the estimate.
    # An attack's work can grow with the square of a text's length, so long texts count for more than in a plain mean.
    words = math.sqrt(np.mean(lengths[rows].clip(max=evaluator.victim.attacked_text("").preprocessor.max_tokens) ** 2))

    query_cost, size, limit = _QUERY_COST + words * word_cost, settings.sample, settings.max_queries
    queries = np.array([_queries(evaluator, attack, run, words) for run in runs for attack in attacks])
    if not (size or limit) and _MIN_SAMPLE * queries.sum() * query_cost > _ATTACK_WORK:
        limit = max(_MIN_QUERIES, int(_ATTACK_WORK / (_MIN_SAMPLE * len(queries) * query_cost)))
    attack_cost = (_SEARCH_COST + queries.clip(max=limit or math.inf) * query_cost).sum()
    size = min(len(rows), size or max(_MIN_SAMPLE, _affordable(_ATTACK_WORK, attack_cost, MAX_DEFAULT_SAMPLE)))

    proofs = sum(len(evaluator.provable(run)) for run in runs if settings.certify)
    proof_cost = proofs * words * (_BOUND_COST + _READINGS * word_cost)
    certified = len(rows) if certify_all else max(size, _affordable(_CERTIFICATE_WORK, proof_cost, len(rows)))
    evaluator.sample, evaluator.to_certify, evaluator.max_queries = np.sort(rows[:size]), rows[:certified], limit

    if attacks or proofs:
        minutes = slowness * (size * attack_cost + certified * proof_cost) / evaluator.processes.size / 60
        work = [f"attacking {size:,}"] * bool(attacks) + [f"certifying {certified:,}"] * bool(proofs)
        counts = f"{' and '.join(work).capitalize()} of {len(rows):,}"
        log.info("%s texts. Expect up to about %d minute(s) on one CPU core", counts, math.ceil(minutes))


def _affordable(work: float, cost: float, most: int) -> int:
    return most if cost * most <= work else int(work / cost)


def _queries(evaluator: Evaluator, attack: str, threats: Threats, words: float) -> float:
    """Return the queries that an attack spends on a text of this length that holds."""
    pilot = " ".join(body_of(evaluator.texts[row]) for row in evaluator.attackable[:_MIN_SAMPLE])[:_PILOT_CHARACTERS]
    total = 0.0
    for threat in threats:
        text, slots, _ = evaluator.edit_space(pilot, threat, evaluator.attackable[0])
        options = words * sum(len(slot.options) for slot in slots) / max(1, len(text.words))
        by_attack = dict.fromkeys(["pwws", "textfooler"], 2 * options + words)
        by_attack["greedy"] = options * threat.budget(int(words))
        total += by_attack.get(attack, options + _POPULATION_QUERIES)
    return total
