"""Agreement with human ratings of word pairs, such as SimLex-999 and MEN."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robustemb.diagnostics.study import Change, Study, View
from robustemb.embeddings.geometry import cosines
from robustemb.errors import RobustembError, warn
from robustemb.synonyms.files import read_rows
from robustemb.text.normalising import lower_case


@dataclass(frozen=True)
class Correlation(Change[float | None]):
    name: str
    pairs: int
    missing: int


@dataclass(frozen=True)
class Ratings:
    name: str
    pairs: list[tuple[str, str, float]]

    @classmethod
    def read(cls, path: Path, encoding: str) -> "Ratings":
        """In each row, the first two cells that are words and the first that is a number. A header has no number."""
        pairs, unrated = [], 0
        for row in read_rows(path, encoding):
            scores = [score for score in map(_number, row) if math.isfinite(score)]
            words = [cell for cell in row if cell and not math.isfinite(_number(cell))]
            if len(words) < 2 < len(scores) + len(words):  # the pair holds a number, such as 1990
                words, scores = row[:2], scores[2 - len(words) :]
            if scores and len(words) > 1:
                a, b = (re.sub(r"-[nvj]$", "", lower_case(word)) for word in words[:2])  # MEN may mark the word class
                pairs.append((a, b, scores[0]))
            elif pairs:
                unrated += 1
        if unrated:
            warn(f"{path}: skipped {unrated:,} row(s) without two words and a number.")
        if not pairs:
            raise RobustembError(f"{path} holds no ratings. Expected two words and a number on each line.")
        return cls(path.name, pairs)

    def words(self) -> set[str]:
        return {word for pair in self.pairs for word in pair[:2]}

    def correlate(self, study: Study) -> Correlation:
        """Spearman's correlation of the ratings with the cosines, over the pairs that have vectors."""
        known = [(study.index[a], study.index[b], x) for a, b, x in self.pairs if a in study.index and b in study.index]

        def measure(view: View) -> float | None:
            a, b, ratings = map(np.array, zip(*known, strict=True))
            # Rounded, so that fused pairs tie and are not ranked by float32's last digit.
            return _spearman(cosines(view.vectors[a], view.vectors[b]).round(5), ratings)

        found = study.compare(measure) if known else Change[float | None](None, None)
        return Correlation(found.before, found.after, self.name, len(known), len(self.pairs) - len(known))


def _spearman(a: np.ndarray, b: np.ndarray) -> float | None:
    from scipy.stats import spearmanr

    return float(spearmanr(a, b).statistic) if np.ptp(a) and np.ptp(b) else None


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan
