"""How much the synonym sets of an evaluation say: what they can touch, and whether the model has seen them."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from robustemb import synonyms as synonym_sets
from robustemb._utils.downloads import DownloadError
from robustemb._utils.progress import log
from robustemb.errors import RobustembError
from robustemb.evaluation.evaluator import Evaluator
from robustemb.evaluation.results import SetCoverage
from robustemb.inference import Classifier
from robustemb.models.vocabulary import PAD_ID
from robustemb.synonyms import SynonymSet
from robustemb.synonyms.table import Replacements
from robustemb.threats import Synonyms

_MOST_OVERLAP = 0.5


def trained_on(classifier: Classifier) -> list[SynonymSet]:
    """The model's sets, and those of its vectors as far as they can be found again."""
    found = list(classifier.synonyms)
    for identity in classifier.record["vectors"]["record"].get("synonyms", []):
        if identity.get("sha256") not in (each.sha256 for each in found):
            with suppress(RobustembError):
                found.append(synonym_sets.find_again(identity))
    return found


def overlap(table: Replacements, known: Sequence[SynonymSet]) -> float:
    """The share of a table's pairs that these sets hold too, either way round."""
    pairs = [(word, other) for word, others in table.items() for other in others]
    shared = sum(any(b in each.table.get(a, ()) or a in each.table.get(b, ()) for each in known) for a, b in pairs)
    return shared / max(1, len(pairs))


def held_out(known: Sequence[SynonymSet]) -> SynonymSet | None:
    """The widest named set of which most pairs are in none of these, whatever they are called."""
    for name in synonym_sets.WIDEST_FIRST:
        try:
            if overlap((found := synonym_sets.load_synonyms(name)).table, known) < _MOST_OVERLAP:
                return found
        except DownloadError as error:
            log.info("%s", error)
    log.info("No named synonym set is left that the model was not trained on. Try one of your own.")
    return None


def coverage(examination: Evaluator, threat: Synonyms, known: Sequence[SynonymSet] | None) -> SetCoverage:
    """How much of the sample an attack can touch, and how often it would put in a word that has no vector."""
    wrapper = examination.wrapper
    words = [word.lower for row in examination.sample for word in wrapper.attacked_text(examination.texts[row]).words]
    options = list(map(cache(threat.replacements), words))
    rows = [wrapper.row(word) for each in options for word in each] if wrapper.row else []
    return SetCoverage(
        synonyms=[each.identity() for each in threat.config.sets],
        swappable=sum(map(bool, options)) / max(1, len(words)),
        unknown_replacements=rows.count(PAD_ID) / len(rows) if rows else None,
        left_out=threat.left_out,
        overlap=None if known is None else overlap(threat.table, known),
    )
