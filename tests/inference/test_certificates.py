"""Each certificate against brute force, on the final strings."""

import random
import subprocess
import sys
from functools import cache, partial

import numpy as np
import pytest
from attackers import every, then, with_one_edit, with_padding, with_swaps, with_typos

import robustemb
import spam
from helpers import STORED
from releases import version_2
from robustemb import RobustembError
from robustemb.threats import THREATS, Threat

THREE = ("ham", "spam", "work")
WILD = {word: [*others, "love", "nowhere"][:3] for word, others in spam.SYNONYMS.items()} | {"xyz": ["cash"]}
ANYTHING = [*spam.WORDS, "xyz", "12345", "fr33", "freecash", "e"]
ADDITIONS = ["", "love sorry memo " * 200, "." * 2000, "<br", "/>", "'s", "l u n", "h o", "e", "ter", "boss"]
SMALL = {"size": 8, "rate": 0.02, "word_dropout": 0, "batch_size": 32, "epochs": 6}
SETTINGS = {
    "cnn": SMALL | {"distill": 0},
    "pooled": SMALL,
    "bilstm": SMALL | {"epochs": 2},
    "evidence": {"target_class": "spam"},
}

swaps = partial(with_swaps, table=spam.SYNONYMS)


@cache
def trained(model, *threats, classes=THREE):
    if model.startswith("stored "):
        return version_2.load(model.removeprefix("stored "))
    settings = {"defense": "ibp", "device": "cpu", **SETTINGS.get(model, {})}
    settings |= {"synonyms": spam.SYNONYMS} if "synonyms" in threats else {}
    settings |= {"target_class": "spam"} if "padding" in threats else {}
    settings |= {"max_edits": 1} if "any-word" in threats else {}
    return robustemb.fit(spam.messages(240, classes=classes), spam.VECTORS, model=model, threats=threats, **settings)


def mixed(count, length):
    """Texts of every degree of doubt, with capitals and marks."""
    rng, words = random.Random(0), [*spam.WORDS, *spam.CUES["spam"] * 2, "prise", "xyz", "Free", "WIN", "Cash's"]
    gaps = [" "] * 6 + [", ", "-", "/", "!<br />", " www.free.org "]
    return ["".join(rng.choice(words) + rng.choice(gaps) for _ in range(length)).strip() for _ in range(count)]


def agree(classifier, texts, attacker, **options):
    """Return whether each text is certified, and whether it is safe. No certificate may be wrong, or all withheld."""
    seen = []
    for text, found in zip(texts, classifier.certify(texts, **options), strict=True):
        versions = attacker(text)
        flips = classifier.probabilities(versions).argmax(axis=1) != classifier.labels.index(found.label)
        assert not (found.certified and flips.any()), (text, versions[flips.argmax()])
        assert found.counterexample is None or flips[versions.index(found.counterexample)]
        seen.append((found.certified, not flips.any()))
    assert {(True, True), (False, False)} <= set(seen)
    return seen


@pytest.mark.parametrize(
    "model",
    ["linear", "votes", "evidence", "cnn", "pooled", "bilstm", *(f"stored {name}" for name in version_2.MODELS)],
)
def test_synonyms(model):
    options = {"threats": "synonyms", "synonyms": WILD}
    seen = agree(trained(model, "synonyms"), mixed(40, 3), partial(with_swaps, table=WILD), **options)
    if model in ("bilstm", "stored bigrams", "stored votes"):
        assert (False, True) not in seen, "enumeration and these bounds are exact"


@pytest.mark.parametrize("model", ["bow", "decomatt", "bert"])
def test_synonyms_in_pairs(task, model):
    classifier, synonyms = (
        robustemb.Classifier.load(STORED / f"classifier-v1-{model}"),
        {f"up{n}": [f"down{n}", f"x{n}"] for n in range(9)},
    )
    texts = [("up0 x0", text) for text in task.data(30, seed=3, length=2).texts]
    bias = classifier.torch_model.module.output.bias.data
    bias -= bias.new_tensor(np.quantile(classifier.logits(texts), 0.4, axis=0) + 1e-3)  # so that answers differ
    attacker = lambda text: [(text[0], each) for each in with_swaps(text[1], synonyms)]  # noqa: E731
    assert (False, True) not in agree(classifier, texts, attacker, synonyms=synonyms)


