"""Each certificate against brute force, on the final strings."""

import itertools
import random
from functools import cache

import numpy as np
import pytest
import torch

import robustemb
import spam
from robustemb import Classifier, RobustembError
from robustemb.threats.typos import typos_of

THREE = ("ham", "spam", "work")


@cache
def trained(model, threats, classes=THREE[:2], **settings):
    data, sets = spam.messages(240, classes=classes), spam.SYNONYMS if "synonyms" in threats else None
    settings |= {"target_class": "spam"} if model == "evidence" else {}
    settings |= {"size": 8, "rate": 0.02, "word_dropout": 0, "distill": 0} if model in ("cnn", "bilstm") else {}
    chosen = {"model": model, "defense": "ibp", "epochs": 8, "batch_size": 32, "device": "cpu"}
    return robustemb.fit(data, spam.VECTORS, threats=threats, synonyms=sets, **chosen | settings)


def mixed(count, length):
    """Texts of every degree of doubt."""
    rng, words = random.Random(0), [*spam.WORDS, *spam.CUES["spam"] * 2, "prise", "xyz"]
    return [" ".join(rng.choices(words, k=length)) for _ in range(count)]


def agree(classifier, texts, versions, **options):
    """Whether each text is certified, and whether it is safe. No certificate may be wrong, or all be withheld."""
    seen = []
    for text, proof in zip(texts, classifier.certify(texts, **options), strict=True):
        labels = {label for label, _ in classifier.predict(versions(text))}
        assert labels == {proof.label} or not proof.certified, text
        seen.append((proof.certified, labels == {proof.label}))
    assert {(True, True), (False, False)} <= set(seen)
    return seen


def swapped(word):
    return [word, *spam.SYNONYMS.get(word, [])]


def products(options):
    return lambda text: list(map(" ".join, itertools.product(*map(options, text.split()))))


def one_edit(text):
    words, anything = text.split(), [*spam.WORDS, "xyz", "12345", ""]
    return [
        " ".join([*words[:n], new, *words[n + cut :]])
        for n in range(len(words) + 1)
        for cut in (0, 1)
        for new in anything
    ]


@pytest.mark.parametrize("model", ["cnn", "bilstm", "bigrams", "votes", "evidence"])
@pytest.mark.parametrize("classes", [THREE[:2], THREE])
def test_synonyms(model, classes):
    synonyms = {word: [*others, "love", "nowhere"][:3] for word, others in spam.SYNONYMS.items()} | {"xyz": ["cash"]}
    versions = products(lambda word: [word, *synonyms.get(word, [])])
    seen = agree(trained(model, ("synonyms",), classes), mixed(60, 4), versions, synonyms=synonyms)
    assert model not in ("bigrams", "votes") or (False, True) not in seen, "their bounds are exact"


def test_synonyms_in_pairs(fit_task, task):
    synonyms = task.synonyms | {"up0": ["down0"], "x21": ["down1"]}
    versions = products(lambda word: [word, *synonyms.get(word, [])])
    texts = [("x0", text.lower()[:-1]) for text in task.data(60, seed=3, length=4).texts]
    model = fit_task(model="bow", defense="ibp", epochs=8)
    agree(model, texts, lambda text: [(text[0], each) for each in versions(text[1])], synonyms=synonyms)


@pytest.mark.parametrize("model", ["cnn", "bigrams", "votes", "evidence"])
@pytest.mark.parametrize("others", [(), ("lookalikes",)])
def test_a_typo_in_a_swapped_word(model, others):
    classifier = trained(model, ("synonyms", "typos", *others))

    @cache
    def slips(word):
        every = [typo for each in swapped(word) for typo in (each, *typos_of(each))]
        return list({classifier.predictor.preprocessor.word(typo): typo for typo in every}.values())[:40]

    agree(classifier, mixed(60, 2), products(slips))


