import errno
import gzip
import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from gensim.models import KeyedVectors

import robustemb
from helpers import STORED, assert_same, random_vectors
from robustemb import Embeddings, RobustembError, RobustembWarning
from robustemb.embeddings.formats import hdf5

WORDS = ["the", "café", "\xa0.", "\x85", '"', "a,b", "null"]


@pytest.mark.parametrize("name", ["v.txt", "v.vec", "v.bin", "v.h5", "v.txt.gz", "v.vec.gz", "v.bin.xz", "v.txt.bz2"])
def test_every_float32_comes_back_exactly_and_the_bytes_repeat(name):
    random = np.random.default_rng(0)
    original = Embeddings(WORDS, random.normal(size=(7, 40)) * 10.0 ** random.integers(-30, 30, (7, 40)))
    robustemb.save(original, name)
    assert_same(robustemb.load(name), original)
    robustemb.save(original, f"again-{name}")
    assert Path(name).read_bytes() == Path(f"again-{name}").read_bytes()


@pytest.mark.parametrize(
    ("name", "options"), [("v.txt", {"no_header": True}), ("v.vec.gz", {}), ("v.bin", {"binary": True}), ("v.kv", None)]
)
def test_gensim_loads_it(name, options):
    original = random_vectors(WORDS)
    robustemb.save(original, name)
    keyed = KeyedVectors.load(name) if options is None else KeyedVectors.load_word2vec_format(name, **options)
    assert_same(robustemb.load(keyed), original)
    assert len(keyed.most_similar("the")) == len(WORDS) - 1
    assert [path.name for path in Path().iterdir()] == [name]


def test_spaces_become_underscores_without_a_clash():
    original = random_vectors(["new york", "new_york", "a\nb"])
    with pytest.warns(RobustembWarning, match="new_york_"):
        robustemb.save(original, "v.vec")
    assert robustemb.load("v.vec").words == ["new_york_", "new_york", "a_b"]
    robustemb.save(original, "v.h5")
    assert_same(robustemb.load("v.h5"), original)


def test_format_overrides_the_suffix():
    robustemb.save(Embeddings(["a"], [[1, 2.5]]), "v.txt", format="word2vec")
    assert Path("v.txt").read_text() == "1 2\na 1.0 2.5\n"


@pytest.mark.parametrize(
    ("name", "message"),
    [("v.npy", "which format"), ("v.h5.gz", "cannot be compressed"), ("no/v.txt", "does not exist")],
)
def test_refused_outputs(name, message):
    with pytest.raises(RobustembError, match=message):
        robustemb.save(random_vectors(2), name)


@pytest.mark.parametrize(
    ("failure", "seen"), [(OSError(errno.ENOSPC, "full"), RobustembError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_a_failed_write_loses_nothing(monkeypatch, failure, seen):
    def write_half(embeddings, path):
        path.write_text("half")
        raise failure

    robustemb.save(random_vectors(3), "v.h5")
    older = Path("v.h5").read_bytes()
    monkeypatch.setattr(hdf5, "write", write_half)
    with pytest.raises(seen):
        robustemb.save(random_vectors(2), "v.h5")
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"v.h5": older}


@pytest.mark.parametrize("name", ["v.txt", "v.vec", "v.bin", "v.h5", "v.kv", "v.txt.gz"])
def test_an_earlier_vector_file_is_replaced(name):
    robustemb.save(random_vectors(3, dim=2), name)
    older = Path(name).read_bytes()
    robustemb.save(random_vectors(2), name)
    assert Path(name).read_bytes() != older


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notes.txt", b"Call me on 555 123 4567\nabout the 2.5 release\n"),
        ("scores.txt", b"anna 1 2 3\nben 4 5 6\n"),
        ("pytorch_model.bin", b"PK\x03\x04" + bytes(99)),
        ("fasttext.bin", b"\xba\x16\x4f\x2f\x0c\0\0\0"),
        ("keras.h5", b"\x89HDF\r\n\x1a\n" + bytes(99)),
        ("other.kv", pickle.dumps({})),
        ("corpus.txt.gz", gzip.compress(b"some text\n", mtime=0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_no_other_file_is_replaced(name, content):
    Path(name).write_bytes(content)
    with pytest.raises(RobustembError, match="holds something else"):
        robustemb.convert("sample", name)
    assert Path(name).read_bytes() == content


def test_compact_hdf5_keeps_fused_words_fused():
    original = random_vectors(50)
    original.vectors[7], original.vectors[9] = original.vectors[3], 0
    hdf5.write(original, Path("v.h5"), levels=100)
    loaded = robustemb.load("v.h5")
    np.testing.assert_array_equal(loaded["w7"], loaded["w3"])
    assert np.abs(loaded.vectors - original.vectors).max() <= np.abs(original.vectors).max() / 199


@pytest.mark.parametrize("name", ["vectors-v1.h5", "vectors-v1-compact.h5"])
def test_every_stored_version_opens(name):
    loaded = robustemb.load(STORED / name)
    assert_same(loaded, Embeddings(["good", "fine", "new york"], [[1, -0.5], [1, -0.5], [0, 2]]))
    assert loaded.record == {"note": "generated"}


def test_a_newer_version_asks_for_an_upgrade():
    robustemb.save(random_vectors(2), "v.h5")
    with h5py.File("v.h5", "r+") as file:
        file.attrs["version"] = hdf5.FORMAT.version + 1
    with pytest.raises(RobustembError, match="Upgrade"):
        robustemb.load("v.h5")


def test_hdf5_may_not_point_at_another_file():
    for name in ("v.h5", "other.h5"):
        robustemb.save(random_vectors(2), name)
    with h5py.File("v.h5", "r+") as file:
        del file["vectors"]
        file["vectors"] = h5py.ExternalLink("other.h5", "vectors")
    with pytest.raises(RobustembError, match="does not hold 'vectors'"):
        robustemb.load("v.h5")