@pytest.mark.parametrize("model", ["linear", "votes", "evidence", "cnn", "stored votes", "stored evidence"])
def test_a_typo_in_a_swapped_word(model):
    texts = [
        "win",
        "Cash",
        "case",
        "lunge",
        "prise",
        "HOME",
        "memo",
        "Cla1m",
        "pr1ze",
        "fre-e",
        "a-case",
        "win's",
        "fr3e",
    ]
    texts += ["wi n", "ca s h", "now u", "नमस्ते", "fre\u0301e", "www.free.org", "Claim 1", "lo ve", "a/win!"]
    attacker = then(swaps, with_typos)
    agree(trained(model, "synonyms", "typos"), texts, attacker, threats=["synonyms", "typos"])


@pytest.mark.parametrize("model", ["linear", "votes", "stored votes", "stored evidence"])
@pytest.mark.parametrize("threats", [("any-word",), ("synonyms", "any-word")])
def test_any_word(model, threats):
    texts = [*mixed(4, 3), *spam.messages(6, 1, THREE, cues=5, filler=0).texts, "love f r e"]
    texts += ["w i prize claim prize claim prize", "boss's memo's boss's memo's", "memo/boss,memo.boss<br />memo"]
    attacker = then(*[swaps] * ("synonyms" in threats), partial(with_one_edit, anything=ANYTHING))
    texts = [text for text in texts if len(swaps(text)) < 20]
    agree(trained(model, *threats), texts, attacker, threats=threats, max_edits=1)


@pytest.mark.parametrize("model", ["linear", "evidence", "stored evidence"])
@pytest.mark.parametrize("threats", [("padding",), ("synonyms", "padding")])
def test_padding(model, threats):
    texts = [*mixed(12, 2), "> prize", "prize <br", "c h claim", "win", "claim prize", "a claim prize l a"]
    attacker = then(*[swaps] * ("synonyms" in threats), partial(with_padding, additions=ADDITIONS[::2]))
    attacker = attacker if "synonyms" in threats else partial(with_padding, additions=ADDITIONS)
    agree(trained(model, *threats), texts, attacker, threats=threats)


def test_the_radius_holds_and_is_what_max_edits_is_compared_with():
    classifier, texts = trained("stored votes"), ["prize " * count for count in range(1, 9)]
    radii = [each.radius for each in classifier.certify(texts, threats="any-word")]
    assert radii[0] < 2 <= radii[-1]
    assert [each.certified for each in classifier.certify(texts, threats="any-word", max_edits=2)] == [
        radius >= 2 for radius in radii
    ]
    for count, radius in enumerate(radii, 1):
        attacked = ["prize " * (count - radius) + f"{word} " * radius for word in spam.WORDS]
        assert {label for label, _ in classifier.predict(attacked)} == {"spam"}


def test_letters_that_an_edit_could_join_withhold_an_older_models_certificate():
    texts = ["cash prize claim a i you", "cash prize claim a i the", "cash prize claim a i u"]
    assert [each.certified for each in trained("stored evidence").certify(texts, threats="synonyms")] == [
        False,
        True,
        True,
    ]


def test_a_text_that_is_cut_short_is_not_certified():
    whole, cut = trained("stored cnn").certify(["prize " * 300, "prize " * 301])
    assert (whole.truncated, whole.status, cut.truncated, cut.status) == (False, "proved", True, "undecided")


def test_certified_means_every_threat_that_was_asked_for():
    (found,) = trained("stored bigrams").certify(["prize prize"], threats=["synonyms", "padding"])
    assert (found.certified, found.covers, found.not_covered) == (False, ("synonyms",), ("padding",))
    assert trained("stored bigrams").certify(["prize prize"])[0].certified
    (found,) = trained("stored evidence").certify(["claim 08712300220 prize cash win free"])
    assert (found.certified, found.not_covered) == (True, ("lookalikes",)), "by default, it asks for what can be proved"


@pytest.mark.parametrize("threat", ["typos", "any-word", "padding", "lookalikes", "masked-lm"])
def test_what_a_model_cannot_prove_is_refused(threat):
    with pytest.raises(RobustembError, match=f"no certificate against {threat}"):
        trained("stored cnn").certify(["cash"], threats=threat)


@pytest.mark.parametrize("edits", [0, -1, 1.5])
def test_an_attacker_has_at_least_one_edit(edits):
    with pytest.raises(RobustembError, match="at least 1"):
        trained("stored votes").certify(["cash"], max_edits=edits)


