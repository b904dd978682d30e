"""Checks what can make an evaluation look better or worse than the model is, such as synonyms that it has seen."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from scipy.optimize import linear_sum_assignment

from robustemb import synonyms as synonym_sets
from robustemb._utils.downloads import DownloadError
from robustemb._utils.progress import log
from robustemb.attacks.scorers import Victim
from robustemb.embeddings import Ints
from robustemb.errors import RobustembError, preview
from robustemb.evaluation.results import Evaluation, SynonymCoverage
from robustemb.inference import Classifier
from robustemb.synonyms import SynonymSet
from robustemb.synonyms.table import union
from robustemb.threats import THREATS, Synonyms

_MAX_HELD_OUT_OVERLAP = 0.5

_ENOUGH_TEXTS = 50  # to tell a constant answer from chance

FLAT_SCORES = (
    "The model's scores are rounded or saturated, which hides most edits from an attack. So hla, which needs only "
    "labels, runs too: read the worst case. Logits would tell more."
)


def trained_sets(classifier: Classifier) -> list[SynonymSet]:
    """Return the model's sets, and those of its vectors as far as they can be found again."""
    found = list(classifier.synonyms)
    for identity in (classifier.record.get("vectors") or {}).get("record", {}).get("synonyms", []):
        if identity.get("sha256") not in (each.sha256 for each in found):
            with suppress(RobustembError):
                found.append(synonym_sets.find_again(identity))
    return found


def held_out_set(known: Sequence[SynonymSet]) -> SynonymSet | None:
    """Return the widest named set of which most pairs are in none of these, whatever they are called."""
    for name in synonym_sets.WIDEST_FIRST:
        try:
            candidate = synonym_sets.load_synonyms(name)
            if _overlap([candidate], known) < _MAX_HELD_OUT_OVERLAP:
                return candidate
        except DownloadError as error:
            log.info("%s", error)
    log.info("No named synonym set is left that the model was not trained on. Try one of your own.")
    return None


def coverage(victim: Victim, words: list[str], threat: Synonyms, known: Sequence[SynonymSet] | None) -> SynonymCoverage:
    """Measure how many of the words an attack can swap, and how often it would put in one that the model ignores."""
    options = list(map(cache(threat.replacements), words))
    return SynonymCoverage(
        synonyms=[each.identity() for each in threat.config.sets],
        swappable=sum(map(bool, options)) / max(1, len(words)),
        unknown_replacements=victim.unknown_share([word for each in options for word in each]),
        left_out=threat.left_out,
        overlap=None if known is None else _overlap(threat.config.sets, known),
    )


def _overlap(sets: Sequence[SynonymSet], known: Sequence[SynonymSet]) -> float:
    """Return the share of the sets' pairs that the known sets hold too, either way round."""
    if {each.sha256 for each in sets} <= {each.sha256 for each in known}:
        return 1.0
    seen = union(known)
    pairs = [(word, other) for word, others in union(sets).items() for other in others]
    return sum(b in seen.get(a, ()) or a in seen.get(b, ()) for a, b in pairs) / max(1, len(pairs))


def about_answers(confusions: Ints, labels: list[str]) -> Iterator[str]:
    """Yield what the clean texts show, and so can be said before the attacks start."""
    truths, predictions = linear_sum_assignment(confusions, maximize=True)
    right, reordered, texts = confusions.trace(), confusions[truths, predictions].sum(), confusions.sum()
    (given,), (present,) = confusions.sum(axis=0).nonzero(), confusions.sum(axis=1).nonzero()
    if len(given) == 1 < len(present) and texts >= _ENOUGH_TEXTS:
        yield f"The model answers {preview([labels[given[0]]])} to every text. A model that reads nothing resists all."
    elif reordered - right >= max(4, 0.25 * texts):
        order = preview((labels[n] for n in truths[predictions.argsort()]), 12)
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
