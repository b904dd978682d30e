"""Agreement with human ratings of word pairs, such as SimLex-999 and MEN."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from robustemb.diagnostics.study import Study
from robustemb.errors import RobustembError
from robustemb.geometry import cosines
from robustemb.synonyms.files import read_rows


@dataclass(frozen=True)
class Ratings:
    name: str
    pairs: list[tuple[str, str, float]]

    @classmethod
    def read(cls, path: Path, encoding: str) -> "Ratings":
        """Two words and then, in the first column that has a number, their rating. A header or title has none."""
        pairs = []
        for row in read_rows(path, encoding):
            words = [re.sub(r"-[nvj]$", "", cell.lower()) for cell in row[:2]]  # MEN's lemma form marks the word class
            scores = [score for cell in row[2:] if math.isfinite(score := _number(cell))]
            if scores:
                pairs.append((words[0], words[1], scores[0]))
        if not pairs:
            raise RobustembError(f"{path} holds no ratings. Expected two words and a number on each line.")
        return cls(path.name, pairs)

    def words(self) -> set[str]:
        return {word for pair in self.pairs for word in pair[:2]}

    def correlate(self, study: Study) -> dict[str, Any]:
        """Spearman's correlation of the ratings with the cosines, over the pairs that have vectors."""
        known = [(study.index[a], study.index[b], x) for a, b, x in self.pairs if a in study.index and b in study.index]
        result = {"name": self.name, "pairs": len(known), "missing": len(self.pairs) - len(known)}
        result |= {"before": None, "after": None}
        if known:
            a, b, ratings = map(np.array, zip(*known, strict=True))
            # Rounded, so that fused pairs tie and are not ranked by float32's last digit.
            found = {name: cosines(view.vectors[a], view.vectors[b]).round(5) for name, view in study.views()}
            result |= {name: _spearman(each, ratings) for name, each in found.items()}
        return result


def _spearman(a: np.ndarray, b: np.ndarray) -> float | None:
    from scipy.stats import spearmanr

    return float(spearmanr(a, b).statistic) if np.ptp(a) and np.ptp(b) else None


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan
