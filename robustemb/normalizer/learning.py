"""Adapting a lexicon to the user's own texts."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set

from robustemb.normalizer.lexicon import Lexicon
from robustemb.normalizer.spelling import Speller, new_word_cost
from robustemb.normalizer.symbols import search
from robustemb.normalizer.units import read_unit
from robustemb.text import Text, body_of, learnable_words, tokenize

_SAMPLE = 500_000  # characters from which the margin and the telling words are estimated
_PRIOR_WORDS = 50_000  # general English weighs as much as so many of the user's words, and at least half
_FALSE_ALARMS = 0.0015  # the share of the user's words that corrections may change
_EAGER_MARGIN, _VERY_SENSITIVE = -8.0, 8.5
_TELLING_WORDS, _TELLING_Z = 200, 4.0
_DISGUISE_RATIO, _SHORT_WORD_COUNT = 20, 20


def sensitive_cost(cost: float) -> float:
    """Return the cost of a word that people have a reason to disguise. Its frequency matters far less."""
    return round(min(cost, 4.5 + cost / 4), 1)


def adapt(
    lexicon: Lexicon, texts: Sequence[Text], labels: Sequence[object] | None, known: Set[str], *, eager: bool
) -> Lexicon:
    """Return a lexicon that also knows the `known` words and those that occur in several of the texts.

    With labels, the words that tell the classes apart count as sensitive, since those are the ones that get disguised.
    """
    counts = Counter({word: count for word, count in learnable_words(texts).items() if word[0].isalnum()})
    if not texts and not known:
        return lexicon
    speller, total = Speller(lexicon), counts.total()
    for word in [word for word in counts if word not in lexicon]:
        if counts[read_unit(word, speller)] >= _DISGUISE_RATIO * counts[word]:
            del counts[word]  # a disguise that came several times is still one

    # The two distributions are mixed by the larger probability, so that no English word gets dearer.
    costs = dict(lexicon.costs)
    for word, count in counts.items():
        if word.isalpha() and (len(word) > 3 or word in costs or eager or count >= _SHORT_WORD_COUNT):
            cost = round(math.log((2 * total + _PRIOR_WORDS) / count), 1)
            costs[word] = min(cost, costs.get(word, cost))
    step = 1 + sum(len(body_of(text)) for text in texts) // _SAMPLE
    sample = [tokenize(body_of(text)) for text in texts[::step]]
    telling = _telling_words(sample, labels[::step], costs.keys() & counts.keys()) if labels is not None else []
    sensitive = lexicon.sensitive | {
        word: sensitive_cost(costs[word]) for word in telling if word not in lexicon.sensitive
    }
    rare = lexicon.rare
    if labels is not None:  # a classifier has no use for a name that it never saw, such as Ratt
        rare = rare.difference(*(_slips(word) for word, cost in sensitive.items() if cost < _VERY_SENSITIVE))
    rare |= {word for word in counts.keys() | known if word.split() == [word] and word not in costs}
    adapted = lexicon.extended(costs=costs, sensitive=sensitive, rare=rare, has_labels=labels is not None)
    margin = _EAGER_MARGIN if eager else _margin(adapted, sample)
    return adapted.extended(margin=margin) if margin else adapted


def _slips(word: str) -> Iterator[str]:
    """Yield the word with each letter doubled, and with each inner vowel or doubled letter lost."""
    for place, letter in enumerate(word):
        yield word[:place] + letter + word[place:]
        if place and len(word) > 3 and letter in "aeiou" + word[place - 1]:
            yield word[:place] + word[place + 1 :]


def _telling_words(sample: list[list[str]], labels: Sequence[object], words: Set[str]) -> list[str]:
    """Return the words whose counts in some class are the most standard deviations above chance."""
    by_label: dict[object, Counter[str]] = defaultdict(Counter)
    for tokens, label in zip(sample, labels, strict=True):
        by_label[label].update(word for word in words & set(tokens) if len(word) > 2)
    overall = sum(by_label.values(), Counter())
    scores: dict[str, float] = {}
    for counts in by_label.values():
        share = counts.total() / max(1, overall.total())
        for word, count in counts.items():
            expected = share * overall[word]
            scores[word] = max(scores.get(word, 0), (count - expected) / math.sqrt(expected + 1))
    ranked = sorted(scores, key=lambda word: (-scores[word], word))
    return [word for word in ranked[:_TELLING_WORDS] if scores[word] > _TELLING_Z]


def _margin(lexicon: Lexicon, sample: list[list[str]]) -> float:
    """Words too rare to be learnt stand in for the new words of later texts. Few of them may be corrected."""
    words = [token for tokens in sample for token in tokens if token.isalpha()]
    unknown = [word for word in words if word.isascii() and word not in lexicon]
    allowed = int(_FALSE_ALARMS * len(words)) + 10  # a few texts say little
    if len(unknown) <= allowed:
        return 0.0
    speller = Speller(lexicon)
    gains = sorted(search(word, new_word_cost(word), speller)[0] for word in unknown)
    return round(gains[-1 - allowed], 1)
