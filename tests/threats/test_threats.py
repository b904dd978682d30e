import random
import unicodedata
from dataclasses import replace

import attackers
import pytest
import torch
import transformers
from rapidfuzz.distance import OSA

import spam
from robustemb import load_synonyms
from robustemb.normalizer import TextNormalizer
from robustemb.text import Edit, Preprocessor, splice, tokenize
from robustemb.threats import THREATS, AttackedText, Threat, ThreatConfig, Threats, TriggerWords
from robustemb.threats.lookalikes import DISGUISES, disguises_of
from robustemb.threats.perturbations import WordPerturbations
from robustemb.threats.typos import typos_of

CONFIG = ThreatConfig([load_synonyms(spam.SYNONYMS)], max_edits=1)
PREPROCESSOR = Preprocessor.for_words(spam.WORDS, corrects=True)
TEXT = "WIN Free ca\u200bsh, isn't it? Opt-out at home: www.free.org 2day"


def edited(name, text=TEXT):
    attacked = AttackedText(text, PREPROCESSOR, PREPROCESSOR.word, TriggerWords(["love"], ["sorry, later"]))
    slots = THREATS[name](CONFIG).slots(attacked)
    return [splice(text, [Edit(slot.start, slot.end, option)]) for slot in slots for option in slot.options]


def test_an_attack_is_offered_only_what_the_rule_allows():
    assert set(edited("synonyms")) < set(attackers.with_swaps(TEXT, spam.SYNONYMS))
    assert len(edited("synonyms")) == 2 + 2 + 1
    assert all(OSA.distance(tokenize(TEXT), tokenize(version)) == 1 for version in edited("any-word"))
    assert all(version.startswith(TEXT + " ") or version.endswith(" " + TEXT) for version in edited("padding"))
    for text in "Opt-out!", "Cla1m", "नमस्ते", "it's 12345":
        assert set() < set(edited("typos", text)) < set(attackers.with_typos(text))


@pytest.mark.parametrize("name", [name for name in THREATS if name != "masked-lm"])
def test_no_threat_breaks_an_address(name):
    assert edited(name)
    assert all("www.free.org" in version for version in edited(name))


def test_one_threat_gives_each_model_its_own_typos():
    threat = THREATS["typos"](CONFIG)
    for neighbor in "cush", "crash":
        preprocessor = Preprocessor.for_words([neighbor, "cash"], corrects=True)
        assert set(threat.perturbation_set("cash", preprocessor)) == {"cash", neighbor}
        (slot,) = threat.slots(AttackedText("cash", preprocessor, preprocessor.word))
        assert set(map(preprocessor.word, slot.options)) == {"cash", neighbor}
    (slot,) = threat.slots(AttackedText("cash", preprocessor, len))
    assert sorted(map(len, slot.options)) == [3, 4, 5]


def test_the_typos_of_a_word_by_hand():
    assert len(typos_of("cash")) == 1 + 2 + 2 * 25 + (3 * 26 - 2)
    assert {"csah", "csh", "cach", "cassh"} <= set(typos_of("cash"))
    assert all(typo.isupper() and typo[0] + typo[-1] == "WN" for typo in typos_of("WIN"))
    assert "Ca1m" in typos_of("Cla1m")
    assert "Opt-eut" in typos_of("Opt-out")
    assert "नमस्त" not in typos_of("नमस्ते")
    assert "नमसते" in typos_of("नमस्ते")
    assert [*typos_of("a"), *typos_of("12345")] == []


def fits(words, positions):
    """Whether these words are one choice at each position."""
    done = {0}
    for position in positions:
        stay = done if None in position else set()
        done = stay | {n + 1 for n in done if n < len(words) and words[n] in position}
    return len(words) in done


