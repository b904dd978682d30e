"""Build the normalizer's English lexicon: python -m scripts.build_lexicon GLOVE

GLOVE is a text file of vectors with the commonest words first. The dictionary is that of symspellpy.
"""

import json
import lzma
import math
import re
import sys
import unicodedata
from dataclasses import replace
from importlib import resources
from pathlib import Path

import numpy as np
import simplemma
from confusable_homoglyphs.confusables import confusables_data

from robustemb.normalizer.core import sensitive_cost
from robustemb.normalizer.lexicon import Lexicon
from robustemb.normalizer.spelling import Speller
from robustemb.normalizer.symbols import search
from robustemb.synonyms import load_synonyms
from robustemb.synonyms.table import words_of

OUTPUT = Path(__file__).parents[1] / "robustemb" / "normalizer" / "data" / "english.json.xz"

# Ranks by frequency
SURE, TARGETS, FOREIGN, SENSITIVE, LISTED = 20_000, 32_000, 50_000, 110_000, 190_000
NEAR = 0.3  # the least cosine between a sensitive word and a seed
RELATED = 0.4  # the least cosine between a misspelling and its word
DICTIONARY_BONUS, MISSPELLING, CHEAP_EDIT = 5.0, 2.0, 6.1  # in nats

# The seeds are model-written. Their neighbours among the vectors make up the rest of the sensitive words.
PROFANITY = """
fuck fucking fucked fucker fuckers fucks motherfucker motherfuckers motherfucking shit shits shitty bullshit shithead
dipshit bitch bitches bitching ass asses asshole assholes arse arsehole jackass dumbass cunt cunts dick dicks dickhead
cock cocks cocksucker pussy whore whores slut sluts bastard damn damned goddamn piss pissed twat wank wanker bollocks
prick douche douchebag tits boobs penis vagina anus anal cum jizz dildo blowjob porn sex crap skank
""".split()
ABUSE = """
idiot idiotic moron stupid stupidity dumb fool foolish loser liar ugly fat pathetic disgusting trash garbage rubbish
scum filthy dirty nasty creep crazy insane sick ignorant incompetent useless worthless ridiculous hypocrite coward
clown jerk freak pig rat troll suck sucks screw shut hell evil vile racist sexist bigot nazi fascist terrorist pervert
pedophile criminal thief corrupt traitor kill killing murder die dead death shoot hang burn bomb gun rape suicide hate
gay lesbian homosexual jew muslim black white retarded naked nude sexual orgasm masturbate drugs cocaine heroin weed
imbecile lunatic psycho parasite lazy silly horrible terrible disgrace shame nonsense butt
""".split()
SPAM = """
free cash prize prizes win winner won claim money bonus offer cheap discount credit loan casino lottery bitcoin crypto
viagra pills urgent password account verify click subscribe guaranteed reward sale payment bank
""".split()

KEPT = (
    "ain't y'all gov't ma'am o'clock isn wasn hasn weren hadn shouldn wouldn couldn mustn didn doesn aren l10n".split()
)

# Symbols and letters of other scripts that people use, and that Unicode's confusables do not list
LOOKS = {
    "0": "o", "1": "ily", "3": "e", "4": "a", "5": "s", "6": "gb", "7": "t", "8": "b", "9": "g",
    "@": "ao", "$": "s", "€": "ec", "£": "le", "¢": "c", "¥": "y", "§": "s", "+": "t", "|": "li", "!": "il", "¡": "i",
    "°": "o", "©": "c", "®": "r", "#": "h", "(": "c", "\u00d7": "x", "ß": "b", "µ": "u", "þ": "p", "ð": "do",
    "в": "b", "и": "nu", "к": "k", "м": "m", "н": "h", "п": "n", "т": "t", "ц": "u", "ш": "w", "я": "r", "д": "a",
    "є": "e", "з": "e", "ε": "e", "η": "n", "κ": "k", "μ": "u", "τ": "t", "χ": "x", "ω": "w", "β": "b", "π": "n",
}  # fmt: skip
LATIN_NAME = re.compile(
    r"(?:LATIN|MODIFIER) (?:SMALL |CAPITAL )?LETTER (?:SMALL |CAPITAL |SCRIPT |DOTLESS |OPEN )*([A-Z])(?: WITH .*)?$"
)
WORD = re.compile(r"(?=.*[a-z])[a-z0-9\xdf-\xf6\xf8-\u017f]+(?:'[a-z]+)?")


def letter_of(char: str) -> str:
    named = LATIN_NAME.search(unicodedata.name(char, "")) if len(char) == 1 else None
    return named[1].lower() if named else ""


def looks() -> dict[str, str]:
    """By Unicode's names for Latin letters, its decompositions and its confusables (UTS 39)."""
    table = dict(LOOKS)
    for char in map(chr, range(0x80, 0x1FC00)):
        if not re.match("L|Nd|Nl|So", unicodedata.category(char)):
            continue
        found = table.get(char, "")
        for each in char, char.lower(), char.upper():
            base = "".join(part for part in unicodedata.normalize("NFKD", each) if not unicodedata.combining(part))
            twins = [
                twin["c"].strip("\u200e")
                for key in (each, base)
                for twin in confusables_data.get(f"\u200e{key}\u200e", confusables_data.get(key, ()))
            ]
            if base.isascii() or letter_of(each):
                twins = []
            found += "".join(map(letter_of, [each, base, *twins])) + LOOKS.get(base, "") * (each != base or not found)
        if found:
            table[char] = "".join(dict.fromkeys(found.replace("l", "li") if not letter_of(char) else found))[:3]
    return table


