"""A trained PyTorch module behind the `Model` interface, on any device."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
import torch
from torch import Tensor

from robustemb._utils.devices import precision_context
from robustemb._utils.versions import Json
from robustemb.embeddings import Ints
from robustemb.models import MODELS
from robustemb.models.base import Bound, Logits, Model, ModelState, Output, WordScorer, dequantize
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch, Spans
from robustemb.models.neural.loader import BatchLoader, TokenizedCorpus
from robustemb.models.neural.swaps import TokenIdScorer, alignments, weak_spots
from robustemb.models.word_level import PAD_ID
from robustemb.text import Preprocessor, Text
from robustemb.threats import Threat
from robustemb.threats.perturbations import EditBudget, PerturbationSet

_BOUNDED_POSITIONS = 1 << 14  # One pass bounds about this many positions at most, unless a single text has more.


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
        arrays = {name: np.require(array, requirements="W") for name, array in dequantize(state.weights).items()}
        module = MODELS[settings["model"]].build_for(state._replace(weights=arrays), len(labels), settings)
        module.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()}, assign=True)
        return cls(module.eval().to(device), preprocessor, state)

    def state(self) -> ModelState:
        return self.stored or self.module.state()

    def predict(self, texts: Sequence[Text]) -> Output:
        module = self.module.with_fresh_vocabulary()
        module.check_texts(texts)
        corpus, vocabulary = TokenizedCorpus(texts, self.preprocessor), module.vocabulary
        loader = corpus.loader(vocabulary)
        logits = self._map_batches(module, loader, module.output.out_features)
        is_unknown = np.array([not vocabulary.knows(self.preprocessor.word(token)) for token in corpus.tokens])
        unknown = [float(is_unknown[text].sum() / max(1, len(text))) for text in corpus.texts]
        truncated = [
            was_cut or not vocabulary.fits(loader.token_ids(index).tolist(), corpus.premises[index])
            for index, was_cut in enumerate(corpus.truncated)
        ]
        return Output(logits, truncated, unknown)

    def features(self, texts: Sequence[Text]) -> Logits:
        """Return the layer before the output, shaped [texts, features]."""
        module = self.module.with_fresh_vocabulary()
        loader = TokenizedCorpus(texts, self.preprocessor).loader(module.vocabulary)
        size = module.output.in_features
        return self._map_batches(lambda batch: module.features(batch.token_ids, batch.spans), loader, size)

    def word_key(self, word: str) -> Hashable:
        return self.module.vocabulary.key(word)

    def scorer(self, words: Sequence[str], premise: int) -> WordScorer:
        module = self.module.with_fresh_vocabulary()

        def forward(texts: Ints) -> Logits:
            token_ids = torch.from_numpy(np.pad(texts, [(0, 0), (0, 1)])).to(module.device)
            spans = Spans(*(token_ids.new_full([len(texts)], count) for count in (texts.shape[1], premise)))
            with torch.no_grad(), precision_context(self.search_precision, module.device.type):
                return module.logits(module.features(token_ids, spans)).double().cpu().numpy()

        scorer = TokenIdScorer(words, module.vocabulary, forward)
        scorer.positions = module.positions
        return scorer

    def bounds(self, threat: Threat) -> bool:
        return self.module.has_bounds() and super().bounds(threat)

    def certify(self, texts: Sequence[PerturbationSet], labels: Sequence[int], budget: EditBudget) -> list[Bound]:
        candidates: dict[tuple[int, ...], int] = {(PAD_ID,): 0}
        aligned, owners = [], []
        for owner, text in enumerate(texts):
            for choices in alignments(text, self.module.vocabulary):
                aligned.append([candidates.setdefault(token_ids, len(candidates)) for token_ids in choices])
                owners.append(owner)
        premises = [len(texts[owner].premise) for owner in owners]
        loader = BatchLoader(aligned, premises, candidates, [labels[owner] for owner in owners])
        holds = self._map_batches(lambda batch: self.module.certifies(batch)[:, None], loader, 1, _BOUNDED_POSITIONS)
        proved = set(owners).difference(compress(owners, holds == 0))
        return [
            Bound(True) if index in proved else Bound(False, weak_spots=weak_spots(self, text, labels[index]))
            for index, text in enumerate(texts)
        ]

    @torch.no_grad()
    def _map_batches(
        self, compute: Callable[[Batch], Tensor], loader: BatchLoader, size: int, max_positions: int | None = None
    ) -> Logits:
        """Return the `size` numbers that `compute` gives for each text, in float32 on the module's device."""
        results, device = np.empty((len(loader.texts), size)), self.module.device
        with precision_context("float32", device.type):
            for indices in loader.by_length(self.module.batch_size, np.arange(len(results)), max_positions):
                results[indices] = compute(loader.batch(indices).to(device)).cpu().numpy()
        return results