@pytest.mark.parametrize(
    ("normalizer", "form"),
    [(None, "composed"), (None, "plain"), ({"typos": False}, "composed"), ({"typos": True}, "composed")],
)
@pytest.mark.parametrize("names", [["synonyms"], ["typos"], ["synonyms", "typos"]])
def test_every_attacked_text_is_read_as_one_choice_at_each_position(normalizer, form, names):
    """This holds whatever a model's weights are, so it sees faults that no label would show."""
    preprocessor, rng = replace(PREPROCESSOR, form=form), random.Random(len(names))
    normalizer = normalizer and TextNormalizer.learn(known=spam.WORDS, groups={"gain": "win"}, **normalizer)
    known = lambda word: word if word in spam.WORDS or word.startswith("<") else ""  # noqa: E731
    perturbations = WordPerturbations(Threats.of(names, CONFIG), normalizer, preprocessor, known)
    words = ["win", "You", "HOME", "cash", "w1n", "150p", "fr", "cäsh", "ho\u200bme", "नमः", "bar", "u", "me"]
    marks = [" ", "  ", ", ", "-", "'s ", "’", "/", "<br />", "<", " />", "™", ">\u0338", " www.a.org "]
    for word, mark in zip(rng.sample(words, len(words)), marks, strict=True):
        other = rng.choice(["a", "u", "e", "7"] if "typos" in names else words)
        text = rng.choice([word + mark + other, other + mark + word])
        text = word + mark if mark == "'s " else text
        positions = perturbations.perturbation_set(text).positions
        positions = [{word and known(word) for word in position} for position in positions]
        versions = attackers.with_swaps(text, spam.SYNONYMS) if "synonyms" in names else [text]
        for version in attackers.then(lambda _: versions, *[attackers.with_typos] * ("typos" in names))(text):  # noqa: B023
            read = preprocessor.normalize_unicode(normalizer.normalize(version) if normalizer else version)
            assert fits([known(preprocessor.word(token)) for token in tokenize(read)], positions), (text, version)


def test_a_word_is_not_taken_for_an_address_that_it_is_only_when_cut_off():
    perturbations = WordPerturbations(Threats.of(["synonyms", "typos"], CONFIG), None, PREPROCESSOR, str)
    assert "claim" in perturbations.perturbation_set("win..home.cloaaim.com").positions[-3]
    assert "claim" not in perturbations.perturbation_set("win home.cloaaim.com").positions[-3]


def test_only_a_threat_that_lists_its_edits_is_provable():
    class Contextual(Threat):
        name = "contextual"

        def slots(self, attacked_text):
            return [word.slot(["x"]) for word in attacked_text.words]

    assert not Contextual(CONFIG).provable
    assert [threat.name for threat in Threats.of(THREATS, CONFIG) if not threat.provable] == ["masked-lm", "lookalikes"]


def test_each_kind_of_disguise():
    found = {kind: disguise("closet", random.Random(0)) for kind, disguise in DISGUISES.items()}
    assert len({"closet", *found.values()}) == len(DISGUISES) + 1
    assert unicodedata.normalize("NFKC", found["styled"]) == "closet"
    assert {"R", "AL"} & set(map(unicodedata.bidirectional, found["right-to-left"]))
    assert (found["spaced"], found["bracketed"], found["lost vowel"]) == ("c l o s e t", "(c)loset", "clset")
    assert found["wildcard"] in ("cl*set", "clos*t")
    assert disguises_of("free") == disguises_of("free")
    assert {"freecash", "free_cash"} <= set(edited("lookalikes", "free cash"))


def test_a_masked_model_proposes_no_opposite_and_no_negation():
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "not", "great", "##ly", "the", "!", "nice"]
    config = transformers.BertConfig(vocab_size=len(pieces), hidden_size=4, num_hidden_layers=1, num_attention_heads=1)
    model = transformers.BertForMaskedLM(config)
    model.cls.predictions.bias.data.copy_(-100 * torch.arange(len(pieces)))
    model.save_pretrained("masked")
    transformers.BertTokenizer({piece: n for n, piece in enumerate(pieces)}).save_pretrained("masked")
    (threat := THREATS["masked-lm"](replace(CONFIG, masked_lm="masked"))).prepare()
    assert [slot[:3] for slot in threat.slots(AttackedText("Not the Good goodly!", PREPROCESSOR))] == [
        (8, 12, ["Great", "Nice"])
    ]