def cost_of(rank: int) -> float:
    """Zipf's law, which falls twice as fast among rare words."""
    return round(2.5 + math.log(rank + 1) + math.log(1 + rank / 8000), 1)


def read_words(glove: Path) -> tuple[list[str], np.ndarray]:
    """Return the lower-case words in order, and unit vectors of the first of them."""
    words: dict[str, None] = {}
    rows: list[np.ndarray] = []
    with glove.open(encoding="utf-8") as file:
        for line in file:
            word, _, numbers = line.partition(" ")
            if (word := word.lower()) not in words and WORD.fullmatch(word):
                words[word] = None
                if len(rows) < SENSITIVE:
                    rows.append(np.array(numbers.split(), np.float32))
            if len(words) == LISTED:
                break
    vectors = np.stack(rows)
    return list(words), vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)


def build(words: list[str], vectors: np.ndarray) -> Lexicon:
    preview = (resources.files("symspellpy") / "frequency_dictionary_en_82_765.txt").read_text(encoding="utf-8-sig")
    dictionary = {line.split()[0] for line in preview.splitlines()}
    ranks = {word: rank for rank, word in enumerate(words)}
    dictionary |= {word for word in words_of(load_synonyms("wordnet-all").table) if len(word) > 4 and word in ranks}
    dictionary |= {word for word in words[:TARGETS] if len(word) > 4 and simplemma.is_known(word, lang="en")}
    plain = [word for word in words[:SENSITIVE] if word.isascii() and word.isalpha()]
    costs = {
        word: cost_of(ranks[word])
        for word in plain
        if (word in dictionary and ranks[word] < TARGETS and len(word) > 3)
        or ranks[word] < (12_000 if word in dictionary else 4_000)
    }

    seeds = [word for word in PROFANITY + ABUSE + SPAM if word in ranks]
    similar = np.sort(vectors @ vectors[[ranks[word] for word in PROFANITY + ABUSE if word in ranks]].T, axis=1)
    ordinary = np.sort(vectors @ vectors[[n for n in range(600) if words[n] not in seeds]].T, axis=1)
    nearness = similar[:, -3:].mean(axis=1) - ordinary[:, -10:].mean(axis=1) / 2
    near = [word for word in plain if nearness[ranks[word]] > NEAR and len(word) > 2 and ranks[word] > 1000]
    chosen = seeds + [word for word in near if word in dictionary and ranks[word] < 2 * TARGETS]
    costs |= {word: cost_of(ranks[word]) for word in chosen}
    sensitive = {word: sensitive_cost(costs[word]) + 2 * (word not in seeds) for word in chosen}
    sensitive |= {word: round(sensitive[word] - 0.7, 1) for word in PROFANITY if word in ranks}
    lexicon = Lexicon(costs, sensitive, frozenset(), looks())

    # A listed word stays if it is likelier as itself than as a disguise of another.
    speller, rare = Speller(lexicon), (dictionary - ranks.keys()) | set(KEPT)
    for word, rank in ranks.items():
        cost = cost_of(rank) + (-DICTIONARY_BONUS if word in dictionary else MISSPELLING * (len(word) > 5))
        if word in costs or rank < SURE or not word.isascii():
            rare.add(word)
            continue
        saving, other = search(word, cost, speller, exact=not word.isalpha())
        if " " in other:
            parts = other.split()
            if word in dictionary or set(parts).isdisjoint(PROFANITY) or min(map(ranks.__getitem__, parts)) > 100:
                rare.add(word)
            continue
        if other not in costs or not word.isalpha():
            if other not in costs or not (other in seeds or ranks[other] < 1000):
                rare.add(word)
            continue
        is_close = cost - saving - lexicon.targets[other] < CHEAP_EDIT
        is_related = rank < len(vectors) and vectors[rank] @ vectors[ranks[other]] > RELATED
        is_long = len(word) > 4 and rank >= len(vectors)
        is_disguise = (is_close and other in seeds) or is_long or (is_related and word not in dictionary)
        is_disguise = is_disguise or (is_close and saving > 2 and len(word) > 3 and word not in dictionary)
        languages = ("de",) if is_close and other in seeds and rank > FOREIGN else ("de", "es", "fr")
        if not is_disguise or ((len(word) > 3 or rank < FOREIGN) and simplemma.is_known(word, lang=languages)):
            rare.add(word)
    slang = [word for word in rare.intersection(near) - costs.keys() if len(word) > 4]
    slang = sorted(word for word in slang if nearness[ranks[word]] > NEAR + 0.1)
    costs = costs | {word: cost_of(ranks[word]) for word in slang}
    sensitive = sensitive | {word: sensitive_cost(costs[word]) + 2 for word in slang}
    rounded = {word: round(min(cost, costs[word]), 1) for word, cost in sensitive.items()}
    return replace(lexicon, costs=costs, sensitive=rounded, rare=frozenset(rare - costs.keys()))


def write(lexicon: Lexicon) -> None:
    OUTPUT.write_bytes(lzma.compress(json.dumps(lexicon.to_dict(), separators=(",", ":")).encode()))


if __name__ == "__main__":
    write(build(*read_words(Path(sys.argv[1]))))
