"""A streamed file must give what a loaded one gives: the same vectors, warnings and errors."""

import copy
import gzip
import hashlib
import random
import re
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest

import robustemb
from helpers import assert_same, random_vectors, triples
from robustemb import RobustembError
from robustemb.embeddings import rows_by_lower_case, subsets
from robustemb.embeddings.formats import number_check, text
from robustemb.embeddings.subsets import replace_vectors

WORDS = [
    *"the Film of a to in is on it".split(),
    *(f"w{n}" for n in range(143)),
    "film",
    "W139",
    "caf\xe9\xa0x",
    "movie",
    "MOVIE",
    "last",
]
SYNONYMS = triples(15) | {"film": ["movie"], "w139": ["w100"]}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(subsets, "MEASURED_ROWS", 60)
    monkeypatch.setattr(text, "_BATCH_LINES", 12)


@pytest.fixture
def lines():
    vectors = random_vectors(WORDS, dim=8)
    vectors["MOVIE"][:], vectors["w120"][0] = vectors["movie"], -1.5e-7
    return [" ".join([word, *(f"{number:.5g}" for number in vectors[word])]).encode() + b"\n" for word in WORDS]


@pytest.fixture
def both_ways(monkeypatch):
    """The result of some work when files are streamed, once it has been compared with that when they are not."""

    def outcome(work, limit):
        monkeypatch.setattr(subsets, "_MIN_STREAMED_BYTES", limit)
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                result = work()
                found = result.record, len(result), result.dim, result.words, result.vectors.tolist()
            except RobustembError as error:
                result, found = error, str(error)
        return result, (found, [str(each.message) for each in caught])

    def compare(work):
        (_, expected), (result, found) = outcome(work, 1 << 40), outcome(work, 0)
        assert found == expected
        return result

    return compare


def followed(result):
    return result["MOVIE"].tolist() == result["movie"].tolist() != robustemb.load("in.txt")["movie"].tolist()


def train(output="out.txt", source="in.txt"):
    """Stands in for `robustemb.train`, and gives `movie` and `w139` the vector of `film`."""
    part = subsets.load_subset(source, lambda _: {"film", "movie", "w139", "w121"}, output, None, "utf-8")
    rows = rows_by_lower_case(part.embeddings.words, {"movie", "w139"})
    replace_vectors(part.embeddings, rows, np.tile(part.embeddings["film"] / 3, (len(rows), 1)), "close")
    return part.finish({"sha256": part.sha256(), "ranks": part.ranks[list(rows.values())].tolist()})


def test_only_changed_rows_are_printed_anew(lines, both_ways):
    lines[130] = b"w121" + b" 0.50" * 8 + b"\n"
    Path("in.txt").write_bytes(b"".join(lines))
    result = both_ways(train)
    assert Path("out.txt").read_bytes().splitlines(keepends=True)[:148] == lines[:148]
    assert result.record["sha256"] == hashlib.sha256(b"".join(lines)).hexdigest()
    assert followed(result)
    assert_same(result, robustemb.load("out.txt"))


def test_a_header_closing_spaces_and_repeated_words(lines, both_ways):
    lines = [b"160 8\n", *lines[:90], lines[70], *lines[90:], lines[3]]
    Path("in.txt").write_bytes(b"".join(lines).replace(b"\n", b" \n"))
    assert isinstance(both_ways(lambda: train("out.vec")), subsets.LazyEmbeddings)
    assert Path("out.vec").read_bytes().startswith(b"158 8\n")


@pytest.mark.parametrize("row", [0, 130, -1])
@pytest.mark.parametrize(
    "line",
    [
        *(
            b"x" + b" 0.5" * 7 + end
            for end in [b"\n", b" 1 2\n", b" nan\n", b" 1e99\n", b" 1.2.3\n", b" 1,5\n", b" 0."]
        ),
        *(word + b" 0.5" * 8 + b"\n" for word in [b"", b"\xff", b"\xef\xbb\xbfx"]),
        b"\n",
        b"word 0 1 2 3 4 5 6 7\n",
        b"9 8\n",
    ],
)
def test_odd_and_bad_lines_are_treated_alike(lines, both_ways, row, line):
    lines[row] = line
    Path("in.txt").write_bytes(b"".join(lines))
    both_ways(train)


@pytest.mark.parametrize("output", ["out.vec", "out.txt.gz"])
@pytest.mark.parametrize(
    ("change", "streamed"),
    [
        (gzip.compress, True),
        (lambda content: b"\xef\xbb\xbf" + content.rstrip(), True),
        (lambda content: content.replace(b"\n", b"\r\n"), False),
    ],
)
def test_any_text_file_goes_to_any_other(lines, both_ways, change, streamed, output):
    Path("in.txt").write_bytes(change(b"".join(lines)))
    result = both_ways(lambda: train(output))
    assert followed(result)
    assert isinstance(result, subsets.LazyEmbeddings) == streamed


def test_a_member_of_a_zip_is_streamed(lines, both_ways):
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.writestr("a.txt", b"".join(lines))
        archive.writestr("b.txt", b"x 1 2 3")
    result = both_ways(lambda: train(source="in.zip/a.txt"))
    assert (isinstance(result, subsets.LazyEmbeddings), result.words) == (True, WORDS)


def test_a_word_with_a_space_is_renamed_without_a_clash(lines, monkeypatch):
    lines[120], lines[140] = (word + b" 0.5" * 8 + b"\n" for word in (b"a b", b"a_b"))
    Path("in.txt").write_bytes(b"".join(lines))
    monkeypatch.setattr(subsets, "_MIN_STREAMED_BYTES", 0)
    with pytest.warns(robustemb.RobustembWarning, match="a_b_"):
        train()
    assert robustemb.load("out.txt").words[120:141:20] == ["a_b_", "a_b"]


def test_download_onto(lines, both_ways):
    Path("in.txt").write_bytes(b"".join(lines))
    robustemb.train("in.txt", "mine.h5", synonyms=SYNONYMS)
    robustemb.publish("mine.h5", "site")
    result = both_ways(lambda: robustemb.download("mine", "out.txt", source="site", onto="in.txt"))
    assert isinstance(result, subsets.LazyEmbeddings) and followed(result)


def test_the_result_outlives_its_file_and_can_be_copied(lines, monkeypatch):
    Path("in.txt").write_bytes(b"".join(lines))
    expected = train()
    monkeypatch.setattr(subsets, "_MIN_STREAMED_BYTES", 0)
    result = train()
    Path("out.txt").unlink()
    assert_same(copy.deepcopy(result), expected)


def test_the_check_of_numbers_agrees_with_a_regular_expression():
    draw, plain = random.Random(0), re.compile(rb"( -?\d\d?(\.\d+)?(e-\d\d?)?){2}")
    agreed = []
    for _ in range(5000):
        line = bytearray(b"".join(draw.choices([b" 1", b" -0.25", b" 12.5e-07", b" -33", b" 4e-1"], k=2)))
        for _ in range(draw.randrange(3)):
            at = draw.randrange(1, len(line))
            line[at : at + draw.randrange(2)] = draw.choice([b"", b"1", b"1", b" ", b".", b"-", b"e", b"+", b"x"])
        agreed.append(number_check.are_plain([b"1 2", bytes(line[1:]), b"-3.5 4"][: draw.randint(2, 3)], 2))
        assert agreed[-1] == bool(plain.fullmatch(line)), line
    assert 0.3 < np.mean(agreed) < 0.7
