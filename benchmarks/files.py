"""Reading, writing and the whole `train` command, against gensim, on a GloVe text file.

python benchmarks/files.py glove.2m.txt
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

from common import ratio, seconds, table
from gensim.models import KeyedVectors

import robustemb

PART = 10_000  # gensim is timed on this many rows, and its time is scaled.


def head(source: Path, rows: int, target: Path) -> Path:
    with source.open("rb") as lines, target.open("wb") as out:
        out.writelines(itertools.islice(lines, rows))
    return target


def command(*arguments: object) -> tuple[float, float, float]:
    """Return the seconds, CPU seconds and peak gigabytes of one run of the command line, on Linux."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "robustemb_cli", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def cpu_seconds(work: Callable[[], object]) -> float:
    """Return the least CPU time of three runs. Unlike the clock, it does not flatter us when the machine is busy."""
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=3))


def measure(glove: Path, scratch: Path) -> Iterator[list[str]]:
    with glove.open("rb") as lines:
        total = sum(1 for _ in lines)
    part, out = head(glove, PART, scratch / "part.txt"), scratch / "out.txt"
    gensim_read = cpu_seconds(lambda: KeyedVectors.load_word2vec_format(part, no_header=True))

    # A child's peak counts its parent's at the fork, so the commands run before this process grows.
    command("train", "--glove", "sample", "-o", out)  # This compiles the kernels, as a user's first run does once.
    out.unlink()
    took, cpu, peak = command("train", "--glove", glove, "-o", out)
    out.unlink()
    yield [
        *ratio(f"`train`, {total:,} rows, against gensim's load", took, gensim_read * total / PART),
        f"{peak:.2f} GB",
    ]
    yield [*ratio("The same in CPU time", cpu, gensim_read * total / PART), ""]
    yield [*ratio("The same against a plain copy", took, seconds(lambda: shutil.copyfile(glove, out))), ""]
    out.unlink()

    vectors = robustemb.load(part)
    gensim_write = cpu_seconds(lambda: vectors.to_gensim().save_word2vec_format(out, write_header=False))
    yield [*ratio(f"Read {PART:,} rows, CPU time", cpu_seconds(lambda: robustemb.load(part)), gensim_read), ""]
    yield [
        *ratio(f"Write {PART:,} rows, CPU time", cpu_seconds(lambda: robustemb.save(vectors, out)), gensim_write),
        "",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("glove", type=Path)
    glove = parser.parse_args().glove
    with tempfile.TemporaryDirectory(dir=glove.parent) as scratch:
        table(["Work", "Ours", "Against", "Ratio", "Peak memory"], measure(glove, Path(scratch)))
