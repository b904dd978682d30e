"""`RobustClassifier`, under scikit-learn's own checks and tools."""

import pickle
import zlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_checks

import robustemb
import spam
from robustemb.sklearn import RobustClassifier

TRAIN, TEST = spam.messages(60), spam.messages(12, seed=1)
QUICK = {"vectors": spam.VECTORS, "synonyms": spam.SYNONYMS}


def quick(**parameters):
    return RobustClassifier(**QUICK | parameters)


@pytest.fixture(scope="module")
def fitted():
    return quick().fit(TRAIN.texts, TRAIN.labels)


class OnNumbers(RobustClassifier):
    """scikit-learn's checks make only tables of numbers, so this writes each row as a text of words for its ranges."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(self._written(X), y, sample_weight)

    def predict_proba(self, X):
        return super().predict_proba(self._written(X))

    def _written(self, X):
        rows = np.asarray(X, float).tolist()
        return [" ".join(self._word(n, round(2 * value)) for n, value in enumerate(row)) for row in rows]

    def _word(self, *cell):
        return "".join(chr(97 + int(digit, 16)) for digit in f"{zlib.crc32(repr(cell).encode()):08x}")

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string, tags.no_validation = True, False, True
        return tags


# The rest are about what `OnNumbers` does itself, or feed it sparse matrices.
SKIPPED = "sparse", "array_api", "n_features_in", "positive_only", "not_an_array", "dtypes", "contiguous", "memmap"
SKIPPED += ("weight_equivalence",)  # and a weight of 2 is not quite a repeated row
CHECKS = [
    check
    for _, check in estimator_checks.estimator_checks_generator(OnNumbers())
    if not any(part in repr(check) for part in SKIPPED)
]


@pytest.mark.filterwarnings("ignore::robustemb.RobustembWarning")
@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.func.__name__)
def test_the_checks_of_scikit_learn(check):
    check(OnNumbers(**QUICK))


@pytest.mark.parametrize(
    "check",
    "estimator_cloneable estimator_repr valid_tag_types no_attributes_set_in_init parameters_default_constructible "
    "do_not_raise_errors_in_init_or_set_params get_params_invariance set_params mixin_order".split(),
)
def test_the_checks_that_need_no_data_on_the_estimator_itself(check):
    getattr(estimator_checks, f"check_{check}")("RobustClassifier", RobustClassifier())


def test_it_is_fit_with_the_defense_auto(fitted):
    plain = robustemb.fit(TRAIN, defense="auto", **QUICK)
    np.testing.assert_array_equal(fitted.predict_proba(TEST.texts), plain.probabilities(TEST.texts))
    assert fitted.score(TEST.texts, TEST.labels) == 1


@pytest.mark.parametrize("classes", [(2, 10), (True, False), (1.0, 0.0), ("b", "a")])
def test_labels_keep_their_type_and_their_columns(classes):
    names = dict(zip(("ham", "spam"), classes, strict=True))
    model = quick(target_class=names["spam"]).fit(TRAIN.texts, [names[label] for label in TRAIN.labels])
    assert repr(model.predict(TEST.texts).tolist()) == repr([names[label] for label in TEST.labels])
    assert model.classes_.tolist() == sorted(classes)


@pytest.mark.parametrize(
    "form", [tuple, iter, np.array, pl.Series, pl.DataFrame, lambda texts: np.array(texts, object)[:, None]]
)
def test_texts_in_every_container(fitted, form):
    assert fitted.predict(form(TEST.texts)).tolist() == TEST.labels


def test_pipeline_search_and_cross_validation():
    backwards = FunctionTransformer(lambda texts: [text[::-1] for text in texts])
    pipeline, texts = make_pipeline(backwards, quick()), [text[::-1] for text in TRAIN.texts]
    assert cross_val_score(pipeline, texts, TRAIN.labels, cv=2, scoring="roc_auc", error_score="raise").min() > 0.95
    untrained = {"size": 2, "rate": 1e-9, "vector_rate": 1e-9, "keep_words": 0}
    grid = [
        {
            "robustclassifier__model": ["cnn"],
            "robustclassifier__epochs": [1],
            "robustclassifier__settings": [untrained],
        },
        {},
    ]
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise").fit(texts, TRAIN.labels)
    assert (search.best_index_, search.predict(["eerf hsac ezirp"]).tolist()) == (1, ["spam"])


@pytest.mark.parametrize("ensemble", [VotingClassifier, StackingClassifier])
@pytest.mark.parametrize(("classes", "target"), [((1, 2), 1), ((1, 2), 2), (("b", "a"), "b"), ((0, 1), 1)])
def test_an_ensemble_protects_the_class_that_the_user_named(ensemble, classes, target):
    labels = [classes[label == "spam"] for label in TRAIN.labels]
    members = [("robust", make_pipeline(FunctionTransformer(), quick(target_class=target)))]
    fitted = ensemble(members, **{"cv": 2} if ensemble is StackingClassifier else {}).fit(TRAIN.texts, labels)
    assert fitted.classes_[int(fitted.estimators_[0][-1].classifier_.target_class)] == target


def test_several_labels_on_a_row():
    rows = [(a, b, word) for a in (0, 1) for b in (0, 1) for word in spam.WORDS]
    texts = [f"{word} {'prize ' * a}{'sorry ' * b}" for a, b, word in rows]
    model = OneVsRestClassifier(quick(target_class=1)).fit(texts, [row[:2] for row in rows])
    assert model.predict(["today", "prize", "sorry", "sorry prize"]).tolist() == [[0, 0], [1, 0], [0, 1], [1, 1]]


def test_sample_weights_decide_where_labels_conflict():
    texts, labels = [f"memo {word}" for word in spam.WORDS] * 2, np.repeat([0, 1], len(spam.WORDS))
    found = [quick().fit(texts, labels, 1 + 8 * (labels == heavier)).predict(["memo"])[0] for heavier in (0, 1)]
    assert found == [0, 1]


def test_it_predicts_only_on_the_column_that_it_was_fitted_on():
    model = quick().fit(pd.DataFrame({"text": TRAIN.texts}), TRAIN.labels)
    assert model.predict(pl.DataFrame({"text": TEST.texts})).tolist() == model.predict(TEST.texts).tolist()
    with pytest.raises(ValueError, match="fitted on 'text'"):
        model.predict(pd.DataFrame({"subject": TEST.texts}))
    assert model.fit(TRAIN.texts, TRAIN.labels).score(pd.DataFrame({"subject": TEST.texts}), TEST.labels) == 1


@pytest.mark.parametrize("target", [True, np.True_])
def test_the_types_of_pandas_and_numpy(target):
    model = quick(target_class=target, threats=np.array(["synonyms", "padding"]))
    model.fit(np.array(TRAIN.texts), pd.Series([label == "spam" for label in TRAIN.labels], dtype="boolean"))
    assert repr(model.predict(TEST.texts).tolist()) == repr([label == "spam" for label in TEST.labels])
    assert (model.classifier_.target_class, model.classifier_.threats) == ("True", ["synonyms", "padding"])


def test_pairs_of_numpy_strings():
    pairs = [(np.str_("today"), np.str_(text)) for text in TRAIN.texts]
    model = quick(epochs=8, settings={"size": 8, "rate": 0.03, "fine_tune": np.False_}).fit(pairs, TRAIN.labels)
    assert model.score(np.array(pairs), TRAIN.labels) > 0.9


def test_it_can_be_sent_to_a_worker(fitted):
    again = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(again.predict_proba(TEST.texts), fitted.predict_proba(TEST.texts))


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="no vectorizer"):
        make_pipeline(CountVectorizer(), quick()).fit(TRAIN.texts, TRAIN.labels)
    with pytest.raises(ValueError, match="Text 1 is nan"):
        quick().fit(["a", float("nan")], [0, 1])
    with pytest.raises(ValueError, match="a str"):
        quick().fit("free cash", [0, 1])
    with pytest.raises(ValueError, match="parameter of its own"):
        quick(settings={"seed": 1}).fit(TRAIN.texts, TRAIN.labels)
    with pytest.raises(ValueError, match="not fitted"):
        quick().predict(["a"])


def test_evaluate_takes_estimators(fitted):
    options = {"synonyms": spam.SYNONYMS, "held_out": False, "threats": "synonyms"}
    result = robustemb.evaluate(fitted, TEST, **options)
    assert result["certified"] is not None
    assert result == robustemb.evaluate(fitted.classifier_, TEST, **options)

    labels = [{"ham": 10, "spam": 2}[label] for label in TRAIN.labels]
    margins_only = make_pipeline(CountVectorizer(), LinearSVC()).fit(TRAIN.texts, labels)
    result = robustemb.evaluate(margins_only, (TRAIN.texts, labels), sample=4, threats="padding")
    assert (result["clean"], result["attacks"]["pwws"]["accuracy"], list(result["classes"])) == (1, 0, ["2", "10"])
    with pytest.raises(robustemb.RobustembError, match="no fitted classifier"):
        robustemb.evaluate(quick(), TEST)
