"""Proving that no attack changes an answer: by a model's bounds where it has them, and else by trying every reading."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakKeyDictionary

from robustemb import synonyms as synonym_sets
from robustemb._utils.versions import Json
from robustemb.data import as_texts
from robustemb.errors import RobustembError
from robustemb.inference.enumeration import Verdict, enumerate_readings
from robustemb.inference.prediction import Prediction, predict
from robustemb.inference.wrappers import ModelSource, ModelWrapper, open_model
from robustemb.models.base import Model
from robustemb.text import Text, body_of, with_body
from robustemb.threats import Threat, ThreatConfig, Threats
from robustemb.threats.base import DEFAULT_EDITS, DEFAULT_THREATS, ThreatNames, threat_names, use_sets
from robustemb.threats.perturbations import Perturbations, WordPerturbations

if TYPE_CHECKING:
    from robustemb.inference.classifier import Classifier

DEFAULT_READINGS = 1000

Status = Literal["proved", "broken", "undecided"]

_WEAK_SPOTS = 5
_TEXTS_AT_ONCE = 1024
_PASSAGES = 8, 16, 32, 64  # words
_FORGET_AFTER = 50_000_000  # characters: strangers write the texts, and a word can be of any length
_remembered: "WeakKeyDictionary[Classifier, tuple[object, WordPerturbations]]" = WeakKeyDictionary()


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
    wrapper = open_model(model, labels=labels, normalizer=normalizer, device=device)
    names, config = choose_threats(asked, synonyms, max_edits, wrapper.classifier)
    return prove(wrapper, texts, Threats.of(names, config), max_readings, require_all=bool(asked))


def choose_threats(
    named: list[str],
    synonyms: synonym_sets.SynonymSources | None,
    max_edits: int | None,
    classifier: "Classifier | None",
) -> tuple[list[str], ThreatConfig]:
    """Return the threats' names and settings. What the user leaves unsaid is as the classifier was trained."""
    sets = synonym_sets.load_all(synonyms)
    trained, edits = DEFAULT_THREATS, DEFAULT_EDITS
    if classifier:
        trained, edits = classifier.threats, classifier.max_edits
    names = named or threat_names([*trained, "synonyms"] if sets else trained)
    if use_sets(names):
        sets = sets or (classifier and classifier.synonyms) or synonym_sets.default_sets()[0]
    return names, ThreatConfig(sets, max_edits=edits if max_edits is None else max_edits)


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
        verdicts = _verdicts(wrapper, part, labels, covered, max_readings).values()
        for prediction, verdict in zip(predictions, verdicts, strict=True):
            certificates.append(_certificate(prediction, verdict, covers, not_covered, require_all))
    return certificates


def _certificate(
    prediction: Prediction, verdict: Verdict, covers: tuple[str, ...], not_covered: tuple[str, ...], require_all: bool
) -> Certificate:
    certified, radius, words, counterexample, proved_swaps = verdict
    if prediction.truncated:
        certified, radius, proved_swaps = False, radius and 0, None
    if require_all and not_covered:
        certified = False
    status: Status = "undecided" if counterexample is None else "broken"
    answer = prediction.label, prediction.probability, prediction.truncated, prediction.unknown
    weak_spots, status = tuple(dict.fromkeys(words))[:_WEAK_SPOTS], "proved" if certified else status
    return Certificate(
        *answer, certified, radius, covers, not_covered, weak_spots, status, counterexample, proved_swaps
    )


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
) -> dict[int, Verdict]:
    """Ask the model's bounds, and try the readings of the texts that they leave open."""
    indices = list(range(len(texts)))
    verdicts = dict.fromkeys(indices, Verdict(radius=0 if threats.free_edits else None))
    if classifier := wrapper.classifier:
        model, words = classifier.model, _word_perturbations(classifier, wrapper.normalizer, threats)
        if threats.adds_text and classifier.target_class:  # Added spam rightly makes any other text spam.
            indices = [n for n in indices if classifier.labels[labels[n]] == classifier.target_class]
        if model.preprocessor.joins_letters:
            indices = [n for n in indices if not words.may_change_joined_letters(texts[n])]
        if all(map(model.bounds, threats)):
            for size in _PASSAGES if threats.adds_text and not threats.free_edits else ():
                long = [n for n in indices if not verdicts[n].certified and body_of(texts[n]).count(" ") >= size]
                passages = {n: _strongest_passage(wrapper, texts[n], labels[n], size) for n in long}
                verdicts |= _bound(model, words, passages, labels)
            verdicts |= _bound(model, words, {n: texts[n] for n in indices if not verdicts[n].certified}, labels)
            if model.has_tight_bounds and max_readings is None:
                return verdicts
    if threats.free_edits or threats.adds_text:
        return verdicts
    perturbations = Perturbations(threats, wrapper.normalizer)
    left = {n: (texts[n], labels[n]) for n in indices if not verdicts[n].certified}
    found = enumerate_readings(wrapper, perturbations, left.values(), max_readings or DEFAULT_READINGS)
    for n, verdict in zip(left, found, strict=True):
        verdicts[n] = verdict._replace(weak_spots=verdicts[n].weak_spots or verdict.weak_spots)
    return verdicts


def _bound(model: Model, words: WordPerturbations, texts: dict[int, Text], labels: list[int]) -> dict[int, Verdict]:
    """Return the verdict of the model's bounds on each text whose attacked versions can be listed."""
    sets = {n: found for n, text in texts.items() if (found := words.perturbation_set(text))}
    bounds = model.certify(list(sets.values()), [labels[n] for n in sets], words.budget)
    return {
        n: Verdict(certified, radius and max(radius, 0), [sets[n].written[position] for position in weak_spots])
        for n, (certified, radius, weak_spots) in zip(sets, bounds, strict=True)
    }


def _strongest_passage(wrapper: ModelWrapper, text: Text, label: int, size: int) -> Text:
    """Return the `size` words in a row that speak most for the label.

    If they are proved against added text, then so is the whole, since all the rest is such text. That is far quicker
    than to list the edits of every word, and passes by a word that has too many to list.
    """
    words = body_of(text).split(" ")
    passages = [with_body(text, " ".join(words[n : n + size])) for n in range(0, len(words), size // 4)]
    return passages[wrapper.answer(passages).margins(label).argmax()]


def _word_perturbations(classifier: "Classifier", normalizer: Any, threats: Threats) -> WordPerturbations:
    """Return the same object as in the last call with these threats, since it remembers the words that it has met."""
    model = classifier.model
    key = normalizer, model, [(type(threat), threat.identity()) for threat in threats]
    known = _remembered.get(classifier)
    if known is None or known[0] != key or known[1].characters_read > _FORGET_AFTER:
        known = key, WordPerturbations(threats, normalizer, model.preprocessor, model.word_key)
        _remembered[classifier] = known
    return known[1]
