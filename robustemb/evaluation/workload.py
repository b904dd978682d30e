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
from robustemb.inference.certification import provable_threats
from robustemb.text import body_of
from robustemb.threats import Threat, Threats

# The default samples are as large as this much work allows.
_ATTACK_WORK = 150
_CERTIFICATE_WORK = 45

_MIN_SAMPLE = 20
_MIN_QUERIES = 100
_PILOT_CHARACTERS = 2000  # Each threat's options are counted in this much of the first texts.
_CHARACTERS_PER_WORD = 5.5
_POPULATION_QUERIES = 30_000  # ga, pso and hla spend this many on a text that they cannot break.
_READINGS = 50  # A certificate without bounds tries this many of a text, on average.

_SEARCH_COST = 2e-3  # This is the work to start on one text with one threat.
_QUERY_COST = 25e-6  # This is one query of one of our shallow models, which read only the edit.
_WORD_COST = 5e-6  # A function reads one word for this much. It is taken to be like TF-IDF on words and letters.
_WEIGHT_COST = 2e-11  # One word goes through one weight of a deep model for this much.
_BOUND_COST = 25e-6  # One word is bounded under one threat for this much.


def plan(evaluator: Evaluator, attacks: Sequence[str], held_out: Threat | None, *, certify_all: bool) -> None:
    """Set the evaluator's samples and query limit, and log the time to expect."""
    settings, rows, wrapper = evaluator.settings, evaluator.attackable, evaluator.wrapper
    runs = [Threats([threat]) for threat in (*evaluator.threats, held_out) if threat]
    if len(evaluator.threats) > 1:
        runs.append(evaluator.threats)
    lengths = np.array([len(body_of(text)) / _CHARACTERS_PER_WORD + 1 for text in evaluator.texts])
    word_cost = _WEIGHT_COST * wrapper.weights_per_token
    slowdown = 1.0
    if not (word_cost or wrapper.model):
        word_cost = _WORD_COST
        slowdown = evaluator.predict_seconds / (word_cost * lengths.sum())  # The clock serves only the estimate.
    # An attack's work can grow with the square of a text's length, so long texts count for more than in a plain mean.
    words = math.sqrt(np.mean(lengths[rows].clip(max=wrapper.max_tokens or math.inf) ** 2))

    query_cost = _QUERY_COST + words * word_cost
    queries = np.array([_queries(evaluator, attack, run, words) for run in runs for attack in attacks])
    if not (settings.sample or settings.max_queries) and _MIN_SAMPLE * queries.sum() * query_cost > _ATTACK_WORK:
        evaluator.max_queries = max(_MIN_QUERIES, int(_ATTACK_WORK / (_MIN_SAMPLE * len(queries) * query_cost)))
    attack_cost = (_SEARCH_COST + queries.clip(max=evaluator.max_queries or math.inf) * query_cost).sum()
    size = settings.sample or max(_MIN_SAMPLE, _affordable(_ATTACK_WORK, attack_cost, MAX_DEFAULT_SAMPLE))
    evaluator.sample = np.sort(rows[:size])

    proofs = sum(len(provable_threats(wrapper, run)) for run in runs if settings.certify)
    proof_cost = proofs * words * (_BOUND_COST + _READINGS * word_cost)
    if not certify_all:
        evaluator.to_certify = rows[: max(size, _affordable(_CERTIFICATE_WORK, proof_cost, len(rows)))]

    steps = []
    if attacks:
        steps.append(f"attacking {len(evaluator.sample):,}")
    if proofs:
        steps.append(f"certifying {len(evaluator.to_certify):,}")
    if steps:
        work = len(evaluator.sample) * attack_cost + len(evaluator.to_certify) * proof_cost
        minutes = math.ceil(slowdown * work / evaluator.processes.size / 60)
        counts = f"{' and '.join(steps).capitalize()} of {len(rows):,}"
        log.info("%s texts. Expect up to about %d minute(s) on one CPU core", counts, minutes)


def _affordable(work: float, cost: float, limit: int) -> int:
    """Return how many texts of this cost fit in the work, up to a limit."""
    return limit if cost * limit <= work else int(work / cost)


def _queries(evaluator: Evaluator, attack: str, threats: Threats, words: float) -> float:
    """Return the queries that an attack spends on a text of this length that it cannot break."""
    pilot = " ".join(body_of(evaluator.texts[row]) for row in evaluator.attackable[:_MIN_SAMPLE])[:_PILOT_CHARACTERS]
    total = 0.0
    for threat in threats:
        text, slots, _ = evaluator.edit_space(pilot, threat, evaluator.attackable[0])
        options = words * sum(len(slot.options) for slot in slots) / max(1, len(text.words))
        by_attack = dict.fromkeys(["pwws", "textfooler"], 2 * options + words)
        by_attack["greedy"] = options * threat.budget(int(words))
        total += by_attack.get(attack, options + _POPULATION_QUERIES)
    return total
