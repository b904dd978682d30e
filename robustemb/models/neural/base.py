"""The interface of a PyTorch model, as defenses and `TorchModel` use it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustemb._utils.versions import Json
from robustemb.embeddings import Floats
from robustemb.errors import RobustembError
from robustemb.models.base import EMBEDDING, ROUNDING, ModelState
from robustemb.models.neural.batch import Batch, Spans
from robustemb.models.neural.intervals import Interval, worst_logits
from robustemb.models.word_level import PAD_ID, Vocabulary
from robustemb.text import Text

# A hull maps each word's weights on its candidates [texts, positions, k] to features. None stands for the clean text.
Hull = Callable[[Tensor | None], Tensor]


class NeuralModel(nn.Module):
    """Maps word vectors to features, and features to logits.

    A subclass is built from (vectors, size, classes, dropout), and need only define `encode`. With `bounds` too, it can
    be trained by `ibp` and certified without trying every reading. The other methods are there to be made quicker.

    Attributes:
        needs_pairs: Whether it reads only pairs of sentences.
        default_encoder: Set only by a model that starts from a Hugging Face encoder.
        batch_size: The number of texts in one pass when it predicts.
        positions: The number of tokens in one pass over attacked texts.
        fine_tune: Whether the task's gradient reaches the word vectors.
    """

    needs_pairs: ClassVar[bool] = False
    default_encoder: ClassVar[str | None] = None
    batch_size: ClassVar[int] = 64
    positions: ClassVar[int] = 1 << 15

    def __init__(self, vectors: Floats, features: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(torch.from_numpy(vectors), padding_idx=PAD_ID, sparse=True)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(features, classes)
        self.fine_tune = False
        self.vocabulary = Vocabulary({})

    # Building and storing

    @classmethod
    def build_for(cls, state: ModelState, classes: int, settings: Json) -> Self:
        """Return a model into which the weights of a stored `state` can be loaded."""
        with torch.device("meta"):  # No memory is taken until the shapes are known to match the file's.
            model = cls(state.weights[EMBEDDING], settings["size"], classes, settings["dropout"])
        model.vocabulary = Vocabulary(dict(state.vocabulary))
        return model

    @classmethod
    def check_texts(cls, texts: Iterable[Text]) -> None:
        """Refuse single texts if the model reads only pairs."""
        if cls.needs_pairs and any(isinstance(text, str) for text in texts):
            raise RobustembError(
                f"{cls.__name__.lower()} reads pairs of sentences, and these are single texts. Give a table, and name "
                "the first sentence's column with `premise_column=`."
            )

    def state(self) -> ModelState:
        """Return what a classifier's folder keeps of the model."""
        weights = {name: tensor.cpu().contiguous().numpy() for name, tensor in self.state_dict().items()}
        return ModelState(weights, self.vocabulary.rows, {})

    def with_fresh_vocabulary(self) -> Self:
        """Return the model for one job. A vocabulary that gives ids to new words is copied, so that it cannot grow."""
        return self

    def add_words(self, words: Iterable[str]) -> None:
        """Give a vector of its own to each of these words that the tokenizer splits into pieces."""

    def tie_words(self, groups: Mapping[str, str], counts: Counter[str]) -> None:
        """Read each word as its group's commonest word from now on. `counts` are of the training texts' words."""
        self.vocabulary.recode(groups)

    # From token ids to logits

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    def lookup(self, token_ids: Tensor) -> Tensor:
        """Return one vector for each token id."""
        return self.embedding(token_ids)

    def embed(self, token_ids: Tensor) -> Tensor:
        """Return the same vectors, with a gradient only if the task may move them."""
        with torch.set_grad_enabled(self.fine_tune and torch.is_grad_enabled()):
            return self.lookup(token_ids)

    def encode(self, vectors: Tensor, spans: Spans) -> Tensor:
        """Return features [texts, features] for vectors [texts, positions, dim], which are 0 past each text's end."""
        raise NotImplementedError

    def inputs(self, token_ids: Tensor, spans: Spans) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Return the vectors that the model reads, and the function from them to features."""
        return self.embed(token_ids), partial(self.encode, spans=spans)

    def features(self, token_ids: Tensor, spans: Spans) -> Tensor:
        """Return the layer before the output."""
        vectors, encode = self.inputs(token_ids, spans)
        return encode(vectors)

    def logits(self, features: Tensor) -> Tensor:
        """Return the logits for these features, in float32."""
        return self.output(self.dropout(features)).float()

    def forward(self, batch: Batch) -> Tensor:
        return self.logits(self.features(batch.token_ids, batch.spans))

    # Under swaps

    def mixture_embedding(self, batch: Batch) -> Hull:
        """Return vectors as a function of each word's weights on its candidates [texts, positions, k], or of None."""
        token_ids, candidates = batch.candidates.unique(return_inverse=True)
        vectors = self.embed(token_ids)
        words = candidates[batch.words].flatten(0, 1)

        def mix(weights: Tensor | None) -> Tensor:
            if weights is None:
                mixed = vectors.index_select(0, words[:, 0])
            else:
                mixed = functional.embedding_bag(words, vectors, mode="sum", per_sample_weights=weights.flatten(0, 1))
            return mixed.unflatten(0, batch.words.shape)

        return mix

    def hull(self, batch: Batch) -> Hull:
        """Return the batch's `Hull`. If the weights require a gradient, the model's parameters may get none."""
        mix = self.mixture_embedding(batch)
        return lambda weights: self.encode(mix(weights), batch.spans)

    def bounds(self, batch: Batch, width: float = 1) -> tuple[Tensor, Interval]:
        """Return the clean features, and the range in which any swaps leave them, shrunk to this share of its width."""
        raise NotImplementedError

    @classmethod
    def has_bounds(cls) -> bool:
        """Return whether the class defines `bounds`."""
        return cls.bounds is not NeuralModel.bounds

    def worst_case(self, batch: Batch, targets: Tensor, width: float = 1) -> tuple[Tensor, Tensor]:
        """Return the clean logits, and by how much each class could beat the true one under any swaps."""
        clean, bounds = self.bounds(batch, width)
        kept = self.dropout(clean.new_ones(clean.shape))  # The clean features and their bounds share one mask.
        return self.output(clean * kept).float(), worst_logits(self.output, bounds.map(kept.mul), targets)

    def certifies(self, batch: Batch) -> Tensor:
        """Return which texts keep their label under any swaps."""
        with torch.autocast(self.device.type, enabled=False):
            _, worst = self.worst_case(batch, batch.labels)
        return worst.scatter(1, batch.labels[:, None], -torch.inf).amax(dim=1) < -ROUNDING
