import pytest

from robustemb.text import Preprocessor, learnable_words

OPENINGS = ["hello there", "good morning", "dear all", "see below"]


def test_a_word_is_learnt_only_from_several_distinct_texts():
    repeated = [f"Order {n}: my password is swordfish!" for n in range(50)] + ["MY PASSWORD IS swordfish"]
    assert learnable_words(repeated) == {}
    assert learnable_words([*repeated, "my cat", ("my dog", "my home")]) == {"my": 5}


def test_short_codes_make_texts_distinct():
    assert learnable_words(["error E12", "error E13", "error E14"]) == {"error": 3}


@pytest.mark.parametrize(
    ("secret", "kept"),
    [
        ("4821", ""),
        ("hunter2", ""),
        ("sk_live_4eC39HqLyjWDarjt", ""),
        ("411 222 333", ""),
        ("jane.doe@acme.com", ". @ com"),
        ("https://acme.org/reset/token", "https : / . org"),
        ("mp3 150p", "mp3 150p"),
    ],
)
def test_keys_numbers_and_addresses_are_never_learnt(secret, kept):
    assert set(learnable_words(f"{opening} {secret}" for opening in OPENINGS)) == set(kept.split())


def test_a_new_model_reads_a_key_by_its_shape_and_an_older_one_as_before():
    stored = {"words": ["key"], "skeletons": None, "corrects": False, "shapes": True}
    assert Preprocessor.for_words(["key"]).word("sk_live_4ec39hqlyjwdarjt") == "<key>"
    assert Preprocessor.restore(9, "composed", stored).word("sk_live_4ec39hqlyjwdarjt") == "<2 digits+>"
