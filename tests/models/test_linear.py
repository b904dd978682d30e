"""The additive model against its definition in plain Python, and its bounds against brute force."""

import json
import math
import random
import subprocess
import sys
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest

from robustemb.inference.pruning import keep_rows
from robustemb.models.base import ModelState, margins
from robustemb.models.linear import AdditiveModel
from robustemb.text import NO_TRUNCATION, Preprocessor
from robustemb.threats.perturbations import EditBudget, PerturbationSet

READOUTS = ["mean", "votes", "span", "distinct"]
IDS = {"a": 1, "b": 2, "bee": 2, "c": 3, "d": 4, "e": 5}
WORDS = [*IDS, "zoo", "oo"]
PAIRS = [(1, 1), (1, 2), (2, 3), (3, 1), (4, 2), (4, 5), (5, 3)]
NGRAMS = [" z", "oo", "oo "]
TARGET, SCALE = 1, 1.5


def make(readout, seed=0, classes=3):
    rng, pairs = np.random.default_rng(seed), PAIRS * (readout == "mean")
    table = rng.uniform(-1, 1, (6 + len(pairs), classes)).astype(np.float32)
    table[0] = 0
    if readout == "distinct":
        table[:, TARGET] = abs(table[:, TARGET])
    weights = {
        "embedding.weight": table,
        "pairs": np.array([left << 32 | right for left, right in pairs], np.int64),
        "readout": np.array([READOUTS.index(readout)]),
        "target": np.arange(classes) == TARGET,
        "output.weight": np.array([[SCALE]]),
        "output.bias": rng.normal(size=classes) - 1.5 * (np.arange(classes) == TARGET) * (readout in READOUTS[2:]),
    }
    files = {}
    if readout == "mean":
        weights["ngrams.weight"] = rng.uniform(-1, 1, (len(NGRAMS), classes)).astype(np.float32)
        files["ngrams.json"] = json.dumps(NGRAMS).encode()
    return AdditiveModel("linear", ModelState(weights, IDS, files), Preprocessor(NO_TRUNCATION))


def by_definition(model, readout, words):
    stored = model.state().weights
    table, ids = stored["embedding.weight"].astype(float), [IDS.get(word, 0) for word in words]
    sums = table[ids].sum(axis=0)
    if readout == "mean":
        starts_with_z, has_oo, ends_in_oo = stored["ngrams.weight"]
        sums += words.count("zoo") * (starts_with_z + has_oo + ends_in_oo) / math.sqrt(4 + 3 + 2 + 1)
        sums += words.count("oo") * (has_oo + ends_in_oo) / math.sqrt(3 + 2 + 1)
        sums += sum(table[6 + PAIRS.index(pair)] for pair in pairwise(ids) if pair in PAIRS)
        sums /= math.sqrt(len(words) or 1)
    if readout == "span":
        ends = range(len(ids) + 1)
        sums[TARGET] = max(table[ids[start:end], TARGET].sum() for start in ends for end in ends)
    if readout == "distinct":
        sums[TARGET] = table[list(set(ids)), TARGET].sum()
    logits, others = SCALE * sums + stored["output.bias"], ~stored["target"]
    if readout in ("span", "distinct"):
        logits[others] -= logits[others].max()
    return logits


def random_texts(count, longest=8, seed=0):
    rng = random.Random(seed)
    return [rng.choices(WORDS, k=n % (longest + 1)) for n in range(count)]


def logits_of(model, texts):
    return model.predict([" ".join(filter(None, words)) for words in texts]).logits


def random_sets(count, seed, options=WORDS, longest=5):
    rng, found = random.Random(seed), []
    for words in random_texts(count, longest, seed):
        positions = [tuple(dict.fromkeys([word, *rng.sample(options, rng.choice([0, 0, 1, 2]))])) for word in words]
        found.append(PerturbationSet(rng.choices(WORDS, k=rng.choice([0, 0, 2])), positions, []))
    return found


def versions(text):
    return [list(words) for words in product(*text.positions)]


def worst_margin(model, text, bodies, label):
    return margins(logits_of(model, [[*text.premise, *body] for body in bodies]), label).min()


