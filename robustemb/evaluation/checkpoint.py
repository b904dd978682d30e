"""Keeps the outcome of each attack so far, a line at a time, so that an evaluation can resume."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import filelock

from robustemb._utils.files import atomic_write
from robustemb._utils.progress import log
from robustemb._utils.versions import StoredFormat
from robustemb.errors import RobustembError, warn
from robustemb.text import Edit

FORMAT = StoredFormat("robustemb-evaluation", version=2)  # Raise it when an attack grows stronger.
SIGNATURE = rb'\A\{"format": "robustemb-evaluation"'

Key = tuple[str, str, int]  # It holds a hash of the threats, the attack's name, and the text's row.


class AttackOutcome(NamedTuple):
    """What one attack made of one text.

    Attributes:
        prediction: The wrong class, if the attack won.
        count: How many edits it made. Two threats may edit one word, so this can be more than `len(edits)`.
        edits: What turns the original into the adversarial text.
    """

    queries: int = 0
    out_of_queries: bool = False
    prediction: int | None = None
    count: int = 0  # type: ignore[assignment]
    edits: Sequence[Edit] = ()

    @property
    def won(self) -> bool:
        return self.prediction is not None


class Checkpoint:
    """The outcomes of one run, where `run` is a hash of the model, the data and the rules.

    Without a path it keeps them in memory only.
    """

    def __init__(self, path: Path | None = None, run: str = "") -> None:
        self.path = path
        self._header = json.dumps({**FORMAT.header, "run": run})
        self.outcomes: dict[Key, AttackOutcome] = {}
        # Version 1's attacks were weaker. Its failures are attacked again, and its successes are checked and kept.
        self.choices: dict[Key, list[int]] = {}
        if path and path.exists() and (lines := path.read_bytes().splitlines()):
            self._resume(path, lines, run)

    def add(self, key: Key, outcome: AttackOutcome) -> None:
        """Keep an outcome, and append it to the file."""
        self.outcomes[key] = outcome
        if self.path is None:
            return
        try:
            with self.path.open("a") as stream:
                if not stream.tell():
                    print(self._header, file=stream)
                print(json.dumps({"key": key, **outcome._asdict()}), file=stream)
        except OSError as error:
            warn(f"Cannot write {self.path} ({error.strerror}), so this evaluation cannot resume.")
            self.path = None

    def _resume(self, path: Path, lines: list[bytes], run: str) -> None:
        try:
            FORMAT.version_in(header := json.loads(lines[0]), path)
            same_run = header["run"] == run
        except (ValueError, KeyError, TypeError) as error:
            raise RobustembError(f"{path} is not the checkpoint of an evaluation. Delete it.") from error
        if not same_run:
            warn(f"{path} is from an evaluation with another model, data or settings, so this one starts over.")
            path.unlink()
            return
        for line in lines[1:]:
            with suppress(ValueError, KeyError, TypeError):  # A line may have been cut short.
                entry = json.loads(line)
                key = tuple(entry.pop("key"))
                if "choice" not in entry:
                    self.outcomes[key] = AttackOutcome(**entry | {"edits": [Edit(*edit) for edit in entry["edits"]]})
                elif entry["choice"]:
                    self.choices[key] = entry["choice"]
        with atomic_write(path) as new:
            new.write_bytes(b"\n".join([self._header.encode(), *lines[1:], b""]))
        log.info("Resuming after %s attacked text(s), from %s", f"{len(self.outcomes | self.choices):,}", path)


@contextmanager
def open_checkpoint(path: Path | None, run: str) -> Iterator[Checkpoint]:
    """Hold a checkpoint for one evaluation at a time, and delete it once that has finished."""
    with ExitStack() as stack:
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(filelock.FileLock(f"{path}.lock", timeout=0))
        except OSError as error:
            cause = error.strerror or "another evaluation holds it"
            log.info("Cannot write %s (%s), so this evaluation cannot resume", path, cause)
            path = None
        yield Checkpoint(path, run)
        if path:
            with suppress(OSError):  # Windows deletes a lock itself, and only once it is released.
                path.unlink(missing_ok=True)
                Path(f"{path}.lock").unlink()
