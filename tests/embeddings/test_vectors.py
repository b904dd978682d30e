import subprocess
import sys

import numpy as np
import pytest
import torch

import robustemb
from helpers import assert_same, random_vectors
from robustemb import Embeddings, RobustembError
from robustemb.embeddings import rows_by_lower_case


def test_to_gensim_and_back():
    ours = Embeddings(["east", "north", "northeast"], [[1, 0], [0, 1], [1, 1]])
    keyed = ours.to_gensim()
    assert keyed.most_similar("east", topn=1) == [("northeast", pytest.approx(0.5**0.5))]
    assert_same(robustemb.load(keyed), ours)


def test_to_torch_is_frozen():
    ours = random_vectors(5)
    layer = ours.to_torch()
    assert not layer.weight.requires_grad
    np.testing.assert_array_equal(layer(torch.tensor(ours.index["w3"])), ours["w3"])


@pytest.mark.parametrize(
    ("words", "vectors", "message"),
    [(["a"], [[1], [2]], "a row each"), (["a", "a"], [[1], [2]], "repeat: 'a'"), (["a"], [[np.nan]], "not finite")],
)
def test_refuses(words, vectors, message):
    with pytest.raises(RobustembError, match=message):
        Embeddings(words, vectors)


def test_the_lower_case_row_stands_for_its_variants():
    assert rows_by_lower_case(["The", "PARIS", "the", "Paris"]) == {"the": 2, "paris": 1}


def test_the_cuda_kernel_needs_none_of_what_a_bare_gpu_machine_lacks():
    script = """
import sys
sys.modules.update(dict.fromkeys(["faiss", "gensim", "nltk", "polars", "platformdirs", "numba"]))
import numpy, robustemb
from robustemb.refinement import cuda, ftml
ftml.make_optimizer = cuda.CudaAdam
vectors = robustemb.Embeddings(list("abcdef"), numpy.eye(6))
refined = robustemb.train(vectors, synonyms={"a": ["b"]}, device="cpu")
assert (refined["a"] == refined["b"]).all()
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_using_vectors_imports_neither_torch_nor_faiss():
    script = """
import sys, robustemb
from robustemb_cli.main import commands
for line in ("--help", "fit --help", "convert sample a.vec", "convert a.vec a.kv"):
    commands(line.split(), standalone_mode=False)
robustemb.load("a.vec").to_gensim()
assert not {"torch", "faiss", "numba"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_word_is_found_as_the_tokenizer_spells_it_and_its_own_row_comes_first():
    words = ["İf", "if", "İzmir", "cafe\u0301", "❤\ufe0f", "ne\u0301e", "Née", "\ufe0f"]
    wanted = {"if", "izmir", "café", "❤", "née", ""}
    assert rows_by_lower_case(words, wanted) == {"if": 1, "izmir": 2, "café": 3, "❤": 4, "née": 6}
