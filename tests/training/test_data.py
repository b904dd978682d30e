"""The split, the weights of rows and classes, thresholds, and what a saved model may show of its texts."""

import random
import warnings
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

import robustemb
import spam
from helpers import contents, random_vectors
from robustemb import Dataset, Embeddings, RobustembError, RobustembWarning
from robustemb.training.job import balanced, split
from robustemb.training.presets import FitSettings

CNN = {"model": "cnn", "size": 8, "rate": 0.02, "epochs": 8}
EACH_FAMILY = pytest.mark.parametrize("settings", [{}, CNN], ids=["linear", "cnn"])


def fit(data, vectors=spam.VECTORS, **settings):
    return robustemb.fit(data, vectors, **{"synonyms": spam.SYNONYMS} | settings)


def answers(model, texts):
    return [label for label, _ in model.predict(texts)]


def noisy(size, seed, spam_share=0.5):
    """Each word of a text is a cue of its class more often than not."""
    rng = random.Random(seed)
    labels = rng.choices(["ham", "spam"], [1 - spam_share, spam_share], k=size)
    return Dataset([" ".join(rng.choices(spam.CUES[label] * 2 + spam.WORDS, k=4)) for label in labels], labels)


@pytest.mark.parametrize("seed", range(10))
def test_no_text_is_on_both_sides_of_the_split_whatever_its_case_and_spacing(seed):
    rng = random.Random(seed)
    numbers = rng.choices(range(60), k=300)
    texts = [rng.choice(["text no {}", "Text  NO {} ", "text\tno {}"]).format(number) for number in numbers]
    labels = [rng.choice("abc") if number < 5 else "ab"[number % 2] for number in numbers]
    data = split(Dataset(texts, labels), None, FitSettings(validation_share=0.2, seed=seed))
    training, validation = ({numbers[row] for row in rows} for rows in (data.training, data.validation))
    assert not training & validation
    assert 8 <= len(validation) <= 16
    assert sorted([*data.training, *data.validation]) == list(range(300))
    assert {labels[row] for row in data.training} == set(labels)


def test_validation_on_training_texts_is_warned_of():
    data = Dataset(["a", "b"] * 3, ["x", "y"] * 3)
    with pytest.warns(RobustembWarning, match="too few distinct texts"):
        split(data, None, FitSettings(validation_share=0.5))
    with pytest.warns(RobustembWarning, match="1 of 2 validation texts are training texts"):
        split(data, Dataset([" A", "c"], ["x", "y"]), FitSettings())


def test_weights_by_hand():
    targets, training = np.array([0, 0, 0, 1, 1]), np.arange(4)
    assert balanced(np.ones(5), targets, training, 1) == pytest.approx([2 / 3, 2 / 3, 2 / 3, 2, 2])
    assert balanced(np.array([1, 1, 4, 2, 8]), targets, training, 0) == pytest.approx([0.5, 0.5, 2, 1, 4])
    assert balanced(np.array([1, 1, 4, 2, 8]), targets, training, 1) == pytest.approx([1 / 3, 1 / 3, 4 / 3, 2, 8])


@EACH_FAMILY
def test_the_heavier_rows_decide_where_labels_conflict(settings):
    texts = [f"memo {a} {b}" for a in spam.WORDS[:8] for b in spam.WORDS[:8]]
    data = texts * 2, ["ham"] * 64 + ["spam"] * 64
    for heavier, weights in ("ham", [9] * 64 + [1] * 64), ("spam", np.repeat([0.1, 0.9], 64)):
        model = fit(data, sample_weight=weights, defense="standard", **{"model": "linear"} | settings)
        column = model.labels.index(heavier)
        assert model.probabilities(texts)[:, column].mean() == pytest.approx(0.9, abs=0.1)


@EACH_FAMILY
def test_a_row_of_weight_zero_is_not_there(settings):
    data, wrong = spam.messages(60), spam.messages(20, seed=5).texts
    both = data.texts + wrong, data.labels + ["other"] * 20
    with_zeros, without = fit(both, sample_weight=[3] * 60 + [0] * 20, **settings), fit(data, **settings)
    np.testing.assert_array_equal(with_zeros.probabilities(wrong), without.probabilities(wrong))


def test_the_command_reads_a_weight_column_and_takes_one_target_class(run):
    rows = [f"memo {word},{label},{weight}" for word in spam.WORDS for label, weight in [("ham", 1), ("spam", 9)]]
    Path("data.csv").write_text("\n".join(["text,label,trust", *rows]))
    robustemb.save(spam.VECTORS, "vectors.txt")
    command = "fit --data data.csv -o model --vectors vectors.txt --threat lookalikes".split()
    run(*command, "--weight-column", "trust")
    assert robustemb.Classifier.load("model").probabilities(["memo"])[0, 1] > 0.75
    assert "--target-class" in run(*command, "--target-class", "ham", "--target-class", "spam", status=2).stderr


def test_weights_that_fit_no_rows_are_refused():
    with pytest.raises(RobustembError, match="weight"):
        fit(spam.messages(10), sample_weight=[1, 2])
    with pytest.raises(RobustembError, match="weight is zero"):
        fit(spam.messages(10), sample_weight=[0] * 10)
    with pytest.raises(RobustembError, match="weights of its own"):
        fit(Dataset(["a", "b"], ["x", "y"], weights=[1, 2]), sample_weight=[1, 2])


