"""The data, vectors and synonyms that the names in a plan stand for."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from robustemb._utils.files import sha256
from robustemb._utils.stored import Json
from robustemb.data import Dataset, read_dataset
from robustemb.embeddings import sources as vector_sources
from robustemb.errors import RobustembError
from robustemb.experiments.generated import Task


class NoDatasetError(RobustembError):
    """The user does not have this data set."""


class Inputs:
    """The user's own files. The last two that were read stay in memory."""

    def __init__(self, data: Path, glove: Path) -> None:
        self.data, self.glove = data, glove
        self._read = lru_cache(2)(read_dataset)
        self._load = lru_cache(2)(vector_sources.load)
        self._hash = cache(sha256)

    def dataset(self, plan: Json, split: str) -> Dataset:
        folder = self.data / plan["data"]
        found = [*folder.glob(split), *folder.glob(f"{split}.*")]
        if len(found) != 1:
            raise NoDatasetError(f"{folder} needs one file or folder named {split}, such as {split}.csv")
        whole = self._read(found[0])
        return whole.subset(np.sort(np.random.default_rng(0).permutation(len(whole))[: plan.get(split)]))

    def synonyms(self, names: str) -> Any:
        return names.split("+")

    def source(self, plan: Json) -> tuple[Json, Json]:
        """Return the argument of `fit` that gives the vectors or the encoder, and what a result says of it."""
        if plan["model"] == "bert":
            return {"encoder": plan["encoder"]}, {"name": plan["encoder"]}
        path = self.glove if plan["vectors"] == "glove" else vector_sources.locate(plan["vectors"])
        vectors = self._load(path)
        described = {"name": path.name, "sha256": self._hash(path), "words": len(vectors), "dim": vectors.dim}
        return {"vectors": vectors}, described


class GeneratedInputs(Inputs):
    """One generated task in place of everything."""

    def __init__(self, work: Path) -> None:
        self.task = Task()
        self._encoder = cache(lambda: self.task.encoder(work / "encoder"))

    def dataset(self, plan: Json, split: str) -> Dataset:
        generate = self.task.pairs if plan["data"] == "snli" else self.task.data
        return generate(plan[split], seed=split == "test")

    def synonyms(self, names: str) -> Any:
        return self.task.synonyms

    def source(self, plan: Json) -> tuple[Json, Json]:
        if plan["model"] == "bert":
            return {"encoder": self._encoder()}, {"name": "generated"}
        return {"vectors": self.task.vectors}, {"name": "generated"}
