"""`reproduce`: the papers' tables and figures, and our own, as data plus one runner."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from robustemb._utils.devices import pick_device
from robustemb._utils.files import StrPath
from robustemb._utils.processes import Processes
from robustemb.errors import RobustembError, require, warn
from robustemb.experiments.catalog import runs_of
from robustemb.experiments.runs import SIZES, Run


def reproduce(
    experiments: str | Sequence[str],
    output: StrPath = "reproduced",
    *,
    size: str = "cpu",
    data: StrPath | None = None,
    glove: StrPath | None = None,
    only: str = "*",
    report_only: bool = False,
    device: str = "auto",
) -> Path:
    """Do the runs that these experiments lack, and write the page of all results in `output`, whose path is given.

    `data` holds a folder for each data set, and `only` is a pattern for the names of the runs to do.
    """
    runs, output = runs_of(experiments), Path(output)
    if size not in SIZES:
        raise RobustembError(f"size must be one of {', '.join(SIZES)}, not {size!r}.")
    require("matplotlib", "report")
    from robustemb.experiments.page import write_page

    processes = Processes.joined(pick_device(device), distributed=True)
    if not report_only:
        chosen = [run for run in runs if fnmatchcase(run.name, only) and run.plan(size)]
        if not chosen:
            raise RobustembError(f"No run of these experiments at the size {size} is named like {only!r}.")
        _run(chosen, output, size, data, glove, device, processes)
    return processes.from_leader(lambda: write_page(output, size))


def _run(
    runs: list[Run],
    output: Path,
    size: str,
    data: StrPath | None,
    glove: StrPath | None,
    device: str,
    processes: Processes,
) -> None:
    from robustemb.experiments.inputs import GeneratedInputs, Inputs, NoDatasetError
    from robustemb.experiments.runner import Runner

    work = output / "work" / size
    if size == "smoke":
        inputs: Inputs = GeneratedInputs(work)
    elif data and glove and Path(data).is_dir() and Path(glove).exists():
        inputs = Inputs(Path(data), Path(glove), work)
    else:
        raise RobustembError(
            "Give `glove=`, a vector file, and `data=`, a folder with any of imdb, ag_news, snli, yelp5 and yahoo. "
            'Or try `size="smoke"`, which needs neither.'
        )
    try:
        work.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RobustembError(f"Cannot write in {output}: {error.strerror}.") from error
    runner, missing = Runner(size, inputs, output / "results" / size, device, processes), set()
    for run in runs:
        try:
            if run.data not in missing:
                runner.finish(run)
        except NoDatasetError as error:
            missing.add(run.data)
            warn(f"{error}. The runs on {run.data} are left out.")
