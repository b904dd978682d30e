"""Proving that no attack changes an answer: by a model's bounds where it has them, and else by trying every reading."""

import weakref
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

from robustemb import synonyms as synonym_sets
from robustemb._utils.stored import Json
from robustemb.data import as_texts
from robustemb.errors import RobustembError
from robustemb.inference.enumeration import Status, Verdict, enumerate_readings
from robustemb.inference.prediction import predict
from robustemb.inference.wrappers import ModelSource, ModelWrapper, open_model
from robustemb.text import Text
from robustemb.threats import Threat, ThreatConfig, Threats
from robustemb.threats.combination import DEFAULT_THREATS, ThreatNames, threat_names, use_sets
from robustemb.threats.perturbations import EditBudget, Perturbations, TooManyVersionsError, WordPerturbations

if TYPE_CHECKING:
    from robustemb.inference.classifier import Classifier

DEFAULT_READINGS = 1000

_WEAK_SPOTS = 5
_TEXTS_AT_ONCE = 1024
_FORGET_AFTER = 50_000_000  # characters: strangers write the texts, and a word can be of any length
_remembered: "weakref.WeakKeyDictionary[Classifier, tuple[object, WordPerturbations]]" = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Certificate:
    """A model's answer to one text, and what is proved of it. A certified answer cannot be changed, but may be wrong.

    Attributes:
        label: The model's answer.
        probability: Its probability. For a model that gives only scores, it is their softmax.
        truncated: Whether the model stopped reading before the end. Such a text is never certified.
        unknown: The share of the tokens that the model knows nothing of, where that is known.
        certified: Whether no edits by the threats that were asked for, all at once, change the label.
        radius: Under `any-word`, the most words that can be replaced, inserted or deleted with the label still proved.
        covers: The threats that the proof is about.
        not_covered: The threats that it says nothing of.
        weak_spots: If the text is not certified, up to five words whose edits cost most, the worst first.
        status: `proved`; `broken`, if there is a counterexample; or `undecided`.
        counterexample: An attacked text that the model was seen to give another label.
        proved_swaps: For an undecided text whose readings were tried, how many words can be edited in safety.
    """

    label: str
    probability: float
    truncated: bool
    unknown: float
    certified: bool
    radius: int | None
    covers: tuple[str, ...]
    not_covered: tuple[str, ...]
    weak_spots: tuple[str, ...]
    status: Status
    counterexample: Text | None = None
    proved_swaps: int | None = None

    def as_dict(self) -> Json:
        """Return the fields by name."""
        return dict(vars(self))


def certify(
    model: ModelSource,
    texts: Iterable[Text],
    *,
    threats: ThreatNames = None,
    synonyms: synonym_sets.SynonymSources | None = None,
    max_edits: int | None = None,
    normalizer: Any = None,
    labels: Iterable[object] | None = None,
    max_readings: int | None = None,
    device: str = "auto",
) -> list[Certificate]:
    """Prove, for each text, that no attack changes a model's answer, or find one that does.

    Args:
        model: A `Classifier` or its folder; a Hugging Face classifier's name, folder or pipeline; a fitted
            scikit-learn pipeline; or a function from a list of texts to their probabilities.
        texts: Strings, or pairs of premise and hypothesis.
        threats: The threats, all of which must be proved for a text to be certified. The default is `synonyms`, and
            for a `Classifier` those of its threats that can be proved.
        synonyms: The synonym sets. The default is a `Classifier`'s own, or else `counter-fitted`.
        max_edits: The number of edits that `any-word` allows.
        normalizer: A `Normalizer` to put in front of the model. One that starts a pipeline is found without this.
        labels: Names for the model's classes, in its own order.
        max_readings: About how many readings of one text to try. The default is 1,000, and none for a model whose
            own bounds are tight; give a number to get counterexamples from such a model too.
        device: Where a model that is loaded here runs.

    Returns:
        A `Certificate` for each text.

    Example:
        >>> def model(texts):
        ...     return [[0.2, 0.8] if "cash" in text else [0.9, 0.1] for text in texts]
        >>> (found,) = certify(model, ["Win cash"], synonyms={"cash": ["money"]}, labels=["ham", "spam"])
        >>> found.label, found.status, found.counterexample
        ('spam', 'broken', 'Win money')
    """
    texts, asked = as_texts(texts), threat_names(threats)
    normalizer = getattr(normalizer, "text_normalizer", normalizer)
    wrapper = open_model(model, labels=labels, normalizer=normalizer, device=device)
    names, config = asked or DEFAULT_THREATS, ThreatConfig(synonym_sets.load_all(synonyms))
    if classifier := wrapper.classifier:
        names = asked or classifier.threats
        config = ThreatConfig(config.sets or classifier.synonyms, max_edits=classifier.max_edits)
    if use_sets(names) and not config.sets:
        config = replace(config, sets=synonym_sets.default_sets()[0])
    if max_edits is not None:
        config = replace(config, max_edits=max_edits)
    return prove(wrapper, texts, Threats.of(names, config), max_readings, require_all=bool(asked))


def provable(model: ModelSource, threats: Threats) -> Threats:
    """Return those of the threats that a certificate for this model can cover."""
    wrapper = open_model(model)
    return Threats([threat for threat in threats if _can_prove(wrapper, threat)])


