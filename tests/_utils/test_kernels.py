"""What a server does to the kernels. Each case has a process of its own, since a failure kills that."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

KERNEL = """
import numpy as np
from numba import prange
from robustemb._utils.kernels import kernel

@kernel(parallel=True)
def sums(count):
    found = np.zeros(4)
    for lane in prange(4):
        for n in range(count):
            found[lane] += n % 7
    return found, found + 1
"""


def passes(script, *arguments, **environment):
    Path("script.py").write_text(script)
    two_threads = {"OMP_NUM_THREADS": "2", "NUMBA_NUM_THREADS": "2"}
    command = [sys.executable, "script.py", *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | two_threads | environment, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()


def test_where_no_folder_can_be_written():
    for name in ("__pycache__", "home"):
        Path(name).touch()  # not even root can make a folder there
    home = str(Path("home").resolve())
    passes(KERNEL + "assert sums(8)[0][3] == 21", HOME=home, XDG_CACHE_HOME=home, NUMBA_CACHE_DIR=home)


def test_compiling_is_announced_and_loading_is_not():
    script = "import logging; logging.basicConfig(filename='log', level='INFO', format='%(message)s')" + KERNEL
    for _ in range(2):
        passes(script + "sums(8)", NUMBA_CACHE_DIR="cache")
    assert Path("log").read_text() == "Compiling the kernel sums, once after an install\n"


@pytest.mark.skipif(os.name == "nt", reason="needs setitimer")
def test_threads_at_once_and_a_signal_inside():
    script = """
import signal
from concurrent.futures import ThreadPoolExecutor

with ThreadPoolExecutor(4) as pool:
    assert {found[0][3] for found in pool.map(sums, [7_000_000] * 12)} == {21_000_000}
signal.signal(signal.SIGALRM, signal.default_int_handler)  # as the command has it for SIGTERM
try:
    signal.setitimer(signal.ITIMER_REAL, 0.02)
    while True:
        sums(70_000_000)
except KeyboardInterrupt:
    assert sums(8)[0][3] == 21
"""
    passes(KERNEL + script, NUMBA_THREADING_LAYER="workqueue", NUMBA_CACHE_DIR="cache")
    assert list(Path("cache").rglob("*.nbi"))


@pytest.mark.skipif(sys.platform != "linux", reason="only there do servers fork")
def test_a_forked_worker_predicts(fit_task, task):
    fit_task("model", defense="standard", size=128, epochs=1)
    script = """
import multiprocessing, sys
import numpy as np
import robustemb

model, texts = robustemb.Classifier.load("model", device="cpu"), sys.argv[1:]
expected = model.probabilities(texts)
check = lambda: np.testing.assert_allclose(model.probabilities(texts), expected, atol=1e-6)
worker = multiprocessing.get_context("fork").Process(target=check, daemon=True)
worker.start()
worker.join(200)
assert worker.exitcode == 0
"""
    passes(script, *task.data(100).texts)
