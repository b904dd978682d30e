"""Finds what can make an evaluation look better or worse than the model is."""

from collections.abc import Iterator

from scipy.optimize import linear_sum_assignment

from robustemb.embeddings import Ints
from robustemb.errors import listing
from robustemb.evaluation.results import Evaluation
from robustemb.threats import THREATS

_ENOUGH_TEXTS = 50  # to tell a constant answer from chance

FLAT_SCORES = (
    "The model's scores are rounded or saturated, which hides most edits from an attack. So hla, which needs only "
    "labels, runs too: read the worst case. Logits would tell more."
)


def about_answers(confusions: Ints, labels: list[str]) -> Iterator[str]:
    """Yield what the clean texts show, and so can be said before the attacks start."""
    truths, predictions = linear_sum_assignment(confusions, maximize=True)
    right, reordered, texts = confusions.trace(), confusions[truths, predictions].sum(), confusions.sum()
    (given,), (present,) = confusions.sum(axis=0).nonzero(), confusions.sum(axis=1).nonzero()
    if len(given) == 1 < len(present) and texts >= _ENOUGH_TEXTS:
        yield f"The model answers {listing([labels[given[0]]])} to every text. A model that reads nothing resists all."
    elif reordered - right >= max(4, 0.25 * texts):
        order = listing((labels[n] for n in truths[predictions.argsort()]), 12)
        yield (
            f"Only {right / texts:.0%} of the clean texts are right, but {reordered / texts:.0%} would be if the "
            f"model's classes were {order}. If that is their order, say so with `labels=`."
        )


def about_figures(result: Evaluation, attacked_all: bool) -> Iterator[str]:
    """Yield what the finished figures show."""
    if result.swappable is not None and result.swappable < 0.05:
        yield f"Only {result.swappable:.1%} of the words have a synonym in this set, so the result says little."
    for name, robustness in result.threats.items():
        idle = any(attack.queries.value == 0 for attack in robustness.attacks.values())
        if idle and attacked_all and robustness.budget != 0 and not THREATS[name].uses_sets:
            yield f"{name} found nothing to edit in these texts, so its result says nothing."
    if (unknown := result.unknown_replacements or 0) > 0.2:
        yield f"{unknown:.0%} of the replacements have no vector in this model, so they only blank a word."
    if (unknown := result.unknown_words or 0) > 0.25:
        yield f"{unknown:.0%} of the words have no vector in this model. What it cannot read, no edit can change."
    if (seen := (result.trained_on or 0) / result.texts) >= 0.02:
        yield f"The model was trained on about {seen:.0%} of these texts, which flatters every figure."
    for where, row in ("", result), (", on the held-out set,", result.held_out):
        for name, attack in row.attacks.items() if row else ():
            if attack.out_of_queries:
                yield f"{name}{where} ran out of queries on {attack.out_of_queries:,} text(s), which may not be safe."