@pytest.mark.parametrize("settings", [CNN, {"model": "evidence"}], ids=["cnn", "evidence"])
def test_a_wanted_precision_is_met_and_the_certificate_keeps_to_it(settings):
    held, options = noisy(300, 1), {"defense": "standard", "target_class": "spam", **settings}
    plain, strict = (fit(noisy(300, 0), validation=held, min_precision=each, **options) for each in (None, 0.98))
    predicted = answers(strict, held.texts)
    expected = metrics.precision_recall_fscore_support(held.labels, predicted, pos_label="spam", average="binary")[:3]
    found = strict.record["validation"]["classes"]["spam"]
    assert [found[key] for key in ("precision", "recall", "f1")] == pytest.approx(expected)
    assert plain.record["validation"]["classes"]["spam"]["precision"] < 0.98 <= found["precision"]
    fixed = strict.certify(held.texts, synonyms={"nothing": ["here"]})
    assert [each.label for each in fixed if each.certified] == predicted


def test_auto_finds_a_rare_class():
    data, new = noisy(600, 0, 0.06), noisy(400, 1)
    models = (fit(data, defense=defense, **CNN) for defense in ("ibp", "auto"))
    plain, auto = (metrics.recall_score(new.labels, answers(model, new.texts), pos_label="spam") for model in models)
    assert auto > plain + 0.2


def test_numbers_and_words_without_a_vector_carry_meaning():
    rng = random.Random(0)

    def data(size):
        texts = []
        for word in spam.WORDS[:size]:
            ends = rng.randrange(10**10, 10**11), rng.randrange(100, 999), "zorblat", "quindle"
            texts += [f"{word} {end}" for end in ends]
        return Dataset(texts, ["spam", "ham"] * 2 * size)

    train, new = data(25), data(5)
    with warnings.catch_warnings(action="ignore"):
        models = [
            fit(train, defense="ibp", own_words=each, word_dropout=0, distill=0, batch_size=16, **CNN | {"epochs": 20})
            for each in (False, True)
        ]
    without, with_own = (metrics.accuracy_score(new.labels, answers(model, new.texts)) for model in models)
    assert (without, with_own) == (0.5, 1)


@pytest.mark.parametrize("stored", ["café izmir ❤", "cafe\u0301 İzmir ❤\ufe0f"])
def test_accents_dotted_i_and_emoji_find_their_vectors_however_either_side_writes_them(stored):
    vectors = random_vectors([*stored.split(), "good", "fine"])
    data = [f"{'good ' * n}{word}" for n in range(4) for word in stored.split()], ["a", "b"] * 6
    fit(data, vectors, output="model", synonyms={"good": ["fine"]}, defense="standard", epochs=1, size=8)
    model = robustemb.Classifier.load("model")
    for spellings in ["café", "CAFE\u0301"], ["izmir", "İzmir", "I\u0307ZMİR"], ["❤", "❤\ufe0f"]:
        *found, unknown = map(tuple, model.probabilities([*spellings, "unknown"]))
        assert len(set(found)) == 1 and unknown not in found


@pytest.mark.parametrize(
    "settings",
    [{}, CNN, CNN | {"defense": "ascl"}, CNN | {"threats": ["synonyms", "typos"]}],
    ids=["linear", "cnn", "ascl", "typos"],
)
def test_a_saved_model_shows_nothing_of_one_repeated_text_nor_any_folder(tmp_path, settings):
    """Two of the secret's words have public vectors, and one of those is among the commonest, which are all kept."""
    words = ["zanzibarq", *spam.VECTORS.words, "quokkaberry"]
    (home := tmp_path / "jane-doe").mkdir()
    robustemb.save(Embeddings(words, random_vectors(words).vectors), home / "vectors.txt")
    (home / "synonyms.txt").write_text("cash money\n")
    data, saved = spam.messages(60), []
    for secret in "quokkaberry zanzibarq trombonewhisk hunter2xyz 90817263544", "free":
        texts = data.texts + [f"Free  {secret}", f"free {secret}"] * 5
        given = settings | {"synonyms": home / "synonyms.txt", "keep_words": 5, "epochs": 1, "validation": data}
        with warnings.catch_warnings(action="ignore"):
            fit((texts, data.labels + ["spam"] * 10), home / "vectors.txt", output=home / "model", **given)
        saved.append(contents(home / "model"))
    everything = b"".join(saved[0].values())
    assert [word for word in (b"quokkab", b"trombonew", b"hunter2", b"908172", b"jane-doe") if word in everything] == []
    with_secret, without = (each["vocabulary.json"] + each["reading.json"] for each in saved)
    assert with_secret.count(b"zanzibarq") == without.count(b"zanzibarq")


def test_every_record_has_the_same_keys():
    records = [fit(spam.messages(40), **each).record for each in ({}, CNN, {"target_class": "spam", "threats": "all"})]
    assert len({(*record, *record["settings"], *record["vectors"]) for record in records}) == 1
