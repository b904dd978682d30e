"""The outcome of each attack so far, a line at a time, from which an evaluation resumes. See docs/formats.md."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from robustemb._utils.files import replacing
from robustemb._utils.progress import log
from robustemb._utils.stored import StoredFormat
from robustemb.errors import RobustembError, warn
from robustemb.evaluation.outcomes import Outcome
from robustemb.text import Edit

FORMAT = StoredFormat("robustemb-evaluation", version=2)  # raise it when an attack grows stronger
FIRST_RELEASE = "0.1.0"  # is part of every stored hash of a run, so it must not follow the package's version

Key = tuple[str, str, int]  # a hash of the threats, the attack, and the text's row


class Journal:
    def __init__(self, path: Path | None = None, run: str = "") -> None:
        """Without a `path` it keeps nothing. `run` is a hash of the model, the data and the rules."""
        self.path, self._header = path, json.dumps({**FORMAT.header, "run": run})
        self.outcomes: dict[Key, Outcome] = {}
        # Version 1's attacks were weaker. Its failures are attacked again, and its successes checked and kept.
        self.choices: dict[Key, list[int]] = {}
        if path and path.exists() and (lines := path.read_bytes().splitlines()):
            self._resume(path, lines, run)

    def add(self, key: Key, outcome: Outcome) -> None:
        self.outcomes[key] = outcome
        if self.path is None:
            return
        try:
            with self.path.open("a") as stream:
                stream.write("" if stream.tell() else f"{self._header}\n")
                stream.write(json.dumps({"key": key, **vars(outcome)}) + "\n")
        except OSError as error:
            warn(f"Cannot write {self.path} ({error.strerror}), so this evaluation cannot resume.")
            self.path = None

    def _resume(self, path: Path, lines: list[bytes], run: str) -> None:
        try:
            FORMAT.version_in(header := json.loads(lines[0]), path)
            same = header["run"] == run
        except (ValueError, KeyError, TypeError) as error:
            raise RobustembError(
                f"{path} is not the checkpoint of an evaluation. Delete it, or choose another."
            ) from error
        if not same:
            warn(f"{path} is from an evaluation with another model, data or settings, so this one starts over.")
            path.unlink()
            return
        for line in lines[1:]:
            with suppress(ValueError, KeyError, TypeError):  # a line that was cut short
                entry = json.loads(line)
                key = tuple(entry.pop("key"))
                if "choice" not in entry:
                    self.outcomes[key] = Outcome(**entry | {"edits": [Edit(*each) for each in entry["edits"]]})
                elif entry["choice"]:
                    self.choices[key] = entry["choice"]
        with replacing(path) as new:
            new.write_bytes(b"\n".join([self._header.encode(), *lines[1:], b""]))
        log.info("Resuming after %s attacked text(s), from %s", f"{len(self.outcomes | self.choices):,}", path)


@contextmanager
def journal_at(path: Path | None, run: str) -> Iterator[Journal]:
    """One evaluation at a time keeps it, and it is deleted once that has finished."""
    with ExitStack() as stack:
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(filelock.FileLock(f"{path}.lock", timeout=0))
        except filelock.Timeout:
            log.info("Another evaluation is keeping %s, so this one will not be able to resume", path)
            path = None
        except OSError as error:
            warn(f"Cannot write {path} ({error.strerror}), so this evaluation cannot resume.")
            path = None
        yield Journal(path, run)
        for each in (path, Path(f"{path}.lock")) if path else ():
            with suppress(OSError):  # Windows deletes a lock itself, and only once it is released
                each.unlink()
