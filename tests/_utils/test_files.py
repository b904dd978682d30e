import os
import subprocess
import sys
from pathlib import Path

import pytest

from robustemb import RobustembError
from robustemb._utils.files import atomic_write, check_output


def write(name):
    with atomic_write(Path(name)) as new:
        new.write_text("whole")


def kill_while_writing(last_step):
    start = "import os, pathlib; from robustemb._utils.files import atomic_write"
    script = f"{start}\nwith atomic_write(pathlib.Path('out')) as new: {last_step}"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9


def test_the_scratch_of_a_killed_run_is_cleared_and_that_of_a_live_one_is_not():
    kill_while_writing("new.write_text('half'); os._exit(9)")
    assert len(list(Path().iterdir())) == 1
    with atomic_write(Path("slow")) as new:
        new.write_text("under way")
        write("quick")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"slow": "under way", "quick": "whole"}


def test_a_folder_that_a_killed_run_had_set_aside_is_never_cleared():
    Path("out").mkdir()
    Path("out/notes").write_text("mine")
    kill_while_writing("new.mkdir(); pathlib.Path.replace = lambda *_: os._exit(9)")
    write("other")
    assert [path.read_text() for path in Path().rglob("notes")] == ["mine"]


def test_only_a_file_with_the_signature_or_an_empty_one_may_be_replaced():
    for name, content in {"ours": "<!-- report -->", "empty": "", "theirs": "text,label"}.items():
        Path(name).write_text(content)
    check_output(Path("ours"), signature=rb"^<!-- report")
    check_output(Path("empty"))
    for signature in None, rb"^<!-- report", lambda path: False:
        with pytest.raises(RobustembError, match="holds something else"):
            check_output(Path("theirs"), signature=signature)


@pytest.mark.skipif(os.name != "posix", reason="needs Unix permissions")
def test_new_files_get_ordinary_permissions_and_a_private_output_stays_private():
    Path("plain").touch()
    with atomic_write(Path("out")) as new:
        new.mkdir()
        (new / "weights").touch(0o600)
    assert Path("out/weights").stat().st_mode == Path("plain").stat().st_mode
    Path("private").touch(0o600)
    write("private")
    assert Path("private").stat().st_mode & 0o777 == 0o600
