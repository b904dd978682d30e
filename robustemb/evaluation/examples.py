"""Picks the adversarial texts that a result shows, saves them all to a file, and tries that file on another model."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from robustemb._utils.files import atomic_write, open_bytes
from robustemb._utils.versions import Json
from robustemb.data.columns import escape_formula
from robustemb.errors import RobustembError
from robustemb.evaluation.evaluator import AdversarialText, Evaluator, shuffled
from robustemb.evaluation.results import Example, Transfer, WeightedWord, marked, proportion
from robustemb.inference.prediction import explain_texts
from robustemb.text import Text, body_of, splice, tokenize, with_body

SIGNATURE = rb'\A(\xef\xbb\xbf)?(row[,\t]attack[,\t]synonyms[,\t]|\{"row": \d+, "attack": )'

_COLUMNS = "row attack synonyms label prediction premise text original marked sample seed threat target_class".split()
_SEPARATORS = {".jsonl": None, ".csv": ",", ".tsv": "\t"}
_EXAMPLES_PER_THREAT = 5
_WORDS_PER_EXPLANATION = 6


def pick_examples(evaluator: Evaluator, successes: Sequence[AdversarialText], *, explained: bool) -> Iterator[Example]:
    """Yield a few of the texts that one threat broke, each once. The classes take turns, from the rarest."""
    rarest_first = np.bincount(evaluator.targets).argsort(kind="stable")
    by_class: dict[int, dict[int, AdversarialText]] = {index: {} for index in rarest_first}
    for success in successes:
        by_class[evaluator.targets[success.row]].setdefault(success.row, success)
    in_turns = filter(None, chain(*zip_longest(*map(dict.values, by_class.values()))))
    for success in islice(in_turns, _EXAMPLES_PER_THREAT):
        example = _example(evaluator, success)
        if explained:
            text = evaluator.texts[success.row]
            attacked = with_body(text, splice(body_of(text), success.outcome.edits))
            example.why_label = _strongest_words(evaluator, text)
            example.why_prediction = _strongest_words(evaluator, attacked)
        yield example


def _example(evaluator: Evaluator, success: AdversarialText) -> Example:
    threats, attack, row, outcome = success
    original = body_of(evaluator.texts[row])
    pieces: list[tuple[str, str | None]] = []
    offset = 0
    for start, end, new in sorted(outcome.edits):
        pieces += [(original[offset:start], None), (original[start:end], new)]
        offset = end
    pieces = [piece for piece in [*pieces, (original[offset:], None)] if piece != ("", None)]
    labels = evaluator.wrapper.labels
    return Example(
        " + ".join(threats.names), attack, labels[evaluator.targets[row]], labels[outcome.prediction or 0], pieces
    )


def _strongest_words(evaluator: Evaluator, text: Text) -> list[WeightedWord]:
    """Return the words that weigh most for or against the answer. A word that comes again is counted once, in sum."""
    weights = defaultdict[tuple[str, str], float](float)
    for start, end, read_as, weight in explain_texts(evaluator.wrapper, [text])[0]:
        weights[body_of(text)[start:end], read_as] += weight
    words = [WeightedWord(*word, weight) for word, weight in weights.items() if weight]
    return sorted(words, key=lambda word: -abs(word.weight))[:_WORDS_PER_EXPLANATION]


def separator_for(path: Path) -> str | None:
    """Return the separator of the cells in a file of this name, or None for JSON Lines."""
    if path.suffix.lower() not in _SEPARATORS:
        raise RobustembError(f"Cannot tell the format of {path}. End its name in .jsonl, .csv or .tsv.")
    return _SEPARATORS[path.suffix.lower()]


def save(evaluator: Evaluator, successes: Sequence[AdversarialText], path: Path) -> None:
    """Write every adversarial text under `text`, so that the file is itself a data set."""
    rows = [_saved_row(evaluator, success) for success in successes]
    columns = [name for name in _COLUMNS if name != "premise" or any(name in row for row in rows)]
    with atomic_write(path) as new, new.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        if separator := separator_for(path):
            cells = [[escape_formula(str(row.get(name, ""))) for name in columns] for row in rows]
            csv.writer(stream, delimiter=separator).writerows([columns, *cells])
        else:
            stream.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _saved_row(evaluator: Evaluator, success: AdversarialText) -> Json:
    example = _example(evaluator, success)
    text = evaluator.texts[success.row]
    return {
        "row": success.row,
        "attack": example.attack,
        "synonyms": "".join(threat.title for threat in success.threats if threat.uses_sets),
        "label": example.label,
        "prediction": example.prediction,
        **({} if isinstance(text, str) else {"premise": text[0]}),
        "text": splice(body_of(text), success.outcome.edits),
        "original": body_of(text),
        "marked": marked(example.pieces),
        "sample": len(evaluator.sample),
        "seed": evaluator.settings.seed,
        "threat": example.threat,
        "target_class": evaluator.target_class or "",
    }


def transfer(evaluator: Evaluator, path: Path) -> Iterator[Transfer]:
    """Try the texts of each attack in a file that `save` wrote. A text that withstood that attack is read as it is."""
    targets = evaluator.targets
    other_data = f"{path} was made from other data. Pass that as `data=`."
    by_attack: dict[tuple[Any, ...], dict[int, Text]] = defaultdict(dict)
    try:
        for cells in _read_rows(path):
            row, size, seed = int(cells["row"]), int(cells["sample"]), abs(int(cells["seed"]))
            if row >= len(targets) or tokenize(body_of(evaluator.texts[row])) != tokenize(cells["original"]):
                raise RobustembError(other_data)
            names = cells["attack"].lower(), cells.get("threat") or "synonyms", cells["synonyms"]
            texts = by_attack[*names, size, seed, bool(cells.get("target_class"))]
            texts[row] = with_body(evaluator.texts[row], cells["text"].strip())
    except (ValueError, LookupError, TypeError, AttributeError):
        raise RobustembError(
            f"{path} is not as `save=` writes it, with the columns row, attack, synonyms, text, original, sample and "
            "seed. To measure a model on other texts, pass them as `data=`."
        ) from None
    for (attack, threat, synonyms, size, seed, one_class), texts in by_attack.items():
        # The sample of that attack is drawn again, from one class if it had a target class.
        sample = shuffled(np.flatnonzero((targets == targets[min(texts)]) | (not one_class)), seed)[:size]
        if not texts.keys() <= set(sample):
            raise RobustembError(other_data)
        rows = [row for row in texts if evaluator.correct[row]]
        broken = np.sum(evaluator.wrapper.answer(texts[row] for row in rows).predictions != targets[rows])
        accuracy = proportion(evaluator.correct[sample].sum() - broken, len(sample))
        yield Transfer(attack, threat, synonyms, len(sample), seed, len(texts), accuracy, proportion(broken, len(rows)))


def _read_rows(path: Path) -> list[Json]:
    import polars

    with open_bytes(path) as stream:
        content = stream.read()
    if not (separator := separator_for(path)):
        return list(map(json.loads, content.splitlines()))
    try:
        return polars.read_csv(content, separator=separator, infer_schema=False).fill_null("").to_dicts()
    except polars.exceptions.PolarsError as error:
        raise ValueError from error