def test_the_weak_spots_are_the_words_whose_swaps_cost_most():
    synonyms = {"cash": ["love"], "prize": ["the"], "sorry": ["claim"]}
    certify = partial(robustemb.certify, trained("stored votes"), threats="synonyms", synonyms=synonyms)
    weak, safe = certify(["Prize now cash sorry", "claim claim cash"])
    assert (weak.label, weak.status, weak.weak_spots) == ("spam", "undecided", ("cash", "prize"))
    assert (safe.status, safe.weak_spots, safe.radius) == ("proved", (), None)
    assert certify(["Prize now cash sorry"], max_readings=9)[0].counterexample == "The now cash sorry"


def test_a_mark_that_an_edit_only_moves_is_no_weak_spot():
    (certificate,) = trained("linear", "synonyms").certify(["c a s h."], synonyms={"a": ["lunch", "home"]})
    assert (certificate.certified, certificate.weak_spots) == (False, ("cash",))


def test_what_is_remembered_of_one_set_is_not_used_for_another():
    certify = partial(trained("stored bigrams").certify, ["prize"])
    assert [certify(synonyms={"prize": [new]})[0].certified for new in ("claim", "love", "claim")] == [
        True,
        False,
        True,
    ]


def test_an_outside_threat_is_certified_by_its_replacements(monkeypatch):
    class Reversed(Threat):
        name = "reversed"

        def replacements(self, word):
            return [word[::-1]]

    monkeypatch.setattr(THREATS, "data", dict(THREATS.data))
    robustemb.register("threat", "reversed", Reversed)
    texts = [
        "prize 1",
        "ezirp",
        "xyz",
        "prize evol evol evol",
        "love ezirp ezirp",
        "refer level",
        "win win",
        "love love love hsac",
    ]
    attacker = partial(every, options=lambda word: [word[::-1]])
    assert (False, True) not in agree(trained("stored bigrams"), texts, attacker, threats="reversed")


def test_a_huge_word_is_undecided_under_typos():
    (found,) = trained("stored votes").certify(["prize " * 9 + "a1" * 50_000], threats="typos")
    assert (found.label, found.status) == ("spam", "undecided")


def test_a_numpy_model_is_certified_without_torch():
    program = (
        "import sys, robustemb\n"
        "for name in 'cnn', 'evidence':\n"
        f"    folder = {str(version_2.FOLDER)!r} + '/' + name\n"
        "    assert robustemb.certify(folder, ['prize claim prize'], threats='synonyms')[0].certified\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_certificate_repeats_the_prediction():
    classifier, texts = trained("stored evidence"), mixed(9, 3)
    for prediction, found in zip(classifier.predict(texts), classifier.certify(texts), strict=True):
        assert (found.label, found.unknown) == (prediction.label, prediction.unknown)
        assert np.isclose(found.probability, prediction.probability)


@pytest.mark.parametrize("model", ["linear", "stored evidence"])
def test_a_long_text_is_proved_by_its_strongest_passage(model):
    """The listing of typos gives up on a huge word, so only a passage without it can have been proved."""
    threats, filler = ("synonyms", "typos", "padding"), " sorry lunch" * 40
    classifier, huge = trained(model, *threats), " " + "xq" * 200
    strong, weak = (filler + cues + filler + huge for cues in (" prize claim free cash win 08712300220" * 3, " prize"))
    found = classifier.certify([strong, weak, strong.removesuffix(huge)], threats=threats)
    assert [each.certified for each in found] == [True, False, True]
    attacked = [strong.replace("prize", typo) for typo in with_typos("prize")]
    assert {label for label, _ in classifier.predict(attacked)} == {"spam"}


def test_a_short_text_is_proved_beside_a_word_with_too_many_typos():
    threats, text = ("synonyms", "typos", "padding"), "claim prize claim prize " + "xq" * 200
    assert trained("linear", *threats).certify([text], threats=threats)[0].certified


@pytest.mark.parametrize("model", ["linear", "stored evidence"])
def test_what_a_passage_proves_holds_for_the_whole_text(model):
    threats, texts = ("synonyms", "padding"), [text for text in mixed(60, 14) if len(swaps(text)) < 20]
    attacker = then(swaps, partial(with_padding, additions=["", "e", "<br", "prize claim win cash free 08712300220"]))
    agree(trained(model, *threats), [*texts, "sorry " * 12], attacker, threats=threats)


def test_synonyms_that_are_given_are_proved_against_whatever_the_model_was_trained_for():
    classifier = trained("linear", "typos")
    assert classifier.certify(["cash prize"])[0].covers == ("typos",)
    (found,) = classifier.certify(["cash prize"], synonyms={"cash": ["lunch"], "prize": ["home"]})
    assert (found.label, found.covers, found.certified) == ("spam", ("synonyms", "typos"), False)
