"""`reproduce`: the papers' tables and figures, and our own."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from robustemb._utils.devices import pick_device
from robustemb._utils.files import StrPath, check_output
from robustemb._utils.processes import Processes
from robustemb.errors import RobustembError, require, warn
from robustemb.experiments.catalog import SIZES, runs_of
from robustemb.experiments.inputs import GeneratedInputs, Inputs, NoDatasetError
from robustemb.experiments.page import SIGNATURE, write_page
from robustemb.experiments.runner import Runner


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
    """Do the runs that some experiments lack, and write a page with our figures beside the papers'.

    A finished run is skipped, and one that was cut short resumes.

    Args:
        experiments: Their names, or "all". `robustemb reproduce` lists them.
        output: The folder for the page, the results and the models.
        size: smoke, which needs no data; cpu, for some hours on two cores; or paper.
        data: A folder with any of imdb, ag_news, snli, yelp5 and yahoo, each holding `train` and `test`.
        glove: The vector file to start from.
        only: A pattern for the names of the runs to do, such as "snli-bow-*".
        report_only: Whether to run nothing, and write the page of the results so far.
        device: auto, cpu, cuda or cuda:N.

    Returns:
        The path of the page.

    Example:
        >>> robustemb.reproduce("ascl-ablations", size="smoke")
        PosixPath('reproduced/results.md')
    """
    if size not in SIZES:
        raise RobustembError(f"size must be one of {', '.join(SIZES)}, not {size!r}.")
    require("matplotlib", "report")
    output, device = Path(output), pick_device(device)
    runs = [run for run in runs_of(experiments) if fnmatchcase(run.name, only) and run.plan(size)]
    processes, work = Processes.joined(device, distributed=True), output / "work" / size
    if output.is_dir():
        check_output(output / "results.md", signature=SIGNATURE)
    if not report_only:
        if not runs:
            raise RobustembError(f"No run of these experiments at the size {size} is named like {only!r}.")
        runner = Runner(size, _inputs(size, data, glove, work), work, output / "results" / size, device, processes)
        missing = set()
        for run in runs:
            try:
                if run.data not in missing:
                    runner.finish(run)
            except NoDatasetError as error:
                missing.add(run.data)
                warn(f"{error}. The runs on {run.data} are left out.")
    return processes.from_leader(lambda: write_page(output, size))


def _inputs(size: str, data: StrPath | None, glove: StrPath | None, work: Path) -> Inputs:
    inputs: Inputs
    if size == "smoke":
        inputs = GeneratedInputs(work)
    elif data and glove and Path(data).is_dir() and Path(glove).exists():
        inputs = Inputs(Path(data), Path(glove))
    else:
        raise RobustembError(
            "Give `glove=`, a vector file, and `data=`, a folder with any of imdb, ag_news, snli, yelp5 and yahoo. "
            'Or try `size="smoke"`, which needs neither.'
        )
    try:
        work.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RobustembError(f"Cannot write in {work}: {error.strerror}.") from error
    return inputs
