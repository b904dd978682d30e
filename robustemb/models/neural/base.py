"""What every model offers to defenses and attacks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustemb._utils.stored import Json
from robustemb.embeddings import Embeddings, Floats, Ints
from robustemb.models.neural.batch import Batch, Spans
from robustemb.models.neural.intervals import Interval
from robustemb.models.neural.rereading import Reader
from robustemb.models.vocabulary import PAD_ID, Vocabulary
from robustemb.text import Preprocessor, Text
from robustemb.threats import Threat

if TYPE_CHECKING:
    from robustemb.models.neural.batcher import Batcher

Hull = Callable[[Tensor | None], Tensor]

_ROUNDING = 1e-3
_RIVALS = 8  # classes whose worst case is bounded tightly in training


class ModelConfig(NamedTuple):
    size: int
    labels: Sequence[str]
    dropout: float
    target: int | None = None  # the class that attackers try to get out of


class Origin(NamedTuple):
    """What a new model starts from: word vectors, of which it keeps the `needed` and the `commonest`; or an encoder."""

    vectors: Embeddings | None
    needed: set[str]
    commonest: int
    encoder: str | None = None
    own: Sequence[str] = ()  # words that get a vector of their own if they have none
    examples: tuple[Sequence[Text], Ints] | None = None  # the training texts and their targets


class NeuralModel(nn.Module):
    """Word vectors to features, and features to logits.

    A subclass is built from (vectors, size, classes, dropout), and need only give `encode`. It declares the rest.
    """

    needs_pairs: ClassVar[bool] = False
    needs_vectors: ClassVar[bool] = True
    needs_target: ClassVar[bool] = False
    default_encoder: ClassVar[str | None] = None  # set if it starts from a Hugging Face encoder
    defenses: ClassVar[Sequence[str]] = ()  # if only some can train it, those; the usual one first
    converges: ClassVar[bool] = False  # whether its loss has one minimum, so that the last epoch is the best
    fuses_rows: ClassVar[bool] = False  # whether `fit` should join more synonyms than the vectors have
    bounds_free_edits: ClassVar[bool] = False
    bounds_added_text: ClassVar[bool] = False
    defaults: ClassVar[Mapping[str, Any]] = {}  # settings of `fit` that go before the defense's
    vector_scale: ClassVar[float] = 1  # of its vectors, against GloVe's
    batch_size: ClassVar[int] = 64  # when it only predicts
    positions: ClassVar[int] = 1 << 15  # in one pass over edited texts

    def __init__(self, vectors: Floats, features: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(torch.from_numpy(vectors), padding_idx=PAD_ID, sparse=True)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(features, classes)
        self.fine_tune = False  # whether the task's gradient reaches the vectors
        self.vocabulary = Vocabulary({})

    @classmethod
    def create(cls, origin: Origin, design: ModelConfig) -> Self:
        assert origin.vectors is not None
        vocabulary, matrix = Vocabulary.select(origin.vectors, origin.needed, origin.commonest)
        if origin.own:
            matrix = vocabulary.extend(origin.own, matrix, torch.initial_seed())
        model = cls(matrix, design.size, len(design.labels), design.dropout)
        model.vocabulary = vocabulary
        return model

    @classmethod
    def restore(cls, weights: Mapping[str, Tensor], vocabulary: Json, folder: Path, design: ModelConfig) -> Self:
        """From its weights, what its vocabulary stored, and what `save_extras` wrote in `folder`."""
        with torch.device("meta"):  # no memory is taken until the shapes are known to match the file's
            model = cls(weights["embedding.weight"].numpy(), design.size, len(design.labels), design.dropout)
        model.vocabulary = Vocabulary(vocabulary)
        model.load_state_dict(weights, assign=True)
        return model

    def save_extras(self, folder: Path) -> None:
        """Write whatever `restore` needs beyond the weights and the vocabulary."""

    def save_transformers(self, folder: Path, preprocessor: Preprocessor) -> None:
        raise NotImplementedError

    def init_from_data(self, data: "Batcher", training: Ints) -> None:
        """Called once before training, to take from the data whatever is not learned."""

    def penalty(self) -> Tensor | float:
        """On its weights, beside the mean loss of a batch."""
        return 0.0

    def constrain(self) -> None:
        """Called after each step, to bring its weights back within their limits."""

    def for_one_job(self) -> Self:
        """The same model for one caller, so that whatever it notes of the words that it meets ends with the job."""
        return self

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    def encode(self, vectors: Tensor, spans: Spans) -> Tensor:
        """Features [texts, features] from vectors [texts, positions, dim] that are zero past each length."""
        raise NotImplementedError

    def lookup(self, rows: Tensor) -> Tensor:
        """One vector for each row."""
        return self.embedding(rows)

    def add_words(self, words: Iterable[str]) -> None:
        """Give each of these words a vector of its own, where it has only pieces."""

    def tie_words(self, groups: Mapping[str, str], counts: Mapping[str, int]) -> None:
        """Read each word as its group's commonest word from now on. `counts` are of the training texts' words."""
        self.vocabulary.recode(groups)

    def embed(self, rows: Tensor) -> Tensor:
        """`lookup` as the task sees it."""
        with torch.set_grad_enabled(self.fine_tune and torch.is_grad_enabled()):
            return self.lookup(rows)

    def inputs(self, rows: Tensor, spans: Spans) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """The vectors that the model reads, and the function from them to features."""
        return self.embed(rows), partial(self.encode, spans=spans)

    def features(self, rows: Tensor, spans: Spans) -> Tensor:
        vectors, encode = self.inputs(rows, spans)
        return encode(vectors)

    def logits(self, features: Tensor) -> Tensor:
        return self.output(self.dropout(features)).float()

    def forward(self, batch: Batch) -> Tensor:
        return self.logits(self.features(batch.token_ids, batch.spans))

    def mixer(self, batch: Batch) -> Hull:
        """Vectors as a function of each word's weights on its candidates [texts, positions, k], or None for no swap."""
        rows, candidates = batch.candidates.unique(return_inverse=True)
        vectors, words = self.embed(rows), candidates[batch.words].flatten(0, 1)

        def mix(weights: Tensor | None) -> Tensor:
            if weights is None:
                mixed = vectors.index_select(0, words[:, 0])
            else:
                mixed = functional.embedding_bag(words, vectors, mode="sum", per_sample_weights=weights.flatten(0, 1))
            return mixed.unflatten(0, batch.words.shape)

        return mix

    def hull(self, batch: Batch) -> Hull:
        """Features as a function of those weights. When they require a gradient, the model need not get one."""
        mix = self.mixer(batch)
        return lambda weights: self.encode(mix(weights), batch.spans)

    def bounds(self, batch: Batch, width: float = 1) -> tuple[Tensor, Interval]:
        """The clean features, and the range in which any swaps leave them. Below 1, `width` shrinks that range."""
        raise NotImplementedError

    @classmethod
    def has_bounds(cls) -> bool:
        return cls.bounds is not NeuralModel.bounds or cls.worst_case is not NeuralModel.worst_case

    @classmethod
    def withstands(cls, threat: Threat) -> bool:
        """Whether its form limits what the threat does beyond swapping words."""
        return (cls.bounds_free_edits or not threat.free_edits) and (cls.bounds_added_text or not threat.adds_text)

    def worst_case(self, batch: Batch, targets: Tensor, width: float = 1) -> tuple[Tensor, Tensor]:
        """The clean logits, and what `worst_logits` says of all that the batch allows."""
        clean, bounds = self.bounds(batch, width)
        kept = self.dropout(clean.new_ones(clean.shape))  # the same features drop out of all three
        return self.output(clean * kept).float(), self.worst_logits(bounds.map(kept.mul), targets)

    def worst_logits(self, features: Interval, targets: Tensor) -> Tensor:
        """By how much each class could beat the true one [texts, classes], for features within these bounds.

        `targets` are labels, or probabilities that make the true logit a mean of all. Either way, the logsumexp of the
        result bounds the cross-entropy from above.
        """
        shares = targets if targets.dim() == 2 else functional.one_hot(targets, self.output.out_features)
        weight, shares = self.output.weight, shares.to(self.output.weight)
        own, bias = shares @ weight, self.output.bias - (shares @ self.output.bias)[:, None]

        def jointly(rows: Tensor) -> Tensor:
            leads = rows - own[:, None]
            return torch.maximum(leads * features.low[:, None], leads * features.high[:, None]).sum(dim=2)

        if not self.training or len(weight) <= _RIVALS:
            return jointly(weight) + bias
        # To bound each logit alone is looser, and far cheaper. That is enough for the classes that trail.
        least_own = torch.minimum(own * features.low, own * features.high).sum(dim=1, keepdim=True)
        apart = features.matmul(weight.T).high.float() - least_own
        rivals = (apart + bias).scatter(1, shares.argmax(dim=1, keepdim=True), torch.inf).topk(_RIVALS).indices
        return apart.scatter(1, rivals, jointly(functional.embedding(rivals, weight))) + bias

    def certifies(self, batch: Batch) -> Tensor:
        """Which texts are right under all that the batch allows."""
        with torch.autocast(self.device.type, enabled=False):
            return holds(self.worst_case(batch, batch.labels)[1], batch.labels)

    def radius(self, batch: Batch) -> Tensor:
        """Under how many free edits, beside the candidates, each text is right; -1 if under none at all."""
        raise NotImplementedError

    def reader(self, rows: Ints, premise: int) -> Reader:
        return Reader(self, rows, premise)


def holds(worst_logits: Tensor, labels: Tensor) -> Tensor:
    """Whether no other class [..., classes] can win, with room to spare for float32's rounding."""
    return (
        worst_logits.masked_fill(functional.one_hot(labels, worst_logits.shape[-1]).bool(), -torch.inf).amax(-1)
        < -_ROUNDING
    )
