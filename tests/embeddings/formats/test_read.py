import bz2
import gzip
import lzma
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.test.utils import datapath

import robustemb
from helpers import SHARED, assert_same, needs_shared, random_vectors
from robustemb import Embeddings, RobustembError, RobustembWarning
from robustemb.embeddings.formats import hdf5, text

CLEAN = "one 0.5 -1 2\ntwo 1e-05 0 -0.25\nthré 3 4 5\n"
EXPECTED = Embeddings(["one", "two", "thré"], [[0.5, -1, 2], [1e-5, 0, -0.25], [3, 4, 5]])


def read(content, name="v.txt", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return robustemb.load(name, **options)


def pack(name, members):
    with zipfile.ZipFile(name, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "3 3\n" + CLEAN.replace("\n", " \n"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("\n", "\n \n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "   "),
        "".join(line.replace(" ", "\t", 1) for line in CLEAN.splitlines(keepends=True)),
    ],
)
def test_as_people_save_it(content):
    assert_same(read(content), EXPECTED)


def test_a_title_is_skipped_aloud():
    with pytest.warns(RobustembWarning, match="My vectors"):
        assert_same(read("My vectors\n\n3 3\n" + CLEAN), EXPECTED)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, bytes])
@pytest.mark.parametrize("name", ["v.TXT.GZ", "v.txt"])
def test_compression_is_told_by_content(compress, name):
    assert_same(read(compress(CLEAN.encode()), name), EXPECTED)


def test_zipped():
    pack("v.zip", {"__MACOSX/._v.txt": "junk", "v.txt": CLEAN})
    assert_same(robustemb.load("v.zip"), EXPECTED)


def test_a_member_is_picked_by_its_path():
    pack("v.zip", {"a.txt": "x 1 2\n", "b.txt": CLEAN})
    with pytest.raises(RobustembError, match=r"'a.txt', 'b.txt'. Pick one .* v.zip.a.txt"):
        robustemb.load("v.zip")
    assert_same(robustemb.load("v.zip/b.txt"), EXPECTED)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding_must_be_named(encoding):
    with pytest.raises(RobustembError, match=r"not UTF-8.*`encoding=`"):
        read(CLEAN.encode(encoding))
    assert_same(read(CLEAN.encode(encoding), encoding=encoding), EXPECTED)


@pytest.mark.parametrize("blank", ["", "\n"], ids=["fast", "careful"])
def test_odd_tokens_are_kept(blank):
    words = ["a", ".\xa0.", "\xa0", "\x85", "\u2028", '"', "#", "null", "NaN", "2019", "1,5", "\\", "\x1c"]
    assert read("".join(f"{word} 1 2 3\n{blank}" for word in words)).words == words


def test_a_token_with_a_space():
    assert read(CLEAN + "new york 1 2 3\n").words[-1] == "new york"


def test_the_first_of_a_repeated_token_is_kept():
    with pytest.warns(RobustembWarning, match=r"'two'.*shift"):
        assert_same(read(CLEAN + "two 9 9 9\n"), EXPECTED)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CLEAN + "four 1 2\n", "v.txt", "v.txt, line 4: 2 numbers where other lines have 3. The file looks cut off"),
        ("four 1 2\n" + CLEAN, "v.txt", "line 1: 2 numbers"),
        (CLEAN + "four 1 2 3 4\n", "v.txt", "line 4: 4 numbers"),
        ("four 1 2 3 4\n" + CLEAN, "v.txt", "line 1: 4 numbers"),
        (CLEAN + "four 1 inf 3\n", "v.txt", "line 4: inf is not a finite"),
        (CLEAN + "four 1 1e99 3\n", "v.txt", "line 4: 1e99 is not a finite"),
        (CLEAN + "four 1 #N/A 3\n", "v.txt", "line 4: '#N/A' is not a number"),
        (CLEAN.replace(".", ","), "v.txt", "line 1: 0,5 has a decimal comma"),
        (CLEAN.replace("\n", "\r"), "v.txt", "carriage return"),
        ("7 3\n" + CLEAN, "v.vec", "promises 7 rows, not 3. The file looks cut off"),
        ("2 3\n" + CLEAN, "v.vec", "Correct the header"),
        ("99999999999 300\n" + CLEAN, "v.vec", "GB of memory"),
        pytest.param("x" * (2 << 20), "v.txt", "line 1 is longer than 1 MB", id="one long line"),
        pytest.param(CLEAN * 50 + "x" * (2 << 20) + " 1 2 3\n", "v.txt", "line 151 is longer", id="a long word"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "v.txt.gz", "cut off"),
        (bz2.compress(CLEAN.encode())[:-12], "v.txt.bz2", "cut off"),
        (b"PK\x03\x04" + bytes(40), "v.zip", "cut off"),
        (b"PK\x03\x04" + bytes(40), "v.txt", "is a zip archive"),
        ("<!DOCTYPE html><p>Not Found", "v.zip", "web page"),
        ("", "v.txt", "is empty"),
        ("Dear reader,\nhello\n", "v.txt", "not a vector file"),
        (pickle.dumps({}), "v.kv", "(?s)pickle.*save_word2vec_format"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "v.bin", "(?s)fastText.*load_facebook_vectors"),
        (b"2 1\na " + bytes(4) + b"caf\xc3 " + bytes(4), "v.bin", "row 2: .*caf.* is cut inside a letter"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 5\n", "v.txt", "Git LFS pointer"),
        (b"\x93NUMPY\x01\0", "v.npy", "is a NumPy array"),
        (b"\xfd7zXZ\0\0", "v.txt.xz", "cut off"),
        (b"2 2\na " + bytes(8) + b"b " + bytes(3), "v.bin", "cut off"),
        (b"\x89HDF\r\n\x1a\n" + bytes(50), "v.h5", "cut off or damaged"),
    ],
)
def test_refused(content, name, message):
    with pytest.raises(RobustembError, match=message):
        read(content, name)


