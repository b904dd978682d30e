"""The data, vectors and synonyms that the names in a plan stand for."""

from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from robustemb._utils.files import sha256
from robustemb.data import Dataset, read_dataset
from robustemb.embeddings import sources as vector_sources
from robustemb.errors import RobustembError
from robustemb.experiments.catalog import SENTENCE_PAIRS
from robustemb.experiments.generated import Task
from robustemb.experiments.results import VectorsUsed
from robustemb.experiments.runs import Plan
from robustemb.models import MODELS


class NoDatasetError(RobustembError):
    """The user does not have this data set."""


@dataclass
class Inputs:
    data: Path
    glove: Path
    work: Path

    def __post_init__(self) -> None:
        self._read, self._load, self._hash = (
            lru_cache(2)(read_dataset),
            lru_cache(2)(vector_sources.load),
            cache(sha256),
        )

    def dataset(self, plan: Plan, split: str) -> Dataset:
        folder = self.data / plan.data
        found = sorted([*folder.glob(split), *folder.glob(f"{split}.*")])
        if len(found) != 1:
            raise NoDatasetError(
                f"{folder} needs one file or folder named {split}, such as {split}.csv or {split}.jsonl.gz"
            )
        whole = self._read(found[0])
        rows = np.sort(np.random.default_rng(0).permutation(len(whole))[: getattr(plan, split)])
        return Dataset([whole.texts[row] for row in rows], [whole.labels[row] for row in rows])

    def synonyms(self, names: str) -> Any:
        return names.split("+")

    def source(self, plan: Plan) -> dict[str, Any]:
        """The argument of `fit` that says where the vectors come from."""
        if MODELS[plan.model].default_encoder:
            return {"encoder": plan.encoder}
        return {"vectors": self._load(self._file(plan.vectors))}

    def describe(self, plan: Plan) -> VectorsUsed:
        """What a result says of them."""
        if MODELS[plan.model].default_encoder:
            return VectorsUsed(str(plan.encoder))
        vectors = self._load(path := self._file(plan.vectors))
        return VectorsUsed(path.name, self._hash(path), len(vectors), vectors.dim)

    def _file(self, name: str) -> Path:
        return self.glove if name == "glove" else vector_sources.locate(name)


class GeneratedInputs(Inputs):
    """One generated task in place of everything."""

    def __init__(self, work: Path) -> None:
        self.work, self.task = work, Task()

    def dataset(self, plan: Plan, split: str) -> Dataset:
        make = self.task.pairs if plan.data in SENTENCE_PAIRS else self.task.data
        return make(getattr(plan, split), seed=split == "test")

    def synonyms(self, names: str) -> Any:
        return self.task.synonyms

    def source(self, plan: Plan) -> dict[str, Any]:
        if MODELS[plan.model].default_encoder:
            return {"encoder": self.task.encoder(self.work / "encoder")}
        return {"vectors": self.task.vectors}

    def describe(self, plan: Plan) -> VectorsUsed:
        return VectorsUsed("generated")
