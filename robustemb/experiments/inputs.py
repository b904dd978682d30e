"""The data, vectors and synonyms that a plan names: the user's files, or a generated task for smoke runs."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from robustemb._utils import huggingface
from robustemb._utils.files import sha256
from robustemb._utils.versions import Json
from robustemb.data import Dataset, read_dataset
from robustemb.embeddings import Embeddings
from robustemb.embeddings import sources as vector_sources
from robustemb.errors import RobustembError
from robustemb.models import MODELS
from robustemb.text import Text


class NoDatasetError(RobustembError):
    """The user does not have this data set."""


class Inputs:
    """The user's own files. The last two that were read stay in memory."""

    def __init__(self, data: Path, glove: Path) -> None:
        self.data = data
        self.glove = glove
        self._read = lru_cache(2)(read_dataset)
        self._load = lru_cache(2)(vector_sources.load)
        self._hash = cache(sha256)

    def dataset(self, plan: Json, split: str) -> Dataset:
        """Return as many texts of the split as the plan asks for, drawn with a fixed seed."""
        folder = self.data / plan["data"]
        paths = [*folder.glob(split), *folder.glob(f"{split}.*")]
        if len(paths) != 1:
            raise NoDatasetError(f"{folder} needs one file or folder named {split}, such as {split}.csv")
        data = self._read(paths[0])
        return data.subset(np.sort(np.random.default_rng(0).permutation(len(data))[: plan.get(split)]))

    def synonyms(self, names: str) -> Any:
        """Return the `synonyms` argument for names such as `counter-fitted+wordnet`."""
        return names.split("+")

    def source(self, plan: Json) -> tuple[Json, Json]:
        """Return the argument of `fit` that gives the vectors or the encoder, and what a result says of it."""
        if plan["model"] == "bert":
            return {"encoder": plan["encoder"]}, {"name": plan["encoder"]}
        path = self.glove if plan["vectors"] == "glove" else vector_sources.locate(plan["vectors"])
        vectors = self._load(path)
        description = {"name": path.name, "sha256": self._hash(path), "words": len(vectors), "dim": vectors.dim}
        return {"vectors": vectors}, description


class GeneratedInputs(Inputs):
    """A generated task that stands in for every data set, vector file, synonym set and encoder."""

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


class Task:
    """A task in which synonyms mislead.

    Texts hold cues (`up3`, `down1`) among filler. Each cue has two synonyms that no text contains, and whose vectors
    lean towards the other class.
    """

    def __init__(self) -> None:
        random = np.random.default_rng(0)
        dim = 16
        self.filler = [f"x{n}" for n in range(60)]
        self.cues = {label: [f"{label}{n}" for n in range(4)] for label in ("down", "up")}
        self.synonyms = {cue: [f"{cue}a", f"{cue}b"] for cues in self.cues.values() for cue in cues}
        self.synonyms |= {word: [f"{word}a"] for word in self.filler[:10]}
        rows = {word: random.normal(size=dim) * 0.5 for word in self.filler}
        rows |= {f"{word}a": rows[word] + random.normal(size=dim) * 0.2 for word in self.filler[:10]}
        for sign, cues in zip((-1, 1), self.cues.values(), strict=True):
            for cue in cues:
                # The first dimension tells the class clearly, but a swap reverses it. The second tells it faintly,
                # and a swap keeps it. The third marks the word as a cue.
                vectors = random.normal(size=(3, dim)) * 0.1
                vectors[:, 0] += sign * np.array([3, -3, -3])
                vectors[:, 1] += sign
                vectors[:, 2] += 1.5
                rows |= dict(zip([cue, *self.synonyms[cue]], vectors, strict=True))
        self.vectors = Embeddings(list(rows), np.array(list(rows.values()), np.float32))

    def data(self, size: int, seed: int = 0, length: int = 10) -> Dataset:
        """Return `size` texts of `length` words, two of which are cues."""
        random = np.random.default_rng(seed)
        labels = [("down", "up")[n % 2] for n in range(size)]
        texts: list[Text] = []
        for label in labels:
            words = [*random.choice(self.filler, length - 2), *random.choice(self.cues[label], 2)]
            texts.append(" ".join(random.permutation(words)).capitalize() + ".")
        return Dataset(texts, labels)

    def pairs(self, size: int, seed: int = 0) -> Dataset:
        """Return the same texts, each as the hypothesis to a premise of filler."""
        data = self.data(size, seed)
        random = np.random.default_rng(seed)
        return Dataset([(" ".join(random.choice(self.filler, 3)), str(text)) for text in data.texts], data.labels)

    def data_for(self, model: str, size: int, seed: int = 0) -> Dataset:
        """Return pairs for a model that needs them, and single texts for any other."""
        return self.pairs(size, seed) if MODELS[model].needs_pairs else self.data(size, seed)

    def encoder(self, folder: Path) -> Path:
        """Save a tiny random BERT whose word pieces have these vectors. The synonyms of filler have two pieces."""
        unsplit = [word for word in self.vectors.words if not (word[0] == "x" and word[-1] == "a")]
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "##a", *unsplit]
        with huggingface.quiet_transformers() as transformers, torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            config = transformers.BertConfig(
                vocab_size=len(pieces),
                hidden_size=self.vectors.dim,
                intermediate_size=32,
                num_hidden_layers=1,
                num_attention_heads=2,
                max_position_embeddings=40,
                hidden_dropout_prob=0.0,
                attention_probs_dropout_prob=0.0,
                initializer_range=0.1,
            )
            model = transformers.BertModel(config)
            table = model.get_input_embeddings().weight.data
            table[1:].normal_(std=0.5)
            table[-len(unsplit) :] = torch.from_numpy(np.array([self.vectors[word] for word in unsplit]))
            model.save_pretrained(folder)
            vocabulary = {piece: row for row, piece in enumerate(pieces)}
            transformers.BertTokenizer(vocabulary, model_max_length=40).save_pretrained(folder)
        return folder