@pytest.mark.parametrize("name", ["lee_fasttext.bin", "lee_fasttext_new.bin"])
def test_a_fasttext_model_of_any_age_is_named(name):
    with pytest.raises(RobustembError, match="is a fastText model"):
        robustemb.load(datapath(name))


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("words", [["a", " ", "b"], [" ", "a", "b"]])
def test_a_space_may_be_a_word(words, binary):
    original = random_vectors(words, dim=3)
    original.to_gensim().save_word2vec_format("v.bin", binary=binary)
    assert_same(robustemb.load("v.bin"), original)


@pytest.mark.parametrize("heading", ["word 0 1 2", " 0 1 2", "token\t1\t2\t3"])
def test_column_names_are_no_word(heading):
    with pytest.warns(RobustembWarning, match="skipped"):
        assert_same(read(f"{heading}\n{CLEAN}"), EXPECTED)


def test_gensims_empty_row_for_a_repeated_word_is_left_out():
    Path("v.txt").write_text(CLEAN + "two 9 9 9\n", encoding="utf-8")
    keyed = KeyedVectors.load_word2vec_format("v.txt", no_header=True)
    assert keyed.index_to_key[-1] is None
    assert_same(robustemb.load(keyed), EXPECTED)


@pytest.mark.parametrize("levels", [None, 127])
def test_a_flipped_bit_in_hdf5_is_refused_or_changes_nothing(levels):
    hdf5.write(random_vectors(20), Path("v.h5"), levels=levels)
    original, content, refused = robustemb.load("v.h5"), Path("v.h5").read_bytes(), 0
    for at in range(0, len(content), 29):
        try:
            assert_same(read(content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :], "v.h5"), original)
        except RobustembError:
            refused += 1
    assert refused > 50


def test_a_missing_file():
    with pytest.raises(RobustembError, match=r"Cannot read nowhere\.txt"):
        robustemb.load("nowhere.txt")


def test_batches_of_any_size_give_the_same_rows_and_line_numbers(monkeypatch):
    original = random_vectors(300, dim=5)
    lines = [f"{word} {' '.join(map(str, original[word]))}\n" for word in original.words]
    lines.insert(100, "\n")
    for size in np.random.default_rng(0).integers(1, 120, 8):
        monkeypatch.setattr(text, "_BATCH_LINES", int(size))
        assert_same(read("".join(lines)), original)
        with pytest.raises(RobustembError, match="line 251:"):
            read("".join([*lines[:250], "short 1\n", *lines[250:]]))


@pytest.mark.parametrize(("name", "binary"), [("v.vec", False), ("v.bin", True), ("v.bin.gz", True)])
def test_reads_what_gensim_writes(name, binary):
    original = random_vectors(["the", "café", "\xa0", "nan"])
    original.to_gensim().save_word2vec_format(name, binary=binary)
    assert_same(robustemb.load(name), original)


@needs_shared
def test_real_files():
    clean = robustemb.load(SHARED / "inputs/clean.txt")
    for path in (SHARED / "inputs/same").iterdir():
        assert_same(robustemb.load(path), clean)
    for path in (SHARED / "inputs/refused").iterdir():
        with pytest.raises(RobustembError, match=path.name):
            robustemb.load(path)
    assert robustemb.load(SHARED / "data/glove/glove.840B.300d.first100.txt").vectors.shape == (100, 300)
