"""Checks what can make an evaluation look better or worse than the model is, such as synonyms that it has seen."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain

from scipy.optimize import linear_sum_assignment

from robustemb import synonyms as synonym_sets
from robustemb._utils.downloads import DownloadError
from robustemb._utils.progress import log
from robustemb._utils.versions import Json
from robustemb.embeddings import Ints
from robustemb.errors import RobustembError, preview
from robustemb.evaluation.evaluator import Evaluator
from robustemb.evaluation.results import Evaluation
from robustemb.inference import Classifier
from robustemb.inference.wrappers import ModelWrapper
from robustemb.synonyms import SynonymSet
from robustemb.synonyms.table import union
from robustemb.text import Text
from robustemb.threats import THREATS, Synonyms

_MAX_HELD_OUT_OVERLAP = 0.5  # A set counts as held out if the model saw less than this share of its pairs.
_ENOUGH_TEXTS = 50  # With fewer, a constant answer could be chance.
_STANDARD_ERRORS = 3  # The share of trained-on texts must stand out from chance by this many.

FLAT_SCORES = (
    "The model's scores are rounded or saturated, which hides most edits from an attack. So hla, which needs only "
    "labels, runs too: read the worst case. Logits would tell more."
)


class SynonymCheck:
    """Compares the synonym sets of an evaluation with those that the model was trained on.

    Attributes:
        threat: The evaluation's `synonyms` threat, if it has one.
        trained_sets: The sets that the model was trained on, if they are known.
        held_out: The same threat with a set that the model has not seen, if `hold_out` asks for one and there is one.
    """

    def __init__(self, evaluator: Evaluator, hold_out: bool) -> None:
        self.evaluator = evaluator
        self.threat = next((threat for threat in evaluator.threats if isinstance(threat, Synonyms)), None)
        self.trained_sets = self.held_out = None
        if self.threat and isinstance(evaluator.wrapper, Classifier):
            self.trained_sets = _trained_sets(evaluator.wrapper)
        if self.threat and hold_out and evaluator.settings.held_out:
            config = self.threat.config
            if unseen := _held_out_set([*config.sets, *(self.trained_sets or ())]):
                self.held_out = Synonyms(replace(config, sets=[unseen]))

    def coverage(self, threat: Synonyms | None) -> Json:
        """Return the fields of `SynonymCoverage`: how much of the sample a threat can swap, and for what."""
        if threat is None:
            return {}
        options = list(map(cache(threat.replacements), self.evaluator.sample_words))
        return {
            "synonyms": [synonym_set.identity() for synonym_set in threat.config.sets],
            "swappable": sum(map(bool, options)) / max(1, len(options)),
            "unknown_replacements": self.evaluator.victim.unknown_share(list(chain.from_iterable(options))),
            "left_out": threat.left_out,
            "overlap": None if self.trained_sets is None else _overlap(threat.config.sets, self.trained_sets),
        }


def _trained_sets(classifier: Classifier) -> list[SynonymSet]:
    """Return the model's sets, and those of its vectors as far as they can be found again."""
    sets = list(classifier.synonyms)
    for identity in (classifier.record.get("vectors") or {}).get("record", {}).get("synonyms", []):
        if identity.get("sha256") not in _hashes(sets):
            with suppress(RobustembError):
                sets.append(synonym_sets.load_recorded(identity))
    return sets


def _hashes(sets: Sequence[SynonymSet]) -> set[str]:
    return {synonym_set.sha256 for synonym_set in sets}


def _held_out_set(known: Sequence[SynonymSet]) -> SynonymSet | None:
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


def _overlap(sets: Sequence[SynonymSet], known: Sequence[SynonymSet]) -> float:
    """Return the share of the sets' pairs that the known sets hold too, either way round."""
    if _hashes(sets) <= _hashes(known):
        return 1.0
    seen = union(known)
    pairs = [(word, synonym) for word, synonyms in union(sets).items() for synonym in synonyms]
    return sum(b in seen.get(a, ()) or a in seen.get(b, ()) for a, b in pairs) / max(1, len(pairs))


def count_trained_on(wrapper: ModelWrapper, texts: list[Text]) -> int | None:
    """Estimate how many of the texts the model was trained on. It is 0 unless that stands out from chance."""
    if not (isinstance(wrapper, Classifier) and (estimate := wrapper.trained_share(texts))):
        return None
    share, error = estimate
    return round(share * len(texts)) if share >= _STANDARD_ERRORS * error else 0


def answer_warnings(confusions: Ints, labels: list[str]) -> Iterator[str]:
    """Yield the warnings that follow from the clean texts, which can be given before the attacks start."""
    truths, predictions = linear_sum_assignment(confusions, maximize=True)
    right = confusions.trace()
    reordered = confusions[truths, predictions].sum()  # So many would be right under the best order of the classes.
    texts = confusions.sum()
    (answered,) = confusions.sum(axis=0).nonzero()
    if len(answered) == 1 and confusions.any(axis=1).sum() > 1 and texts >= _ENOUGH_TEXTS:
        answer = preview([labels[answered[0]]])
        yield f"The model answers {answer} to every text. A model that reads nothing resists all."
    elif reordered - right >= max(4, 0.25 * texts):
        order = preview((labels[index] for index in truths[predictions.argsort()]), 12)
        yield (
            f"Only {right / texts:.0%} of the clean texts are right, but {reordered / texts:.0%} would be if the "
            f"model's classes were {order}. If that is their order, say so with `labels=`."
        )


def figure_warnings(result: Evaluation, attacked_all: bool) -> Iterator[str]:
    """Yield the warnings that follow from the finished figures."""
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
