import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it sends POSIX signals")


def stopped_by(sent, command, after):
    """Return a command's exit status and messages, once it has been sent a signal. It never outlives the test."""
    process = subprocess.Popen(
        [sys.executable, *command],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job starts with it ignored.
    )
    try:
        assert any(line.startswith(after) for line in process.stderr)
        process.send_signal(sent)
        said = process.communicate(timeout=60)[1]
    finally:
        process.kill()
    return process.returncode, said


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_command_and_leaves_no_file(sent):
    command = "-m robustemb_cli train --glove sample --steps 100000".split()
    status, said = stopped_by(sent, command, after="Reading")
    assert (status, "Traceback" in said, list(Path().iterdir())) == (130, False, [])


SWALLOWING = """
import sys, time
from robustemb_cli.main import commands, main

class Finalized:
    def __del__(self):  # Python discards what is raised here, as it does in numba's callbacks while they compile.
        print("Waiting", file=sys.stderr, flush=True)
        time.sleep(600)

@commands.command()
def wait():
    Finalized()
    time.sleep(600)

main()
"""


def test_a_signal_that_lands_in_a_finalizer_is_not_lost():
    status, said = stopped_by(signal.SIGINT, ["-c", SWALLOWING, "wait"], after="Waiting")
    assert (status, "Traceback" in said) == (130, False)
