"""Adversarial texts: those that a result shows, the file that keeps them all, and trying that file on another model."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robustemb._utils.files import replacing
from robustemb._utils.stored import Json
from robustemb.data import Dataset
from robustemb.data.labels import folded
from robustemb.embeddings import Ints
from robustemb.errors import RobustembError
from robustemb.evaluation.checkpoint import Outcome
from robustemb.evaluation.evaluator import Evaluator, ThreatRun, shuffled
from robustemb.evaluation.metrics import share
from robustemb.evaluation.results import Example, Transfer, WeightedWord
from robustemb.inference.explanation import explain
from robustemb.text import Edit, Text, body_of, splice, tokenize, with_body

SIGNATURE = rb'\A(\xef\xbb\xbf)?(row[,\t]attack[,\t]synonyms[,\t]|\{"row": \d+, "attack": )'

_COLUMNS = "row attack synonyms label prediction premise text original marked sample seed threat target_class".split()
_SEPARATORS = {".jsonl": None, ".csv": ",", ".tsv": "\t"}
_FORMULA = re.compile(r'\A(?="*(=|[-+@](?![\d.]*$)))')  # But -1 is a number, and often a label.
_EXAMPLES_PER_THREAT, _WORDS_PER_EXPLANATION = 5, 6


def pick_examples(evaluator: Evaluator, runs: Sequence[ThreatRun], *, explained: bool) -> Iterator[Example]:
    """Yield a few texts that each threat broke. The classes take turns, from the rarest."""
    labels, sizes = evaluator.wrapper.labels, np.bincount(evaluator.targets)
    for run in runs:
        firsts = {row: (attack, outcome) for attack, row, outcome in reversed([*_successes(run)])}
        broken = np.array(sorted(firsts), np.int64)
        classes = evaluator.targets[broken]
        turns = zip_longest(*(broken[classes == n].tolist() for n in sizes.argsort(kind="stable")))
        for row in islice((row for turn in turns for row in turn if row is not None), _EXAMPLES_PER_THREAT):
            (attack, outcome), text = firsts[row], evaluator.texts[row]
            names = labels[evaluator.targets[row]], labels[outcome.prediction or 0]
            example = Example(" + ".join(run.threats.names), attack, *names, _pieces(body_of(text), outcome.edits))
            if explained:
                example.why_label = _strongest_words(evaluator, text)
                example.why_prediction = _strongest_words(
                    evaluator, with_body(text, splice(body_of(text), outcome.edits))
                )
            yield example


def _successes(run: ThreatRun) -> Iterator[tuple[str, int, Outcome]]:
    for attack, outcomes in run.outcomes.items():
        yield from ((attack, row, outcome) for row, outcome in outcomes.items() if outcome.won)


def _pieces(original: str, edits: Sequence[Edit]) -> list[tuple[str, str | None]]:
    pieces, done = list[tuple[str, str | None]](), 0
    for start, end, new in sorted(edits):
        pieces += [(original[done:start], None), (original[start:end], new)]
        done = end
    return [piece for piece in [*pieces, (original[done:], None)] if piece != ("", None)]


def _strongest_words(evaluator: Evaluator, text: Text) -> list[WeightedWord]:
    """Return the words that weigh most for or against the answer. A word that comes again is counted once, in sum."""
    weights = defaultdict[tuple[str, str], float](float)
    for start, end, read_as, weight in explain(evaluator.wrapper, [text])[0]:
        weights[body_of(text)[start:end], read_as] += weight
    words = [WeightedWord(*word, weight) for word, weight in weights.items() if weight]
    return sorted(words, key=lambda word: -abs(word.weight))[:_WORDS_PER_EXPLANATION]


def separator_for(path: Path) -> str | None:
    """Return what parts the cells in a file of this name. JSON Lines has nothing."""
    if path.suffix.lower() not in _SEPARATORS:
        raise RobustembError(f"Cannot tell the format of {path}. End its name in .jsonl, .csv or .tsv.")
    return _SEPARATORS[path.suffix.lower()]


def save(evaluator: Evaluator, runs: Sequence[ThreatRun], target_class: str | None, path: Path) -> None:
    """Write every adversarial text under `text`, so that the file is itself a data set."""
    rows = [row for run in runs for row in _rows(evaluator, run, target_class)]
    with replacing(path) as new, new.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        if separator := separator_for(path):
            columns = [name for name in _COLUMNS if name != "premise" or any(name in row for row in rows)]
            writer = csv.DictWriter(stream, columns, delimiter=separator)
            writer.writeheader()
            # A spreadsheet runs a cell that starts like a formula. After a space it is text, with the same tokens.
            writer.writerows({name: _FORMULA.sub(" ", str(cell)) for name, cell in row.items()} for row in rows)
        else:
            stream.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _rows(evaluator: Evaluator, run: ThreatRun, target_class: str | None) -> Iterator[Json]:
    labels = evaluator.wrapper.labels
    for attack, row, outcome in _successes(run):
        text = evaluator.texts[row]
        original = body_of(text)
        marks = [Edit(start, end, f"[{original[start:end]} -> {new}]") for start, end, new in outcome.edits]
        yield {
            "row": row,
            "attack": attack,
            "synonyms": "".join(threat.title for threat in run.threats if threat.uses_sets),
            "label": labels[evaluator.targets[row]],
            "prediction": labels[outcome.prediction or 0],
            **({} if isinstance(text, str) else {"premise": text[0]}),
            "text": splice(original, outcome.edits),
            "original": original,
            "marked": splice(original, marks),
            "sample": len(evaluator.sample),
            "seed": evaluator.settings.seed,
            "threat": " + ".join(run.threats.names),
            "target_class": target_class or "",
        }


class SavedAttack(NamedTuple):
    """The texts that one attack broke in another model, by row, and the sample that it was run on."""

    names: tuple[str, str, str]  # of the attack, the threat and the synonyms
    seed: int
    sample: Ints
    texts: dict[int, Text]


def read_saved(path: Path, dataset: Dataset) -> Iterator[SavedAttack]:
    """Yield each attack in a file that `save` wrote. If none broke a text, the file has no rows."""
    import polars

    by_attack = defaultdict[tuple[tuple[str, str, str], int, int, bool], dict[int, Text]](dict)
    other_data = RobustembError(f"{path} was made from other data. Pass as `data=` the file that was attacked then.")
    content, separator = path.read_bytes(), separator_for(path)
    try:
        if separator:
            rows = polars.read_csv(content, separator=separator, infer_schema=False).fill_null("").to_dicts()
        else:
            rows = list(map(json.loads, content.splitlines()))
        for cells in rows:
            row, size, seed = int(cells["row"]), int(cells["sample"]), int(cells["seed"])
            if not 0 <= row < len(dataset) or tokenize(body_of(dataset.texts[row])) != tokenize(cells["original"]):
                raise other_data
            if size < 1 or seed < 0:
                raise ValueError
            names = cells["attack"].lower(), cells.get("threat") or "synonyms", cells["synonyms"]
            texts = by_attack[names, size, seed, cells.get("target_class", "") != ""]
            texts[row] = with_body(dataset.texts[row], cells["text"].strip())
    except (ValueError, KeyError, TypeError, AttributeError, polars.exceptions.PolarsError):
        raise RobustembError(
            f"{path} is not as `save=` writes it, with the columns row, attack, synonyms, text, original, sample and "
            "seed. To measure a model on other texts, pass them as `data=`."
        ) from None
    labels = np.array(list(map(folded, dataset.labels)))
    for (names, size, seed, one_class), texts in by_attack.items():
        sample = shuffled(np.flatnonzero((labels == labels[min(texts)]) | (not one_class)), seed)[:size]
        if not texts.keys() <= set(sample.tolist()):
            raise other_data
        yield SavedAttack(names, seed, sample, texts)


def measure_transfer(evaluator: Evaluator, saved: SavedAttack) -> Transfer:
    """Measure on the sample that was attacked then. A text that withstood that attack is read as it is."""
    rows = [row for row in saved.texts if evaluator.correct[row]]
    broken = int(
        (evaluator.wrapper.answer(map(saved.texts.__getitem__, rows)).predictions != evaluator.targets[rows]).sum()
    )
    accuracy = share(int(evaluator.correct[saved.sample].sum()) - broken, len(saved.sample))
    return Transfer(*saved.names, len(saved.sample), saved.seed, len(saved.texts), accuracy, share(broken, len(rows)))
