"""Adversarial texts that were made against one model, tried on another."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robustemb.data import Dataset
from robustemb.data.dataset import folded
from robustemb.data.sheet import normal
from robustemb.data.tables import read_table
from robustemb.embeddings import Ints
from robustemb.errors import RobustembError
from robustemb.evaluation.evaluator import Evaluator, draw_sample
from robustemb.evaluation.examples import COLUMNS
from robustemb.evaluation.figures import share
from robustemb.evaluation.results import Transfer
from robustemb.text import Text, body_of, tokenize, with_body
from robustemb.threats.combination import DEFAULT_THREATS

_NEEDED = ("row", "text", "original", "attack", "synonyms", "sample", "seed")
_NO_ROWS = re.compile(rb"\s*(row[,\t]attack[\w,\t]*)?\s*")


class Origin(NamedTuple):
    attack: str
    threat: str
    synonyms: str
    size: int
    seed: int
    one_class: bool

    def sample(self, dataset: Dataset, broken_row: int) -> Ints:
        labels = np.array(list(map(folded, dataset.labels)))
        return draw_sample(((labels == labels[broken_row]) | (not self.one_class)).nonzero()[0], self.size, self.seed)


class Foreign(NamedTuple):
    origin: Origin
    sample: Ints
    texts: dict[int, Text]  # by row


def read(path: Path, dataset: Dataset) -> list[Foreign]:
    """What each attack in a file of `save=` made of the data's rows. If none broke a text, the file has no rows."""
    if path.is_file() and _NO_ROWS.fullmatch(path.read_bytes()):
        return []
    table, found = read_table(path, COLUMNS, "utf-8"), defaultdict[Origin, dict[int, Text]](dict)
    for line, cells in table.rows:
        try:
            named = defaultdict(str, zip(map(normal, table.names), map(str.strip, cells), strict=False))
            row, changed, original, attack, synonyms, sample, seed = (named[name] for name in _NEEDED)
            index, threat = int(row), named["threat"] or DEFAULT_THREATS[0]
            origin = Origin(
                attack.lower(), threat, synonyms, int(sample), int(seed), bool(named[normal("target_class")])
            )
            if not attack or min(index, origin.size - 1, origin.seed) < 0:
                raise ValueError
        except ValueError:
            raise RobustembError(
                f"{path}, line {line}: not as `save=` writes it, with the columns {', '.join(_NEEDED)}. "
                "To measure a model on other texts, pass them as `data=`."
            ) from None
        if index >= len(dataset) or tokenize(body_of(dataset.texts[index])) != tokenize(original):
            raise _other_data(path)
        found[origin][index] = with_body(dataset.texts[index], changed)
    foreign = [Foreign(origin, origin.sample(dataset, min(texts)), texts) for origin, texts in found.items()]
    if not all(each.texts.keys() <= set(each.sample.tolist()) for each in foreign):
        raise _other_data(path)
    return foreign


def measure(examination: Evaluator, foreign: Foreign) -> Transfer:
    """On the sample that was attacked then. A text that withstood that attack is read as it is."""
    origin, sample, texts = foreign
    rows = [row for row in texts if examination.correct[row]]
    scores = examination.wrapper.read([texts[row] for row in rows]) if rows else examination.scores[:0]
    broken = int((scores.argmax(axis=1) != examination.targets[rows]).sum())
    accuracy = share(int(examination.correct[sample].sum()) - broken, len(sample))
    return Transfer(*origin[:3], len(sample), origin.seed, len(texts), accuracy, share(broken, len(rows)))


def _other_data(path: Path) -> RobustembError:
    return RobustembError(f"{path} was made from other data. Pass as `data=` the file that was attacked then.")
