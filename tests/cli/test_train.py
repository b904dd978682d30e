import subprocess
import sys
from pathlib import Path

import gensim
import numpy as np
import pytest

import robustemb
from helpers import contents, random_vectors
from robustemb.embeddings import sources as vector_sources

COMMAND = [sys.executable, "-m", "robustemb_cli"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")


def test_the_sample_refines_and_the_printed_line_loads_it(run):
    result = run("train", "--glove", "sample")
    assert "Warning" not in result.output
    assert "Refining" in result.stderr
    assert "swaps from wordnet," in result.stdout
    keyed = eval(result.stdout.partition("Load it")[2], {"gensim": gensim})
    assert keyed.index_to_key == robustemb.load("sample").words
    np.testing.assert_array_equal(keyed["movie"], keyed["film"])
    assert keyed.similarity("love", "hate") < 0.7
    assert vector_sources.locate("sample").stat().st_size <= 4_000_000


def test_without_counter_fitted_the_summary_warns_too(run):
    run("convert", "sample", "my.vec.gz")
    Path("keep.txt").write_text("film\n")
    result = run("train", "--glove", "my.vec.gz", "--steps", 20, "--protect", "keep.txt", "--protect", "love,hate")
    for stream in (result.stdout, result.stderr):
        assert "NOT stop the published attacks" in stream
        assert "--synonyms counterfitted_neighbors.json" in stream
    before, after = robustemb.load("sample"), robustemb.load("my.robust.txt")
    assert [np.array_equal(before[word], after[word]) for word in ("film", "hate", "movie")] == [True, True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o v.txt", "would overwrite the input"),
        ("-o link.txt", "would overwrite the input"),
        ("-o s.txt --synonyms s.txt", "would overwrite the input"),
        ("-o v.txt/out.txt", "Cannot write"),
        ("-o out.docx", "which format"),
        ("--synonyms counter-fitted", "Get that file"),
        ("--device cuda:99", "No GPU"),
        ("--encoding klingon --synonyms s.txt", "Unknown encoding"),
    ],
)
def test_refused_before_the_work_starts(run, arguments, message):
    robustemb.save(random_vectors(5), "v.txt")
    Path("link.txt").hardlink_to("v.txt")
    Path("s.txt").write_text("w0 w1\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run("train", "--glove", "v.txt", *arguments.split(), status=1)
    assert message in result.stderr
    assert "Reading" not in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_token_cannot_drive_the_terminal(run):
    Path("v.txt").write_text("a 1 2\nb 1 2\nc 1 \x1b[2J\n")
    assert "\x1b" not in run("convert", "v.txt", "o.txt", status=1).output


@posix_only
@pytest.mark.parametrize("name", ["o.txt", "o.vec.gz", "o.bin", "o.h5", "o.kv"])
def test_a_disk_that_fills_up(name):
    import resource

    robustemb.save(random_vectors(5), name)
    before = contents(".")
    result = subprocess.run(
        [*COMMAND, "convert", "sample", name],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
    )
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert f"Cannot write {name}" in result.stderr
    assert contents(".") == before
