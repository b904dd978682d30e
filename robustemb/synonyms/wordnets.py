"""Wordnets that the `wn` library has installed, such as those of the Open Multilingual Wordnet."""

from robustemb._utils.progress import stage
from robustemb.errors import RobustembError, listing, require
from robustemb.synonyms.table import SynonymSet
from robustemb.synonyms.thesaurus import swaps

PREFIX = "wn:"


def read(name: str) -> SynonymSet:
    """From a name such as `wn:omw-fr`. The set's own name has the version too, so that it can be found again."""
    wn, wanted = require("wn", "wordnets"), name.removeprefix(PREFIX)
    found = wn.lexicons(lexicon=wanted)
    if len(found) != 1:
        installed = listing((PREFIX + each.specifier() for each in wn.lexicons()), 20) or "none"
        raise RobustembError(
            f"{name} must name one installed wordnet, and names {len(found)}. Installed: {installed}. "
            "Get one with, for French: python -m wn download omw-fr:1.4"
        )
    specifier, language = found[0].specifier(), found[0].language.partition("-")[0]
    with stage(f"Filtering and inflecting {specifier}"):
        senses = (synset.lemmas() for synset in wn.Wordnet(specifier, expand="").synsets())
        return SynonymSet.of(PREFIX + specifier, swaps(senses, language))
