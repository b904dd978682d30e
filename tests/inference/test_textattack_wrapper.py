import pickle
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest


@pytest.mark.parametrize(
    "settings", [{"model": "cnn"}, {"model": "bert"}, {"model": "votes", "threats": ["synonyms", "typos"]}]
)
def test_it_can_be_pickled_for_parallel_attacks(fit_task, task, monkeypatch, settings):
    if not find_spec("textattack"):  # which cannot be installed beside transformers 5
        monkeypatch.setitem(sys.modules, "textattack.models.wrappers", SimpleNamespace(ModelWrapper=object))
    classifier, texts = fit_task(defense="standard", epochs=1, **settings), task.data(4).texts
    expected = classifier.probabilities(texts)
    wrapper = pickle.loads(pickle.dumps(classifier.to_textattack()))
    np.testing.assert_array_equal(wrapper(texts), expected)
    assert wrapper(["up0 " * 600]).shape == (1, 2), "and without a warning that it is long"