def certified(model, texts, budget):
    labels = logits_of(model, [[*text.premise, *versions(text)[0]] for text in texts]).argmax(axis=1).tolist()
    return zip(texts, labels, model.certify(texts, labels, budget), strict=True)


@pytest.mark.parametrize("readout", READOUTS)
def test_logits_are_those_of_the_definition(readout):
    model, texts = make(readout), random_texts(90)
    expected = [by_definition(model, readout, words) for words in texts]
    assert logits_of(model, texts) == pytest.approx(np.array(expected), abs=1e-5)


@pytest.mark.parametrize("readout", READOUTS)
def test_logits_are_the_same_to_the_last_bit_in_any_batch(readout):
    model, texts = make(readout), [*random_texts(20), WORDS * 9000, *random_texts(20, seed=1)]
    assert np.array_equal(logits_of(model, texts), np.vstack([logits_of(model, [words]) for words in texts]))
    assert model.predict([]).logits.shape == (0, 3)


def test_the_unknown_share_counts_tokens_that_have_no_row():
    assert make("mean").predict(["a zoo", "", ("oo", "a b c"), "a"]).unknown == [0.5, 0, 0.25, 0]


@pytest.mark.parametrize("readout", READOUTS)
def test_contributions_add_up_to_the_logits(readout):
    model = make(readout, classes=2)
    for words in random_texts(45):
        logits, empty = logits_of(model, [words, []])
        assert model.contributions(words).sum(axis=0) == pytest.approx(logits - empty, abs=1e-12)


@pytest.mark.parametrize("readout", READOUTS)
@pytest.mark.parametrize("length", [1, 6])
def test_the_scorer_gives_what_reading_the_text_again_would(readout, length):
    model, texts = make(readout), np.random.default_rng(0).integers(len(WORDS), size=(4, length))
    scorer, swaps = model.scorer(WORDS, 0), np.array(list(product(range(4), range(length), range(len(WORDS)))))
    swapped = texts[swaps[:, 0]]
    swapped[np.arange(len(swaps)), swaps[:, 1]] = swaps[:, 2]
    expected = logits_of(model, np.array(WORDS)[swapped].tolist())
    assert np.array_equal(scorer.texts(swapped), expected)
    assert np.array_equal(scorer.swaps(texts, *swaps.T), expected)


@pytest.mark.parametrize("readout", READOUTS)
@pytest.mark.parametrize(("seed", "classes"), [(0, 2), (1, 3), (2, 3)])
def test_the_bound_under_swaps_is_sound_and_exact(readout, seed, classes):
    model, outcomes = make(readout, seed, classes), set()
    for text, label, bound in certified(model, random_sets(120, seed), EditBudget()):
        holds = worst_margin(model, text, versions(text), label) > 1e-3
        outcomes.add(bound.certified)
        assert bound.certified <= holds
        if readout in ("mean", "votes") or (readout == "span" and (label == TARGET or classes == 2)):
            assert bound.certified == holds
        assert all(len(text.positions[position]) > 1 for position in bound.weak_spots)
    assert outcomes == {True, False}


@pytest.mark.parametrize("readout", READOUTS)
@pytest.mark.parametrize("seed", range(3))
def test_the_bound_is_sound_where_words_can_go(readout, seed):
    model = make(readout, seed)
    texts = random_sets(200, seed, options=[None, None, "a"])
    proved = [(text, label) for text, label, bound in certified(model, texts, EditBudget()) if bound.certified]
    assert any(None in words for text, _ in proved for words in text.positions)
    assert all(worst_margin(model, text, versions(text), label) > 0 for text, label in proved)


def one_edit_from(words):
    for start, end in [(n, n + size) for size in (0, 1) for n in range(len(words) + 1 - size)]:
        yield from ((*words[:start], *new, *words[end:]) for new in [(), *zip("abcdez")])


