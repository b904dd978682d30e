import subprocess
import sys
from pathlib import Path

from robustemb._utils.files import replacing


def write(name):
    with replacing(Path(name)) as new:
        new.write_text("whole")


def kill_while_writing(last_step):
    start = "import os, pathlib; from robustemb._utils.files import replacing"
    script = f"{start}\nwith replacing(pathlib.Path('out')) as new: {last_step}"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9


def test_the_scratch_of_a_killed_run_is_cleared_and_that_of_a_live_one_is_not():
    kill_while_writing("new.write_text('half'); os._exit(9)")
    assert len(list(Path().iterdir())) == 1
    with replacing(Path("slow")) as new:
        new.write_text("under way")
        write("quick")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"slow": "under way", "quick": "whole"}


def test_a_folder_that_a_killed_run_had_set_aside_is_never_cleared():
    Path("out").mkdir()
    Path("out/notes").write_text("mine")
    kill_while_writing("new.mkdir(); pathlib.Path.replace = lambda *_: os._exit(9)")
    write("other")
    assert [path.read_text() for path in Path().rglob("notes")] == ["mine"]
