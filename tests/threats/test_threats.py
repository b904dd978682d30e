from dataclasses import replace

import pytest
import torch
import transformers
from rapidfuzz.distance import OSA

import spam
from robustemb import load_synonyms
from robustemb.text import Edit, Preprocessor, splice
from robustemb.text.lexicon import Lexicon
from robustemb.text.lookalikes import Skeletons
from robustemb.text.preprocessor import WHOLE
from robustemb.threats import THREATS, AttackedText, ThreatConfig, Threats, TriggerWords
from robustemb.threats.lookalikes import disguises_of
from robustemb.threats.typos import typos_of

TERMS = ThreatConfig([load_synonyms(spam.SYNONYMS)], max_edits=1)
READING = Preprocessor(WHOLE, "plain", Lexicon(spam.WORDS, Skeletons.from_unicode(), corrects=True, shapes=True))
TEXT = "WIN free ca\u200bsh, isn't it? Prise home: www.free.org 2day"


def read(text):
    words = map(READING.word, READING.tokens(READING.normalised(text)).body)
    return [word if word in spam.WORDS or word[0] == "<" else "" for word in words]


def edited(threat, attacked_text):
    for start, end, options, _ in threat.slots(attacked_text):
        yield from (splice(attacked_text.body, [Edit(start, end, option)]) for option in options)


@pytest.mark.parametrize("name", [name for name, kind in THREATS.items() if kind.provable])
def test_what_an_attack_is_offered_lies_inside_what_the_certificate_covers(name):
    threats = Threats.of([name], TERMS)
    attacked_text = AttackedText(TEXT, READING, READING.word, TriggerWords(["love"], ["sorry, later"]))
    places = [
        {*(word for each in threats.perturbation_set(token, READING) for word in read(each) or [""])}
        for token in attacked_text.tokens.body
    ]
    versions, before = list(map(read, edited(threats.each[0], attacked_text))), read(TEXT)
    assert any(after != before for after in versions)
    for after in versions:
        if threats.adds_text:
            assert before in (after[: len(before)], after[-len(before) :])
        elif threats.free_edits:
            assert OSA.distance(before, after) <= threats.free_edits
        else:
            assert all(word in place for word, place in zip(after, places, strict=True))


@pytest.mark.parametrize("name", [name for name in THREATS if name != "masked-lm"])
def test_no_threat_breaks_an_address(name):
    versions = list(edited(THREATS[name](TERMS), AttackedText(TEXT, READING, trigger_words=TriggerWords(["love"]))))
    assert versions
    assert all("www.free.org" in version for version in versions)


def test_the_typos_of_a_word_by_hand():
    assert len(set(typos_of("cash"))) == 1 + 2 + 2 * 25 + (3 * 26 - 2)
    assert {"csah", "csh", "cach", "cassh"} <= set(typos_of("cash"))
    assert all(typo.isupper() and typo[0] + typo[-1] == "WN" for typo in typos_of("WIN"))
    assert all(typo.endswith("'t") for typo in typos_of("isn't"))
    assert [*typos_of("a"), *typos_of("mp3")] == []


def test_every_disguise_of_a_word_is_read_as_that_word():
    for word in ("free", "CASH", "Prize", "WIN", "lunch"):
        assert len(disguises_of(word)) == 7
        for disguise in disguises_of(word):
            _, body, joined, _ = READING.tokens(READING.normalised(disguise))
            assert list(map(READING.word, joined or body)) == [word.lower()], disguise


def test_a_masked_model_proposes_no_opposite_and_no_negation():
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "not", "great", "##ly", "the", "!", "nice"]
    config = transformers.BertConfig(vocab_size=len(pieces), hidden_size=4, num_hidden_layers=1, num_attention_heads=1)
    model = transformers.BertForMaskedLM(config)
    model.cls.predictions.bias.data.copy_(-100 * torch.arange(len(pieces)))
    model.save_pretrained("masked")
    transformers.BertTokenizer({piece: n for n, piece in enumerate(pieces)}).save_pretrained("masked")
    (threat := THREATS["masked-lm"](replace(TERMS, masked_lm="masked"))).prepare()
    assert [slot[:3] for slot in threat.slots(AttackedText("Not the Good goodly!", READING))] == [
        (8, 12, ["Great", "Nice"])
    ]