@pytest.mark.parametrize("model", ["votes", "evidence"])
@pytest.mark.parametrize("threats", [("any-word",), ("synonyms", "any-word"), ("any-word", "lookalikes")])
def test_any_word(model, threats):
    classifier = trained(model, threats, THREE, max_edits=1)
    swaps = products(swapped) if "synonyms" in threats else lambda text: [text]
    texts = (
        mixed(6, 4)
        + spam.messages(9, 1, THREE, cues=6, filler=0).texts
        + ["w i cash prize claim win free", "love f r e"]
    )
    agree(classifier, texts, lambda text: [each for version in swaps(text)[:6] for each in one_edit(version)])


def test_the_radius_is_exact_where_votes_are_at_their_limit():
    trained("votes", ("any-word",), max_edits=1).save("model")
    classifier = Classifier.load("model")
    model = classifier.predictor.model
    with torch.no_grad():
        model.embedding.weight.zero_()
        model.embedding.weight[list(map(model.vocabulary.row, ["cash", "love"]))] = torch.tensor([[-1.0, 1], [1, -1]])
        model.output.bias.zero_()
    texts = ["cash " * 7, "cash " * 6, "cash " * 6 + "love the", "love"]
    assert [each.radius for each in classifier.certify(texts)] == [3, 2, 2, 0]
    assert [each.certified for each in classifier.certify(texts, max_edits=3)] == [True, False, False, False]
    assert classifier.predict(["cash " * 3 + "love " * 4])[0].label == "ham"


@pytest.mark.parametrize("classes", [THREE[:2], THREE])
def test_padding(classes):
    classifier = trained("evidence", ("padding",), classes)
    additions = ["", *mixed(8, 9), " ".join(spam.WORDS), "love sorry memo " * 999, "." * 20_000, "<br", "/>", "'s"]
    seen = agree(classifier, mixed(30, 4), lambda text: [f"{a} {text} {b}" for a in additions for b in additions[::5]])
    assert (False, True) not in seen


def test_added_text_never_lowers_the_evidence():
    classifier, texts = trained("evidence", ("padding",), THREE), mixed(200, 5)
    logits = (
        classifier.predictor.logits(classifier.predictor.corpus(each))
        for each in (texts[1:], map(" ".join, itertools.pairwise(texts)))
    )
    assert (np.diff([each[:, 1] for each in logits], axis=0) >= -1e-6).all()


def test_letters_that_an_edit_could_join_withhold_the_certificate():
    classifier = trained("evidence", ("synonyms", "lookalikes"))
    proofs = classifier.certify(["cash prize claim a i you", "cash prize claim a i the", "cash prize claim a i u"])
    assert [each.certified for each in proofs] == [False, True, True]
    assert (proofs[0].covers, proofs[0].not_covered) == (("synonyms",), ("lookalikes",))


def test_the_weak_spots_are_the_words_whose_swaps_cost_most():
    classifier, synonyms = trained("votes", ("synonyms",)), {"cash": ["love"], "prize": ["the"], "sorry": ["claim"]}
    weak, safe = classifier.certify(["prize now cash sorry", "claim claim cash"], synonyms=synonyms)
    assert (weak.label, weak.certified, weak.weak_spots) == ("spam", False, ("cash", "prize"))
    assert (safe.certified, safe.weak_spots, safe.radius) == (True, (), None)


def test_under_any_word_every_word_is_a_weak_spot_and_the_strongest_comes_first():
    (proof,) = trained("votes", ("any-word",), max_edits=1).certify(["xyz cash"], max_edits=3)
    assert (proof.label, proof.certified, proof.weak_spots) == ("spam", False, ("cash", "xyz"))


def test_what_a_model_cannot_prove_is_refused(standard):
    for threat in ("typos", "any-word", "padding", "lookalikes"):
        with pytest.raises(RobustembError, match=f"no certificate against {threat}"):
            standard.certify(["up0"], threats=threat)