@pytest.mark.parametrize("readout", READOUTS[1:])
def test_no_edits_within_the_radius_change_the_answer(readout):
    radii = []
    for seed in range(8):
        model = make(readout, seed, classes=2 + seed % 2)
        texts = [PerturbationSet([], [(word,)] * 4 + [(word, other)], []) for word, other in pairwise("abcdea")]
        for text, label, bound in certified(model, texts + random_sets(8, seed), EditBudget(edits=1)):
            assert bound.certified == (bound.radius >= 1)
            reached = set(map(tuple, versions(text)))
            for _ in range(min(bound.radius, 2)):
                reached = {other for words in reached for other in one_edit_from(words)}
            assert bound.radius < 0 or worst_margin(model, text, reached, label) > 0
            radii.append(bound.radius)
    assert max(radii) >= (1 if readout != "distinct" else 0)


def test_the_radius_by_hand():
    """Five votes of 1 lead by 10, and an edit that turns one round takes 4 from that."""
    weights = {
        "embedding.weight": np.array([[0, 0], [-1, 1]], "f4"),
        "output.weight": np.eye(2),
        "output.bias": np.zeros(2),
    }
    model = AdditiveModel("votes", ModelState(weights, {"a": 1}, {}), Preprocessor(NO_TRUNCATION))
    texts = [PerturbationSet([], [("a",)] * 5, []), PerturbationSet(["a"] * 5, [], [])]
    assert [bound.radius for bound in model.certify(texts, [1, 1], EditBudget(edits=1))] == [2, 4]


@pytest.mark.parametrize("readout", READOUTS)
def test_only_the_target_of_a_span_or_of_evidence_is_proved_against_added_text(readout):
    model, paddings = make(readout, seed=1), random_texts(12)
    found = certified(model, random_sets(90, 0), EditBudget(adds_text=True))
    proved = [(text, label) for text, label, bound in found if bound.certified and not text.premise]
    assert {label for _, label in proved} == ({TARGET} if readout in ("span", "distinct") else set())
    for text, label in proved:
        padded = [[*before, *body, *after] for body in versions(text) for before, after in pairwise(paddings)]
        assert worst_margin(model, text, padded, label) > 0


def test_a_premise_is_no_shelter_from_added_text():
    """Text that is added in front of a hypothesis stands between it and its premise, and so parts their span."""
    weights = {"embedding.weight": np.array([[0, 0], [0, 1], [0, -1]], "f4"), "output.weight": np.eye(2)}
    weights |= {"output.bias": np.array([0, -1.5]), "readout": np.array([2]), "target": np.array([False, True])}
    model = AdditiveModel("linear", ModelState(weights, {"a": 1, "b": 2}, {}), Preprocessor(NO_TRUNCATION))
    assert model.predict([("a", "a"), ("a", "b a")]).logits.argmax(axis=1).tolist() == [1, 0]
    texts = [PerturbationSet(["a"], [("a",)] * size, []) for size in (1, 2)]
    assert [bound.certified for bound in model.certify(texts, [1, 1], EditBudget(adds_text=True))] == [False, True]


def test_pruning_keeps_the_pairs_of_the_words_that_stay():
    model = make("mean")
    small = AdditiveModel("linear", keep_rows(model, np.arange(4), np.zeros((0, 2), int)), model.preprocessor)
    texts = [list(words) for words in product(["a", "bee", "c"], repeat=3)]
    assert logits_of(small, texts) == pytest.approx(logits_of(model, texts), abs=0.03)
    assert small.predict(["a d e c"]).unknown == [0.5]


def test_weights_that_would_break_the_bound_are_refused():
    state = make("votes").state()
    state.weights["embedding.weight"][1, 0] = 1.5
    with pytest.raises(ValueError, match="outside the limits"):
        AdditiveModel("linear", state, Preprocessor(NO_TRUNCATION))


def test_predicting_and_certifying_import_no_heavy_library():
    folder = Path(__file__).parents[1] / "releases" / "classifiers-v2" / "bigrams"
    program = f"""import robustemb, sys
robustemb.Classifier.load({str(folder)!r}).certify(["free cash"])
print(sorted({{"torch", "numba", "scipy", "sklearn"}} & sys.modules.keys()))"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
