"""Measures how much an evaluation's synonym sets say: what they can touch, and whether the model has seen them."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from robustemb import synonyms as synonym_sets
from robustemb._utils.downloads import DownloadError
from robustemb._utils.progress import log
from robustemb.attacks.scorers import Target
from robustemb.errors import RobustembError
from robustemb.evaluation.results import SynonymCoverage
from robustemb.inference import Classifier
from robustemb.synonyms import SynonymSet
from robustemb.synonyms.table import union
from robustemb.threats import Synonyms

_MAX_HELD_OUT_OVERLAP = 0.5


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


def coverage(target: Target, words: list[str], threat: Synonyms, known: Sequence[SynonymSet] | None) -> SynonymCoverage:
    """Measure how many of the words an attack can swap, and how often it would put in one that the model ignores."""
    options = list(map(cache(threat.replacements), words))
    return SynonymCoverage(
        synonyms=[each.identity() for each in threat.config.sets],
        swappable=sum(map(bool, options)) / max(1, len(words)),
        unknown_replacements=target.unknown_share([word for each in options for word in each]),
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
