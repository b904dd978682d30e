"""Adversarial texts, and the file in which they are saved."""

import csv
import json
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from robustemb._utils.files import check_output, replacing
from robustemb._utils.stored import Json
from robustemb.data.sheet import inert
from robustemb.errors import RobustembError
from robustemb.evaluation.evaluator import Evaluator, Finding
from robustemb.evaluation.outcomes import Outcome
from robustemb.evaluation.results import Example
from robustemb.text import Edit, body_of, splice

COLUMNS = "row attack synonyms label prediction premise text original marked sample seed threat target_class".split()
_SEPARATORS = {".jsonl": None, ".csv": ",", ".tsv": "\t"}
_SHOWN = 5  # for each threat


def successes(findings: Sequence[Finding]) -> Iterator[tuple[Finding, str, int, Outcome]]:
    """With the attack and the row."""
    for finding in findings:
        for attack, outcomes in finding.outcomes.items():
            yield from ((finding, attack, row, outcome) for row, outcome in outcomes.items() if outcome.won)


def shown(examination: Evaluator, findings: Sequence[Finding]) -> list[Example]:
    """For each threat, a few texts that it broke. The classes take turns, from the rarest."""
    labels, found, sizes = examination.wrapper.labels, [], np.bincount(examination.targets)
    for finding in findings:
        firsts = {row: (attack, outcome) for _, attack, row, outcome in reversed([*successes([finding])])}
        broken = np.array(sorted(firsts), np.int64)
        classes = examination.targets[broken]
        turns = zip_longest(*(broken[classes == n].tolist() for n in sizes.argsort(kind="stable")))
        for row in islice((row for turn in turns for row in turn if row is not None), _SHOWN):
            attack, outcome = firsts[row]
            verdict = labels[examination.targets[row]], labels[outcome.prediction or 0]
            pieces = _pieces(body_of(examination.texts[row]), outcome.edits)
            found.append(Example(" + ".join(finding.threats.names), attack, *verdict, pieces))
    return found


def _pieces(original: str, edits: Sequence[Edit]) -> list[tuple[str, str | None]]:
    pieces, done = list[tuple[str, str | None]](), 0
    for start, end, new in sorted(edits):
        pieces += [(original[done:start], None), (original[start:end], new)]
        done = end
    return [piece for piece in [*pieces, (original[done:], None)] if piece != ("", None)]


def rows(examination: Evaluator, findings: Sequence[Finding], target_class: str | None) -> Iterator[Json]:
    """The adversarial text is under `text`, so that the file is itself a data set; and the edits are [old -> new]."""
    labels = examination.wrapper.labels
    for finding, attack, row, outcome in successes(findings):
        text, threats = examination.texts[row], finding.threats
        original = body_of(text)
        marks = [Edit(start, end, f"[{original[start:end]} -> {new}]") for start, end, new in outcome.edits]
        yield {
            "row": row,
            "attack": attack,
            "synonyms": "".join(threat.title for threat in threats if threat.uses_sets),
            "label": labels[examination.targets[row]],
            "prediction": labels[outcome.prediction or 0],
            **({} if isinstance(text, str) else {"premise": text[0]}),
            "text": splice(original, outcome.edits),
            "original": original,
            "marked": splice(original, marks),
            "sample": len(examination.sample),
            "seed": examination.settings.seed,
            "threat": " + ".join(threats.names),
            "target_class": target_class or "",
        }


def check_target(path: Path, *inputs: object) -> None:
    if path.suffix.lower() not in _SEPARATORS:
        raise RobustembError(f"Cannot tell which format to write {path} in. End its name in .jsonl, .csv or .tsv.")
    check_output(path, inputs)


def save(examples: Sequence[Json], path: Path) -> None:
    with replacing(path) as new, new.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        if separator := _SEPARATORS[path.suffix.lower()]:
            columns = [name for name in COLUMNS if name != "premise" or any(name in each for each in examples)]
            writer = csv.DictWriter(stream, columns, delimiter=separator)
            writer.writeheader()
            writer.writerows({name: inert(value) for name, value in example.items()} for example in examples)
        else:
            stream.writelines(json.dumps(example, ensure_ascii=False) + "\n" for example in examples)
