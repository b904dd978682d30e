"""Any Hugging Face encoder, with its own head for sequence classification."""

import copy
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from robustemb._utils import huggingface
from robustemb._utils.stored import Json
from robustemb.errors import RobustembError
from robustemb.models.neural.base import Hull, ModelConfig, NeuralModel, Origin
from robustemb.models.neural.batch import Batch, Spans
from robustemb.models.transformer.piece_export import save_tokenizer
from robustemb.models.transformer.pieces import Pieces, Spelled
from robustemb.models.vocabulary import PAD_ID
from robustemb.text import Preprocessor

_ENCODER = "encoder"  # the folder of its configuration and tokenizer


class Bert(NeuralModel):
    """The encoder's first and last layers are taken out of it, to be `embedding` and `output` as in every model."""

    default_encoder = "google-bert/bert-base-uncased"
    defaults: ClassVar = {"epochs": 3, "rate": 5e-5, "batch_size": 16}
    needs_vectors = False
    vector_scale = 0.1
    batch_size = 16
    positions = 1 << 12

    vocabulary: Pieces

    def __init__(self, encoder: Any, tokenizer: Any, dropout: float, codes: Mapping[str, str]) -> None:
        self._head, head = [(name, each) for name, each in encoder.named_modules() if isinstance(each, nn.Linear)][-1]
        table = encoder.get_input_embeddings().weight.detach().numpy()
        super().__init__(np.pad(table, [(1, 0), (0, 0)]), head.in_features, head.out_features, dropout)
        self.vocabulary = Pieces(tokenizer, huggingface.most_pieces(encoder, tokenizer), codes)
        self.encoder, self.output = encoder, head
        encoder.set_submodule(self._head, nn.Identity())
        encoder.set_input_embeddings(nn.Embedding.from_pretrained(torch.zeros(1, table.shape[1])))
        for layer in set(encoder.modules()) - set(encoder.base_model.modules()):
            if isinstance(layer, nn.Dropout):
                layer.p = 0  # `dropout` takes its place

    @classmethod
    def create(cls, origin: Origin, design: ModelConfig) -> Self:
        source, labels = str(origin.encoder), design.labels
        encoder, tokenizer, _ = huggingface.load(
            source,
            id2label=dict(enumerate(labels)),
            label2id={label: n for n, label in enumerate(labels)},
            problem_type="single_label_classification",
            ignore_mismatched_sizes=True,  # a head for other classes starts afresh
        )
        if encoder.config.is_encoder_decoder or _reads_one_way(encoder):
            raise RobustembError(f"{source} has a decoder. Use an encoder, such as bert-base-uncased.")
        return cls(encoder, tokenizer, design.dropout, {})

    @classmethod
    def restore(cls, weights: Mapping[str, Tensor], vocabulary: Json, folder: Path, design: ModelConfig) -> Self:
        with torch.random.fork_rng(devices=[]):
            model = cls(*huggingface.load_untrained(folder / _ENCODER), design.dropout, vocabulary)
        model.load_state_dict(weights, assign=True)
        return model

    def for_one_job(self) -> Self:
        twin = copy.copy(self)  # which shares the layers
        twin.vocabulary = self.vocabulary.afresh()
        return twin

    def lookup(self, rows: Tensor) -> Tensor:
        """The mean of each word's pieces."""
        spellings = [self.vocabulary.spelling(row) for row in rows.flatten().tolist()]
        pieces = rows.new_tensor([piece for spelling in spellings for piece in spelling])
        starts = rows.new_tensor([0, *accumulate(map(len, spellings))][:-1])
        return functional.embedding_bag(pieces, self.embedding.weight, starts, sparse=True).unflatten(0, rows.shape)

    @torch.no_grad()
    def add_words(self, words: Iterable[str]) -> None:
        if not (added := self.vocabulary.add_tokens(words)):
            return
        table = functional.pad(self.embedding.weight, (0, 0, 0, max(0, max(added) + 1 - len(self.embedding.weight))))
        table[list(added)] = self.lookup(torch.tensor(list(added.values()), device=self.device))
        self.embedding = nn.Embedding.from_pretrained(table, padding_idx=PAD_ID, sparse=True)
        self.encoder.config.vocab_size = len(table) - 1

    def inputs(self, rows: Tensor, spans: Spans) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        return self._inputs(self.vocabulary.spell(rows, spans))

    def hull(self, batch: Batch) -> Hull:
        """A word keeps its number of pieces, and each moves towards the mean of a synonym's pieces."""
        spelled, mix = self.vocabulary.spell(batch.token_ids, batch.spans), self.mixer(batch)
        own, encode = self._inputs(spelled)

        def at_pieces(values: Tensor) -> Tensor:
            return values.take_along_dim(spelled.owners[..., None], dim=1)

        apart = own - at_pieces(mix(None))
        return lambda weights: encode(
            own if weights is None else at_pieces(mix(weights)) + at_pieces(weights[..., :1]) * apart
        )

    def save_extras(self, folder: Path) -> None:
        self.encoder.config.save_pretrained(folder / _ENCODER)
        self.vocabulary.tokenizer.save_pretrained(folder / _ENCODER)

    def save_transformers(self, folder: Path, preprocessor: Preprocessor) -> None:
        """As an ordinary transformers model, whose tokenizer does the `reading`."""
        whole = copy.deepcopy(self.encoder)
        whole.set_submodule(self._head, self.output)
        whole.set_input_embeddings(nn.Embedding.from_pretrained(self.embedding.weight[1:].clone()))
        with huggingface.quiet():
            whole.save_pretrained(folder)
        save_tokenizer(self.vocabulary, preprocessor, folder)

    def _inputs(self, spelled: Spelled) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        with torch.set_grad_enabled(self.fine_tune and torch.is_grad_enabled()):
            return self.embedding(spelled.rows), partial(self._encode, spelled)

    def _encode(self, spelled: Spelled, vectors: Tensor) -> Tensor:
        types = (
            {"token_type_ids": spelled.types} if "token_type_ids" in self.vocabulary.tokenizer.model_input_names else {}
        )
        return self.encoder(inputs_embeds=vectors, attention_mask=(spelled.rows != PAD_ID).long(), **types).logits


@torch.no_grad()
def _reads_one_way(model: Any) -> bool:
    """Whether a piece is blind to the next. The head of such a model takes the last position, which may be padding."""
    pieces = torch.tensor([[5, 6], [5, 7]])
    one, other = model.base_model(pieces, attention_mask=torch.ones_like(pieces))[0][:, 0]
    return torch.allclose(one, other, rtol=0, atol=1e-7)
