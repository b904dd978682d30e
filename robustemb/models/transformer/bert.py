"""Any Hugging Face encoder, with its own head for sequence classification."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from robustemb._utils import huggingface
from robustemb._utils.progress import log
from robustemb._utils.versions import Json
from robustemb.embeddings import Ints
from robustemb.errors import RobustembError, preview
from robustemb.models.base import ModelState
from robustemb.models.neural.base import Hull, NeuralModel
from robustemb.models.neural.batch import Batch, Spans
from robustemb.models.transformer.pieces import PieceVocabulary, Windows
from robustemb.models.word_level import PAD_ID
from robustemb.text import Text

Examples = tuple[Sequence[Text], Ints]  # These are texts and their targets.

_ENCODER = "encoder"  # This subfolder of a classifier holds the configuration and the tokenizer.
_PIECES_PER_PASS = {"cpu": 1 << 12, "cuda": 1 << 15}
_TEXTS_TO_MATCH = 100  # About this many texts show which of a fine-tuned head's classes is which label.
_UNSEEN_COUNT = 0.1  # In its group's vector, a word that the data lacks counts as this many occurrences.
_SPLIT_WORD_WEIGHT = 0.02  # A word of several pieces counts this little, as their mean says little about it.


class Bert(NeuralModel):
    """A Hugging Face classifier whose first and last layers are taken out, to be `embedding` and `output`.

    Args:
        encoder: A model for sequence classification. This object takes it over.
        vocabulary: Its tokenizer.
        dropout: The dropout before the output, in place of the head's own.

    Example:
        >>> encoder = transformers.BertForSequenceClassification(transformers.BertConfig())
        >>> model = Bert(encoder, PieceVocabulary(tokenizer, limit=512), dropout=0.1)
    """

    default_encoder = "google-bert/bert-base-uncased"
    batch_size = 16
    positions = 1 << 12

    vocabulary: PieceVocabulary

    def __init__(self, encoder: Any, vocabulary: PieceVocabulary, dropout: float) -> None:
        name, head = _head(encoder)
        table = encoder.get_input_embeddings().weight.detach().numpy()
        padding = 1, max(0, max(vocabulary.word_rows.values(), default=0) - len(table))
        super().__init__(np.pad(table, [padding, (0, 0)]), head.in_features, head.out_features, dropout)
        self.encoder = encoder
        self.vocabulary = vocabulary
        self.output = head
        self._head_name = name
        encoder.set_submodule(name, nn.Identity())
        encoder.set_input_embeddings(nn.Embedding.from_pretrained(torch.zeros(1, table.shape[1])))
        for layer in set(encoder.modules()) - set(encoder.base_model.modules()):
            if isinstance(layer, nn.Dropout):
                layer.p = 0

    @classmethod
    def from_pretrained(cls, source: str, labels: list[str], dropout: float, examples: Examples | None = None) -> Self:
        """Return a model to train, which starts from a Hugging Face name or folder.

        If the encoder is a classifier already, it keeps its head. The `examples` then show which class is which label.
        """
        encoder, tokenizer, missing = huggingface.load(source)
        if encoder.config.is_encoder_decoder or _is_causal(encoder):
            raise RobustembError(f"{source} has a decoder. Use an encoder, such as bert-base-uncased.")
        vocabulary = PieceVocabulary(tokenizer, huggingface.max_sequence_length(encoder, tokenizer))
        name, old_head = _head(encoder)
        head = nn.Linear(old_head.in_features, len(labels)).requires_grad_(False)
        if examples and f"{name}.weight" not in missing and old_head.out_features >= len(labels):
            classes = _match_classes(encoder, vocabulary, labels, *examples)
            pairs = (
                f"{encoder.config.id2label[index]} as {label}" for index, label in zip(classes, labels, strict=True)
            )
            log.info("Starting from the encoder's own head, with %s", preview(pairs))
            head.load_state_dict({key: value[classes] for key, value in old_head.state_dict().items()})
        else:
            head.weight.normal_(std=getattr(encoder.config, "initializer_range", 0.02))
            head.bias.zero_()
        encoder.set_submodule(name, head.requires_grad_())
        encoder.config.id2label = dict(enumerate(labels))
        encoder.config.label2id = {label: index for index, label in enumerate(labels)}
        encoder.config.problem_type = "single_label_classification"
        return cls(encoder, vocabulary, dropout)

    @classmethod
    def build_for(cls, state: ModelState, classes: int, settings: Json) -> Self:
        stored = state.vocabulary
        if not isinstance(stored.get("codes"), dict):  # Earlier releases stored only the codes.
            stored = {"codes": stored, "truncates": True}
        with TemporaryDirectory() as folder, torch.random.fork_rng(devices=[]):
            for name, content in state.files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)
            encoder, tokenizer = huggingface.load_untrained(Path(folder, _ENCODER))
            vocabulary = PieceVocabulary(tokenizer, huggingface.max_sequence_length(encoder, tokenizer), **stored)
            return cls(encoder, vocabulary, settings["dropout"])

    def state(self) -> ModelState:
        vocabulary = self.vocabulary
        with TemporaryDirectory() as folder:
            self.encoder.config.save_pretrained(folder)
            vocabulary.tokenizer.save_pretrained(folder)
            paths = sorted(filter(Path.is_file, Path(folder).rglob("*")))
            files = {f"{_ENCODER}/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in paths}
        stored = {"codes": vocabulary.codes, "word_rows": vocabulary.word_rows, "truncates": vocabulary.truncates}
        return ModelState(super().state().weights, stored, files)

    def with_fresh_vocabulary(self) -> Self:
        model = copy.copy(self)  # It shares the layers.
        model.vocabulary = self.vocabulary.fresh_copy()
        return model

    def to_transformers(self, rows: Sequence[int]) -> Any:
        """Return an ordinary Hugging Face model, whose token `n` has the vector in `rows[n]` of this one's matrix."""
        model = copy.deepcopy(self.encoder)
        model.set_submodule(self._head_name, self.output)
        model.set_input_embeddings(nn.Embedding.from_pretrained(self.embedding.weight[rows]))
        model.config.vocab_size = len(rows)
        return model

    def lookup(self, token_ids: Tensor) -> Tensor:
        """Return the mean of each word's pieces."""
        spellings = list(map(self.vocabulary.spelling, token_ids.flatten().tolist()))
        pieces = token_ids.new_tensor([piece for spelling in spellings for piece in spelling])
        starts = token_ids.new_tensor([0, *accumulate(map(len, spellings))][:-1])
        means = functional.embedding_bag(pieces, self.embedding.weight, starts, sparse=True)
        return means.unflatten(0, token_ids.shape)

    def add_words(self, words: Iterable[str]) -> None:
        vocabulary = self.vocabulary
        split = (word for word in words if len(vocabulary.spelling(vocabulary.row(word))) > 1)
        self.tie_words({word: word for word in split}, Counter())

    @torch.no_grad()
    def tie_words(self, groups: Mapping[str, str], counts: Counter[str]) -> None:
        """Give each group a new row, at the mean of its words' vectors, and read its words whole as that row.

        The rows of the pieces stay as they are, so `un` in `unfunny` is not read as a synonym of the word `un`.
        """
        vocabulary, table = self.vocabulary, self.embedding.weight
        groups = {head: head for head in groups.values()} | dict(groups)
        words = [word for word in sorted(groups) if len(vocabulary.normalize(word)) == 1]
        if not words:
            return
        group = np.unique([groups[word] for word in words], return_inverse=True)[1]
        token_ids = torch.tensor(list(map(vocabulary.row, words)))
        weights = torch.tensor([counts[word] + (groups[word] == word) + _UNSEEN_COUNT for word in words])
        weights[token_ids >= len(table)] *= _SPLIT_WORD_WEIGHT
        cells = torch.from_numpy(np.stack([group, np.arange(len(words))]))
        shares = torch.sparse_coo_tensor(cells, weights, check_invariants=True)

        # A mean is shorter than its vectors, and the encoder has never read such short ones.
        center = table.mean(dim=0)
        offsets = self.lookup(token_ids) - center
        lengths = shares @ offsets.norm(dim=1, keepdim=True) / (shares @ torch.ones(len(words), 1))
        new = center + lengths * functional.normalize(shares @ offsets)
        self.embedding = nn.Embedding.from_pretrained(torch.cat([table, new]), padding_idx=PAD_ID, sparse=True)
        for word, number in zip(words, group.tolist(), strict=True):
            vocabulary.word_rows[vocabulary.normalize(word)[0]] = len(table) + number
        self.vocabulary = vocabulary.fresh_copy()

    def features(self, token_ids: Tensor, spans: Spans) -> Tensor:
        return self._encode(self.vocabulary.windows(token_ids, spans))

    def inputs(self, token_ids: Tensor, spans: Spans) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        windows = self.vocabulary.windows(token_ids, spans)
        return self._embed_pieces(windows.rows), partial(self._encode, windows)

    def hull(self, batch: Batch) -> Hull:
        """A word keeps its number of pieces, and each of them moves towards the mean of a synonym's pieces."""
        windows, mix = self.vocabulary.windows(batch.token_ids, batch.spans), self.mixture_embedding(batch)
        at_pieces = windows.texts[:, None], windows.positions
        written = self._embed_pieces(windows.rows)
        offsets = written - mix(None)[at_pieces]

        def encode(weights: Tensor | None) -> Tensor:
            if weights is None:
                return self._encode(windows, written)
            return self._encode(windows, mix(weights)[at_pieces] + weights[..., :1][at_pieces] * offsets)

        return encode

    def _embed_pieces(self, rows: Tensor) -> Tensor:
        with torch.set_grad_enabled(self.fine_tune and torch.is_grad_enabled()):
            return self.embedding(rows)

    def _encode(self, windows: Windows, vectors: Tensor | None = None) -> Tensor:
        """Return each text's features, from its pieces' own vectors or from the given ones."""

        def encode(rows: Tensor, part: slice) -> Tensor:
            inputs = {"attention_mask": (rows != PAD_ID).long()}
            inputs["inputs_embeds"] = self._embed_pieces(rows) if vectors is None else vectors[part]
            if "token_type_ids" in self.vocabulary.tokenizer.model_input_names:
                inputs["token_type_ids"] = windows.types[part]
            return self.encoder(**inputs).logits.float()

        count, width = windows.rows.shape
        step = max(1, _PIECES_PER_PASS.get(self.device.type, self.positions) // width)
        run: Callable[[Tensor, slice], Tensor] = encode
        if count > step and torch.is_grad_enabled():  # Memory then stays the same, however long the texts are.
            run = partial(checkpoint, encode, use_reentrant=False)
        parts = [slice(start, start + step) for start in range(0, count, step)]
        features = torch.cat([run(windows.rows[part], part) for part in parts])
        total = features.new_zeros(int(windows.texts[-1]) + 1, features.shape[1])
        return total.index_add(0, windows.texts, windows.weights[:, None] * features)


def _head(encoder: Any) -> tuple[str, nn.Linear]:
    return [(name, layer) for name, layer in encoder.named_modules() if isinstance(layer, nn.Linear)][-1]


@torch.no_grad()
def _is_causal(encoder: Any) -> bool:
    """Return whether a piece ignores later pieces. Such a head reads the last piece, which may be padding."""
    pieces = torch.tensor([[5, 6], [5, 7]])
    first, second = encoder.base_model(pieces, attention_mask=torch.ones_like(pieces))[0][:, 0]
    return torch.allclose(first, second, rtol=0, atol=1e-7)


@torch.no_grad()
def _match_classes(
    encoder: Any, vocabulary: PieceVocabulary, labels: list[str], texts: Sequence[Text], targets: Ints
) -> list[int]:
    """Return the encoder's class for each label: that of the same name, or else the one that its texts are given."""
    names = [encoder.config.id2label[index].casefold() for index in range(encoder.config.num_labels)]
    wanted = [label.casefold() for label in labels]
    if len(set(names).intersection(wanted)) == len(labels):
        return list(map(names.index, wanted))
    agreement = np.zeros((len(labels), len(names)))
    for target in range(len(labels)):
        for row in np.flatnonzero(targets == target)[: 1 + _TEXTS_TO_MATCH // len(labels)]:
            inputs = vocabulary.tokenizer([texts[row]], truncation=True, max_length=vocabulary.limit)
            agreement[target] += encoder(**inputs.convert_to_tensors("pt")).logits[0].softmax(dim=0).numpy()
    return linear_sum_assignment(agreement, maximize=True)[1].tolist()
