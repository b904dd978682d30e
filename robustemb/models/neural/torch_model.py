"""A trained PyTorch module behind the `Model` interface, on any device."""

import tempfile
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from robustemb._utils.devices import precision_context
from robustemb._utils.versions import Json
from robustemb.embeddings import Ints
from robustemb.errors import RobustembError
from robustemb.models import MODELS
from robustemb.models.base import Bound, Logits, Model, ModelState, Output, WordScorer, dequantize
from robustemb.models.neural.base import ModelConfig, NeuralModel
from robustemb.models.neural.batch import Batch, Spans
from robustemb.models.neural.loader import BatchLoader, TokenizedCorpus
from robustemb.models.neural.swaps import Choices, alignments, weak_spots
from robustemb.models.word_level import PAD_ID
from robustemb.text import Preprocessor, Text
from robustemb.threats import Threat
from robustemb.threats.perturbations import EditBudget, PerturbationSet

_POSITIONS = 1 << 14  # The most that are bounded in one pass, unless one text has more.


@dataclass(eq=False)
class TorchModel(Model):
    """Answers and bounds are computed in float32. An attack's search uses `search_precision`."""

    module: NeuralModel
    preprocessor: Preprocessor
    stored: ModelState | None = None
    search_precision: str = "float32"

    @classmethod
    def from_state(
        cls, state: ModelState, preprocessor: Preprocessor, labels: list[str], settings: Json, device: str
    ) -> Self:
        """Restore a stored model, given the settings in its record."""
        config = ModelConfig(settings["size"], labels, settings["dropout"])
        arrays = dequantize(state.weights)
        weights = {key: torch.from_numpy(np.require(array, requirements="W")) for key, array in arrays.items()}
        with tempfile.TemporaryDirectory() as folder:
            for file, content in state.files.items():
                Path(folder, file).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, file).write_bytes(content)
            module = MODELS[settings["model"]].restore(weights, dict(state.vocabulary), Path(folder), config)
        return cls(module.eval().to(device), preprocessor, state)

    def state(self) -> ModelState:
        if self.stored:
            return self.stored
        weights = {name: tensor.cpu().contiguous().numpy() for name, tensor in self.module.state_dict().items()}
        with tempfile.TemporaryDirectory() as folder:
            self.module.save_extras(Path(folder))
            paths = sorted(filter(Path.is_file, Path(folder).rglob("*")))
            files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        return ModelState(weights, dict(self.module.vocabulary.stored()), files)

    def predict(self, texts: Sequence[Text]) -> Output:
        module, batcher = self._batcher(texts)
        corpus, vocabulary = batcher.corpus, module.vocabulary
        logits = _map_batches(module, batcher, module, module.output.out_features)
        is_unknown = np.array([not vocabulary.knows(self.preprocessor.word(token)) for token in corpus.tokens])
        unknown = [float(is_unknown[text].sum() / max(1, len(text))) for text in corpus.texts]
        fits = [vocabulary.fits(batcher.rows(n).tolist(), int(corpus.premises[n])) for n in range(len(texts))]
        return Output(logits, (corpus.truncated | ~np.array(fits, bool)).tolist(), unknown)

    def features(self, texts: Sequence[Text]) -> Logits:
        """Return the layer before the output, shaped [texts, features]."""
        module, batcher = self._batcher(texts)
        size = module.output.in_features
        return _map_batches(module, batcher, lambda batch: module.features(batch.token_ids, batch.spans), size)

    def word_key(self, word: str) -> Hashable:
        vocabulary = self.module.with_fresh_vocabulary().vocabulary
        if vocabulary is self.module.vocabulary or vocabulary.row(word) == PAD_ID:
            return vocabulary.row(word)
        return tuple(vocabulary.spelling(vocabulary.row(word)))  # type: ignore[attr-defined]

    def scorer(self, words: Sequence[str], premise: int) -> WordScorer:
        return _Scorer(self.module.with_fresh_vocabulary(), words, premise, self.search_precision)

    def bounds(self, threat: Threat) -> bool:
        return self.module.has_bounds() and super().bounds(threat)

    @torch.no_grad()
    def certify(self, texts: Sequence[PerturbationSet], labels: Sequence[int], budget: EditBudget) -> list[Bound]:
        aligned = [alignments(text, self.module.vocabulary) for text in texts]
        certified = np.array(list(map(bool, aligned)))
        queue = [(n, choices) for n, each in enumerate(aligned) for choices in each]
        queue.sort(key=lambda job: len(job[1]))
        while queue:
            count = max(1, _POSITIONS // (1 + len(queue[-1][1])))
            queue, part = queue[:-count], queue[-count:]
            owners = [n for n, _ in part]
            premises = [len(texts[n].premise) for n in owners]
            batch = _batch([choices for _, choices in part], premises, [labels[n] for n in owners])
            with precision_context("float32", self.module.device.type):
                np.logical_and.at(certified, owners, self.module.certifies(batch.to(self.module.device)).cpu().numpy())
        return [
            Bound(True) if proved else Bound(False, weak_spots=weak_spots(self, text, label))
            for text, label, proved in zip(texts, labels, certified, strict=True)
        ]

    def _batcher(self, texts: Sequence[Text]) -> tuple[NeuralModel, BatchLoader]:
        corpus, module = TokenizedCorpus(texts, self.preprocessor), self.module.with_fresh_vocabulary()
        if module.needs_pairs and corpus.pairs < len(corpus):
            raise RobustembError(
                "This model reads pairs of sentences, and these are single texts. Give a table, and name the first "
                "sentence's column with `premise_column=`."
            )
        return module, BatchLoader(corpus, module.vocabulary)


class _Scorer(WordScorer):
    def __init__(self, module: NeuralModel, words: Sequence[str], premise: int, precision: str) -> None:
        self.module, self.premise, self.precision, self.positions = module, premise, precision, module.positions
        self.token_ids = np.array(list(map(module.vocabulary.row, words)), np.int64)

    def texts(self, texts: Ints) -> Logits:
        return np.concatenate([self._read(texts[part]) for part in self.parts(*texts.shape)])

    @torch.no_grad()
    def _read(self, texts: Ints) -> Logits:
        # Where synonyms share a token id, most versions are the same to the model.
        distinct, places = np.unique(np.pad(self.token_ids[texts], [(0, 0), (0, 1)]), axis=0, return_inverse=True)
        token_ids = torch.from_numpy(distinct).to(self.module.device)
        spans = Spans(*(token_ids.new_full([len(token_ids)], count) for count in (texts.shape[1], self.premise)))
        with precision_context(self.precision, token_ids.device.type):
            return self.module.logits(self.module.features(token_ids, spans)).double().cpu().numpy()[places.ravel()]


@torch.no_grad()
def _map_batches(module: NeuralModel, batcher: BatchLoader, compute: Callable[[Batch], Tensor], size: int) -> Logits:
    found = np.empty((len(batcher.corpus), size))
    with precision_context("float32", module.device.type):
        for indices in batcher.by_length(module.batch_size):
            found[indices] = compute(batcher.batch(indices).to(module.device)).cpu().numpy()
    return found


def _batch(texts: list[Choices], premises: list[int], labels: list[int]) -> Batch:
    """Return a batch of texts that are given as each position's token ids."""
    indices: dict[tuple[int, ...], int] = {(PAD_ID,): 0}
    words = torch.zeros(len(texts), 1 + max(map(len, texts)), dtype=torch.int64)
    for row, text in zip(words, texts, strict=True):
        row[: len(text)] = torch.tensor([indices.setdefault(choice, len(indices)) for choice in text])
    width = max(map(len, indices))
    candidates = torch.tensor([choice + choice[:1] * (width - len(choice)) for choice in indices])
    lengths = torch.tensor(list(map(len, texts)))
    return Batch(words, lengths, torch.tensor(premises), torch.tensor(labels), candidates)
