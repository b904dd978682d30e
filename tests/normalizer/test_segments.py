"""Segments against brute force: every attacked string is normalized whole, and must be among their readings."""

import random
import re
from itertools import accumulate, pairwise, product

import pytest
from rapidfuzz.distance import OSA

from robustemb.normalizer import Segmenter, TextNormalizer
from robustemb.text import splice

WORD = re.compile(r"[^\W_]+")
COMPOUND = re.compile(r"[^\W_]+(?:[-'][^\W_]+)*")
WORDS = (
    "f r e ee fr fre c a sh ca l aim pr ize w in ner the big Big free freee fr33 c@sh freecash it's of or kill".split()
)
GAPS = [" "] * 8 + [
    "-",
    ".",
    ", ",
    "(",
    ")",
    ") ",
    " (",
    "!",
    "_",
    "🔥",
    "\n",
    "/",
    "<br />",
    " - ",
    "  ",
    "$",
    "=",
    "'",
]
GROUPS = {"big": "large", "cash": "money", "fr": "father", "tie": "bind"}


def random_text(rng, words):
    return rng.choice(["", "", "(", " ", "- "]) + "".join(rng.choice(WORDS) + rng.choice(GAPS) for _ in range(words))


def swaps(text):
    """Each word has two replacements of its own, whatever the text."""
    words = [word for word in WORDS if WORD.fullmatch(word)]
    return {found.span(): random.Random(found[0]).sample(words, 2) for found in WORD.finditer(text) if found[0] != "br"}


def typos(text):
    found = {}
    for match in COMPOUND.finditer(text):
        word, inner = match[0], [n for n in range(1, len(match[0]) - 1) if match[0][n : n + 2].isalnum()]
        if len(word) > 1 and word != "br":
            found[match.span()] = [word[:n] + letter + word[n + 1 :] for n in inner for letter in ("", *"eair")]
            found[match.span()] += [word[:n] + letter + word[n:] for n in range(1, len(word)) for letter in "eair"]
    return found


def compound_swaps(text):
    return {span: words[:1] for span, words in swaps(text).items() if span in typos(text)}


def swapped_typos(text):
    found = typos(text)
    for span, (word,) in compound_swaps(text).items():
        found[span] += typos(word).get((0, len(word)), [])
    return found


def attacked(text, options):
    choices = [[None, *((*span, word) for word in words)] for span, words in options.items()]
    for chosen in product(*choices):
        yield splice(text, [edit for edit in chosen if edit])


def joined(segments):
    return {"".join(parts) for parts in product(*(segment.readings for segment in segments))}


@pytest.fixture(scope="module", params=[{}, {"boundaries": False}, {"disguises": False}], ids=str)
def normalizer(request):
    return TextNormalizer.learn(groups=GROUPS, **request.param)


def test_readings_are_exactly_what_the_swapped_texts_become(normalizer):
    rng, segmenter, linked = random.Random(0), Segmenter(normalizer, swaps), 0
    for _ in range(150):
        text = random_text(rng, 4)
        segments = segmenter.segments(text)
        assert all(segment.complete for segment in segments)
        assert "".join(segment.text for segment in segments) == text
        assert "".join(next(iter(segment.readings)) for segment in segments) == normalizer.normalize(text)
        assert joined(segments) == set(map(normalizer.normalize, attacked(text, swaps(text)))), text
        chosen = [rng.choice(list(segment.readings.items())) for segment in segments]
        assert normalizer.normalize("".join(variant.text for _, variant in chosen)) == "".join(r for r, _ in chosen)
        linked += any(len(segment.text.split()) > 1 for segment in segments)
    assert linked > 5 or not normalizer.finder.boundaries


def test_every_typo_is_a_reading_or_one_inner_edit_from_its_words():
    normalizer = TextNormalizer.learn(groups=GROUPS, typos=False)
    assert normalizer.lexicon.is_eager
    rng, segmenter = random.Random(1), Segmenter(normalizer, compound_swaps, swapped_typos)

    def covers(reading, actual):
        pairs = zip(COMPOUND.findall(reading), COMPOUND.findall(actual), strict=True)
        return COMPOUND.sub("x", reading) == COMPOUND.sub("x", actual) and all(
            a[0] == b[0] and a[-1] == b[-1] and OSA.distance(a, b) <= 1 for a, b in pairs
        )

    for _ in range(50):
        text = random_text(rng, 3)
        segments, options = segmenter.segments(text), swapped_typos(text)
        if all(segment.complete for segment in segments):
            readings = joined(segments)
            for _ in range(60):
                edits = [(*span, rng.choice(words)) for span, words in options.items() if rng.random() < 0.7]
                actual = normalizer.normalize(splice(text, edits))
                assert actual in readings or any(covers(reading, actual) for reading in readings), (text, edits)


def test_added_text_changes_only_the_edge_segments():
    normalizer = TextNormalizer.learn()
    rng, segmenter, changed = random.Random(2), Segmenter(normalizer, lambda chunk: {}, padded=True), 0
    for _ in range(300):
        text = random_text(rng, 5).strip()
        segments = segmenter.segments(text)
        bounds = pairwise(accumulate((len(segment.text) for segment in segments), initial=0))
        inner = [(*span, each.readings) for span, each in zip(bounds, segments, strict=True) if not each.at_edge]
        for before, after in zip(rng.sample(WORDS, 12), rng.sample(WORDS, 12), strict=True):
            shift = len(before) + 1
            edits = [(a - shift, b - shift, new) for a, b, new in normalizer.changes(f"{before} {text} {after}")]
            changed += any(start < 0 < end for start, end, _ in edits)
            for start, end, readings in inner:
                within = [(a - start, b - start, new) for a, b, new in edits if a < end and b > start]
                assert [splice(text[start:end], within)] == list(readings), (before, text, after)
    assert changed > 5


def test_ordinary_words_are_segments_of_their_own():
    text = "Please send me a new card, as it is lost"
    segments = Segmenter(TextNormalizer.learn(), lambda chunk: {}, padded=True).segments(text)
    assert [each.text.strip() for each in segments] == text.split()
    assert not any(each.at_edge for each in segments)


def test_too_many_variants_are_reported():
    segments = Segmenter(TextNormalizer.learn(), swaps, padded=True).segments(".".join(["big"] * 2000))
    assert [(each.complete, each.at_edge) for each in segments] == [(False, False)]
