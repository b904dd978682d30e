"""Proves that no attack changes an answer: by a model's bounds where it has them, and else by trying every reading."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

from robustemb import synonyms as synonym_sets
from robustemb._utils.versions import Json
from robustemb.errors import RobustembError
from robustemb.inference.enumeration import Verdict, enumerate_readings
from robustemb.inference.prediction import predict_texts
from robustemb.inference.wrappers import ModelWrapper
from robustemb.models.base import Model
from robustemb.text import Text, body_of, is_word, with_body
from robustemb.threats import Threat, ThreatConfig, Threats
from robustemb.threats.base import ThreatNames, threat_names, use_sets
from robustemb.threats.perturbations import Perturbations, WordPerturbations

DEFAULT_READINGS = 1000

Status = Literal["proved", "broken", "undecided"]

_MAX_WEAK_SPOTS = 5
_BATCH_SIZE = 1024
_PASSAGE_WORDS = 1, 4, 8, 16, 32, 64  # Passages of these lengths are tried in turn.
# A word in a stranger's text can be of any length, so the cache of words is dropped after this many characters.
_MAX_CACHED_CHARACTERS = 50_000_000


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


def choose_threats(
    wrapper: ModelWrapper,
    threats: ThreatNames,
    synonyms: synonym_sets.SynonymSources | None,
    max_edits: int | None,
    **config: Any,
) -> Threats:
    """Return the threats that the user asks for. What is left unsaid is as the model was trained."""
    names = threat_names(threats)
    sets: Any = synonym_sets.load_all(synonyms)
    if not names:
        names = threat_names([*wrapper.threats, "synonyms"] if sets else wrapper.threats)
    if use_sets(names):
        sets = sets or wrapper.synonyms or synonym_sets.default_sets()[0]
    if max_edits is None:
        max_edits = wrapper.max_edits
    return Threats.of(names, ThreatConfig(sets, max_edits=max_edits, **config))


def provable_threats(wrapper: ModelWrapper, threats: Threats) -> Threats:
    """Return those of the threats that a certificate for this model can cover."""
    return Threats(threat for threat in threats if _can_prove(wrapper, threat))


def _can_prove(wrapper: ModelWrapper, threat: Threat) -> bool:
    model, normalizer = wrapper.model, wrapper.normalizer
    if threat.lists_replacements and not (threat.free_edits or threat.adds_text):
        return model is None or model.preprocessor.corrects or not threat.needs_speller
    if threat.free_edits and normalizer and normalizer.disguises and normalizer.boundaries:
        return False  # The normalizer could split one new word into any number.
    return model is not None and threat.provable and model.preprocessor.reads_whole_text and model.bounds(threat)


def certify_texts(
    wrapper: ModelWrapper,
    texts: list[Text],
    threats: Threats,
    max_readings: int | None = None,
    require_all: bool = True,
) -> list[Certificate]:
    """Return each text's certificate. With `require_all`, none is certified if some threat cannot be covered."""
    covered = provable_threats(wrapper, threats)
    if not covered:
        raise RobustembError(
            f"This model has no certificate against {' or '.join(threats.names)}. Train it with `threats=`; "
            "lookalikes and masked-lm can only be attacked."
        )
    if max_readings is not None and not (isinstance(max_readings, Integral) and max_readings > 0):
        raise RobustembError(f"`max_readings=` must be a whole number of at least 1, not {max_readings!r}.")
    covers = tuple(covered.names)
    not_covered = tuple(name for name in threats.names if name not in covers)
    certificates = []
    for start in range(0, len(texts), _BATCH_SIZE):
        batch = texts[start : start + _BATCH_SIZE]
        predictions = predict_texts(wrapper, batch)
        labels = [wrapper.labels.index(prediction.label) for prediction in predictions]
        verdicts = _verdicts(wrapper, batch, labels, covered, max_readings)
        for prediction, verdict in zip(predictions, verdicts, strict=True):
            certified, radius, words, counterexample, proved_swaps = verdict
            if prediction.truncated:
                certified, radius, proved_swaps = False, radius and 0, None
            if require_all and not_covered:
                certified = False
            status: Status = "undecided" if counterexample is None else "broken"
            certificate = Certificate(
                **prediction.as_dict(),
                certified=certified,
                radius=radius,
                covers=covers,
                not_covered=not_covered,
                weak_spots=tuple(dict.fromkeys(filter(is_word, words)))[:_MAX_WEAK_SPOTS],
                status="proved" if certified else status,
                counterexample=counterexample,
                proved_swaps=proved_swaps,
            )
            certificates.append(certificate)
    return certificates