def prove(
    model: ModelSource,
    texts: Sequence[Text],
    threats: Threats,
    max_readings: int | None = None,
    require_all: bool = True,
) -> list[Certificate]:
    """Return each text's certificate. With `require_all`, none is certified if some threat cannot be covered."""
    wrapper = open_model(model)
    if not (covered := provable(wrapper, threats)):
        raise RobustembError(
            f"This model has no certificate against {' or '.join(threats.names)}. Train it with `threats=`; "
            "lookalikes and masked-lm can only be attacked."
        )
    if max_readings is not None and not (isinstance(max_readings, Integral) and max_readings > 0):
        raise RobustembError(f"`max_readings=` must be a whole number of at least 1, not {max_readings!r}.")
    covers = tuple(covered.names)
    not_covered = tuple(name for name in threats.names if name not in covers)
    certificates = []
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        part = texts[start : start + _TEXTS_AT_ONCE]
        predictions = predict(wrapper, part)
        labels = [wrapper.labels.index(label) for label, _ in predictions]
        for prediction, verdict in zip(
            predictions, _verdicts(wrapper, part, labels, covered, max_readings), strict=True
        ):
            if prediction.truncated:
                verdict = verdict._replace(certified=False, radius=verdict.radius and 0, proved_swaps=None)
            if require_all and not_covered:
                verdict = verdict._replace(certified=False)
            answer = *prediction, prediction.truncated, prediction.unknown
            weak_spots = tuple(dict.fromkeys(verdict.weak_spots))[:_WEAK_SPOTS]
            proof = verdict.certified, verdict.radius, covers, not_covered, weak_spots, verdict.status
            certificates.append(Certificate(*answer, *proof, verdict.counterexample, verdict.proved_swaps))
    return certificates


def _can_prove(wrapper: ModelWrapper, threat: Threat) -> bool:
    lists_all = threat.lists_replacements and not (threat.free_edits or threat.adds_text)
    if wrapper.classifier is None:
        return lists_all
    model, normalizer = wrapper.classifier.model, wrapper.normalizer
    if lists_all:
        return model.preprocessor.corrects or not threat.needs_speller
    if threat.free_edits and normalizer and normalizer.disguises and normalizer.boundaries:
        return False  # one new word could be split into any number
    return threat.provable and model.preprocessor.reads_whole_text and model.bounds(threat)


def _verdicts(
    wrapper: ModelWrapper, texts: Sequence[Text], labels: list[int], threats: Threats, max_readings: int | None
) -> list[Verdict]:
    verdicts = [Verdict(radius=0 if threats.free_edits else None)] * len(texts)
    indices = list(range(len(texts)))
    if classifier := wrapper.classifier:
        words = _word_perturbations(classifier, wrapper.normalizer, threats)
        if threats.adds_text and classifier.target_class:  # added spam rightly makes any other text spam
            indices = [n for n in indices if classifier.labels[labels[n]] == classifier.target_class]
        if classifier.model.preprocessor.joins_letters:
            indices = [n for n in indices if not words.may_change_joined_letters(texts[n])]
        if all(map(classifier.model.bounds, threats)):
            for n, verdict in _bound(classifier, words, {n: texts[n] for n in indices}, labels):
                verdicts[n] = verdict
            if classifier.model.has_tight_bounds and max_readings is None:
                return verdicts
    if threats.free_edits or threats.adds_text:
        return verdicts
    indices = [n for n in indices if not verdicts[n].certified]
    perturbations = Perturbations(threats, wrapper.normalizer)
    remaining = [texts[n] for n in indices], [labels[n] for n in indices]
    found = enumerate_readings(wrapper, perturbations, *remaining, max_readings or DEFAULT_READINGS)
    for n, verdict in zip(indices, found, strict=True):
        verdicts[n] = verdict._replace(weak_spots=verdicts[n].weak_spots or verdict.weak_spots)
    return verdicts


def _bound(
    classifier: "Classifier", words: WordPerturbations, texts: dict[int, Text], labels: list[int]
) -> Iterable[tuple[int, Verdict]]:
    """Yield the verdict of the model's bounds, on each text that no attack can make too long for the model."""
    model, sets = classifier.model, {}
    for n, text in texts.items():
        with suppress(TooManyVersionsError):
            found = words.perturbation_set(text)
            if len(found.premise) + len(found.positions) <= model.preprocessor.max_tokens:
                sets[n] = found
    # Where lone letters are joined, a new one is a word itself and can complete another.
    budget = EditBudget(words.threats.free_edits, 1 + model.preprocessor.joins_letters, words.threats.adds_text)
    bounds = model.certify(list(sets.values()), [labels[n] for n in sets], budget) if sets else []
    for (n, found), (certified, radius, weak_spots) in zip(sets.items(), bounds, strict=True):
        written = [found.written[position] for position in weak_spots]
        yield n, Verdict(bool(certified), radius and max(int(radius), 0), written)


def _word_perturbations(classifier: "Classifier", normalizer: Any, threats: Threats) -> WordPerturbations:
    """Return the same object as in the last call with these threats, since it remembers the words that it has met."""
    key = normalizer, classifier.model, [(type(threat), threat.identity()) for threat in threats]
    known = _remembered.get(classifier)
    if known is None or known[0] != key or known[1].characters_read > _FORGET_AFTER:
        model = classifier.model
        known = _remembered[classifier] = (
            key,
            WordPerturbations(threats, normalizer, model.preprocessor, model.word_key),
        )
    return known[1]
