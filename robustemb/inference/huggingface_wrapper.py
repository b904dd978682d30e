"""Wraps a Hugging Face text classifier, with its own tokenizer and its own way of deciding."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from robustemb._utils import huggingface
from robustemb._utils.devices import precision_context, resolve_device, resolve_precision
from robustemb._utils.progress import log, progress_stage
from robustemb.errors import RobustembError, preview
from robustemb.inference.labels import LabelMatcher
from robustemb.inference.wrappers import Answers, ModelWrapper, fingerprint_of, first_equal_rows
from robustemb.text import Text

_TOKENS_PER_PASS = 2048

Input = tuple[tuple[int, ...], ...]  # It holds one text's token ids, and then the tokenizer's other outputs.


class HuggingFaceWrapper(ModelWrapper):
    """Runs texts of equal length together, so that none is padded and each gets the logits that it would get alone."""

    max_tokens: int

    def __init__(self, source: Any, matcher: LabelMatcher, device: str, precision: str) -> None:
        if isinstance(source, str | os.PathLike):
            with progress_stage(f"Loading {source}"):
                self.transformer, self.tokenizer, untrained = huggingface.load(source)
            self.transformer.to(resolve_device(device))
        else:
            if "TextClassificationPipeline" not in (kind.__name__ for kind in type(source).__mro__):
                raise RobustembError(f"A {type(source).__name__} is not a text classifier. Pass a function instead.")
            self.transformer, self.tokenizer, untrained = source.model, source.tokenizer, set()
            source = type(self.transformer).__name__
        if untrained:
            raise RobustembError(
                f"{source} is not a text classifier: it has no weights for {preview(sorted(untrained), 2)}. "
                "Train one on it, with `encoder=` of fit."
            )
        config = self.transformer.eval().config
        if config.problem_type == "regression":
            raise RobustembError(f"{source} predicts a number, and not a class. Pass a function that decides from it.")
        self.max_tokens = huggingface.max_sequence_length(self.transformer, self.tokenizer)
        self.precision = resolve_precision(precision, "cpu", mixed_on_gpus=False)
        self.weights_per_token = self.transformer.num_parameters(exclude_embeddings=True)

        classes = [label for _, label in sorted(config.id2label.items())]
        self.head: int | None = None
        if len(classes) == 1 or config.problem_type == "multi_label_classification":
            # Such a logit says yes above 0, whatever the others say.
            self.head, self.labels = matcher.binary_head(classes)
            classes = [f"not {classes[self.head]}", classes[self.head]]
        else:
            self.labels = matcher.matched(classes)
        if self.labels != classes:
            log.info("Reading the model's classes %s as %s", preview(classes), preview(self.labels))

    def input_keys(self, texts: list[Text]) -> Sequence[Input]:
        return self._tokenize(texts, verbose=False)[1]

    def truncated(self, texts: list[Text]) -> list[bool]:
        return [len(token_ids) > self.max_tokens for token_ids, *_ in self.input_keys(texts)]

    def fingerprint(self) -> str:
        tensors = (
            tensor.cpu().flatten().view(torch.uint8).numpy() for tensor in self.transformer.state_dict().values()
        )
        rules = [self.max_tokens] if self.head is None else [self.max_tokens, self.head]
        return fingerprint_of(tensors, dict(sorted(self.tokenizer.get_vocab().items())), *rules)

    @cached_property
    def _same_token(self) -> list[int]:
        """For each token id, the first id that has the same vector."""
        # A model may look for a special id itself, to pool there or to number the positions.
        named = [value for name, value in vars(self.transformer.config).items() if name.endswith("_token_id")]
        special = {*self.tokenizer.all_special_ids, *(value for value in named if isinstance(value, int))}
        return first_equal_rows(self.transformer.get_input_embeddings().weight.detach().float().cpu().numpy(), special)

    def _tokenize(self, texts: list[Text], **options: Any) -> tuple[list[str], list[Input]]:
        """Return the names of the model's arguments, and each text's values for them."""
        encoded = dict(self.tokenizer(texts, **options))
        token_ids = [map(self._same_token.__getitem__, ids) for ids in encoded.pop("input_ids")]
        rows = zip(token_ids, *encoded.values(), strict=True)
        return ["input_ids", *encoded], [tuple(map(tuple, row)) for row in rows]

    @torch.inference_mode()
    def _answer(self, texts: list[Text], approximate: bool) -> Answers:
        names, inputs = self._tokenize(texts, truncation=True, max_length=self.max_tokens)
        by_length = defaultdict(list)
        for encoded in dict.fromkeys(inputs):
            by_length[len(encoded[0])].append(encoded)
        # A model without special tokens cannot read an empty text.
        logits = {encoded: np.zeros(self.transformer.config.num_labels) for encoded in by_length.pop(0, ())}
        precision = self.precision if approximate else "float32"
        for length, same_length in by_length.items():
            size = max(1, _TOKENS_PER_PASS // length)
            if getattr(self.transformer.config, "pad_token_id", None) is None:  # GPT-2 then refuses a batch.
                size = 1
            for start in range(0, len(same_length), size):
                batch = same_length[start : start + size]
                tensors = torch.tensor(batch, device=self.transformer.device).transpose(0, 1).contiguous()
                with precision_context(precision, self.transformer.device.type):
                    output = self.transformer(**dict(zip(names, tensors, strict=True))).logits
                logits.update(zip(batch, output.double().cpu().numpy(), strict=True))
        scores = np.array([logits[encoded] for encoded in inputs])
        if self.head is not None:
            scores = np.pad(scores[:, [self.head]], [(0, 0), (1, 0)])
        return Answers.of(scores)
