"""Reading many versions of one text, as an attack does."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from robustemb.embeddings import Ints
from robustemb.models.neural.batch import Spans

if TYPE_CHECKING:
    from robustemb.models.neural.base import NeuralModel


class Reader:
    """Gives the logits of many versions of one text, whose first `premise` words are its premise.

    Words are indices into `rows`, which a model may prepare once for a whole attack.
    """

    def __init__(self, model: "NeuralModel", rows: Ints, premise: int) -> None:
        self.model, self.rows, self.premise = model, rows, premise

    def texts(self, texts: Ints) -> Tensor:
        """Of texts of one length [texts, positions]."""
        return torch.cat([self._read(texts[part]) for part in self._parts(*texts.shape)])

    def swaps(self, texts: Ints, owners: Ints, positions: Ints, replacements: Ints) -> Tensor:
        """After each single swap, in the text that owns it."""

        def read(part: slice) -> Tensor:
            edited = texts[owners[part]]
            edited[np.arange(len(edited)), positions[part]] = replacements[part]
            return self._read(edited)

        return torch.cat([read(part) for part in self._parts(len(owners), texts.shape[1])])

    def _parts(self, count: int, length: int) -> list[slice]:
        step = max(1, self.model.positions // max(1, length))
        return [slice(start, start + step) for start in range(0, count, step)]

    def _read(self, texts: Ints) -> Tensor:
        # Where synonyms share a row, most versions are the same to the model.
        distinct, at = np.unique(np.pad(self.rows[texts], [(0, 0), (0, 1)]), axis=0, return_inverse=True)
        rows = torch.from_numpy(distinct).to(self.model.device)
        spans = Spans(*(rows.new_full([len(rows)], count) for count in (texts.shape[1], self.premise)))
        return self.model.logits(self.model.features(rows, spans))[at.ravel()]