def _verdicts(
    wrapper: ModelWrapper, texts: list[Text], labels: list[int], threats: Threats, max_readings: int | None
) -> list[Verdict]:
    """Ask the model's bounds, and then try the readings of the texts that they leave open."""
    verdicts = [Verdict(radius=0 if threats.free_edits else None)] * len(texts)
    unproved = dict(enumerate(texts))

    def bound(model: Model, stand_ins: dict[int, Text]) -> None:
        """Record the bounds of these texts or passages. One whose attacked versions cannot be listed is skipped."""
        sets = {row: versions for row, text in stand_ins.items() if (versions := words.perturbation_set(text))}
        bounds = model.certify(list(sets.values()), [labels[row] for row in sets], words.budget)
        for row, (certified, radius, positions) in zip(sets, bounds, strict=True):
            weak_spots = [sets[row].written[position] for position in positions]
            verdicts[row] = Verdict(certified, radius and max(radius, 0), weak_spots)
            if certified:
                del unproved[row]

    if model := wrapper.model:
        words = _word_perturbations(wrapper, model, threats)
        for row, text in enumerate(texts):
            # Added spam rightly makes any other text spam, so only the target class is certified against added text.
            is_exempt = threats.adds_text and wrapper.target_class not in (None, wrapper.labels[labels[row]])
            if is_exempt or (model.preprocessor.joins_letters and words.may_change_joined_letters(text)):
                del unproved[row]
        if all(map(model.bounds, threats)):
            if threats.adds_text and not threats.free_edits:
                for size in _PASSAGE_WORDS:
                    long = [row for row, text in unproved.items() if body_of(text).count(" ") >= size]
                    bound(model, {row: _strongest_passage(wrapper, texts[row], labels[row], size) for row in long})
            bound(model, unproved)
            if model.has_tight_bounds and max_readings is None:
                return verdicts
    if threats.free_edits or threats.adds_text:
        return verdicts
    labeled = [(text, labels[row]) for row, text in unproved.items()]
    perturbations = Perturbations(threats, wrapper.normalizer)
    enumerated = enumerate_readings(wrapper, perturbations, labeled, max_readings or DEFAULT_READINGS)
    for row, verdict in zip(unproved, enumerated, strict=True):
        verdicts[row] = verdict._replace(weak_spots=verdicts[row].weak_spots or verdict.weak_spots)
    return verdicts


def _strongest_passage(wrapper: ModelWrapper, text: Text, label: int, size: int) -> Text:
    """Return the `size` words in a row that speak most for the label.

    If they are proved against added text, then so is the whole, since all the rest is such text. That is far quicker
    than listing the edits of every word, and avoids a word that has too many to list.
    """
    words = body_of(text).split(" ")
    starts = range(0, len(words), max(1, size // 4))
    passages = [with_body(text, " ".join(words[start : start + size])) for start in starts]
    return passages[wrapper.answer(passages).margins(label).argmax()]


def _word_perturbations(wrapper: ModelWrapper, model: Model, threats: Threats) -> WordPerturbations:
    """Return the same object as in the last call with these threats, since it caches the words that it has met."""
    key = wrapper.normalizer, model, [(type(threat), threat.identity()) for threat in threats]
    if wrapper.last_perturbations:
        words, last_key = wrapper.last_perturbations
        if last_key == key and words.characters_read <= _MAX_CACHED_CHARACTERS:
            return words
    words = WordPerturbations(threats, wrapper.normalizer, model.preprocessor, model.word_key)
    wrapper.last_perturbations = words, key
    return words
