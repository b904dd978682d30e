"""A Hugging Face text classifier under attack, with its own tokenizer and its own way of deciding."""

from collections.abc import Iterable
from functools import partial
from itertools import islice

import numpy as np
import torch

from robustemb._utils import huggingface
from robustemb._utils.devices import computing_in
from robustemb._utils.files import StrPath
from robustemb._utils.progress import log, stage
from robustemb.attacks.model_wrappers import ModelWrapper, fingerprint
from robustemb.attacks.scorers import Scorer, Scores, TextScorer
from robustemb.attacks.space import EditSpace
from robustemb.errors import RobustembError, listing
from robustemb.evaluation.labels import Naming
from robustemb.text import Preprocessor, Text

_BATCH, _POOL = 16, 1024  # texts in one pass, and texts that are sorted by length to make batches


class TransformersWrapper(ModelWrapper):
    def __init__(self, source: StrPath, naming: Naming, device: str, precision: str) -> None:
        with stage(f"Loading {source}"):
            self.model, self.tokenizer, untrained = huggingface.load(source)
        if untrained:
            raise RobustembError(
                f"{source} is not a text classifier: it has no weights for {listing(sorted(untrained), 2)}. "
                'Train one on it, with `model="bert"` and `encoder=` of fit.'
            )
        config = self.model.to(device).eval().config
        own = [label for _, label in sorted(config.id2label.items())]
        if config.problem_type == "regression":
            raise RobustembError(f"{source} predicts a number, and not a class. Pass a function that decides from it.")
        # A lone logit, and each of a multi-label head, says yes above 0, whatever the others say.
        self.sole_logit = (
            naming.head(own) if len(own) == 1 or config.problem_type == "multi_label_classification" else None
        )
        if self.sole_logit is None:
            self.labels = naming.matched(own)
            if self.labels != own:
                log.info("Reading the model's classes %s as %s", listing(own), listing(self.labels))
        else:
            self.labels = naming.no_and_yes(own[self.sole_logit])
            log.info("Reading the logit %r as %r below 0, and as %r above", own[self.sole_logit], *self.labels)
        self.preprocessor, self.precision = Preprocessor(huggingface.most_pieces(self.model, self.tokenizer)), precision

    def read(self, texts: Iterable[Text], precision: str = "float32") -> Scores:
        remaining = iter(texts)
        pools = iter(lambda: list(islice(remaining, _POOL)), [])
        found = np.concatenate([self._logits(pool, precision) for pool in pools])
        return found if self.sole_logit is None else np.pad(found[:, [self.sole_logit]], [(0, 0), (1, 0)])

    def scorer(self, space: EditSpace) -> Scorer:
        return TextScorer(partial(self.read, precision=self.precision), space)

    def fingerprint(self) -> str:
        words, head = dict(sorted(self.tokenizer.get_vocab().items())), self.sole_logit
        return fingerprint(self.model, words, self.preprocessor.max_tokens, *([] if head is None else [head]))

    @torch.no_grad()
    def _logits(self, texts: list[Text], precision: str) -> Scores:
        """Only texts of one length share a pass. Some models have no padding, and a decoder would pool it."""
        inputs = self.tokenizer(texts, truncation=True, max_length=self.preprocessor.max_tokens)
        lengths, device = np.array(list(map(len, inputs["input_ids"]))), self.model.device
        size = 1 if getattr(self.model.config, "pad_token_id", None) is None else _BATCH  # GPT-2 refuses more
        found = np.zeros((len(texts), self.model.config.num_labels))
        for length in set(lengths) - {0}:  # a model without special pieces cannot read an empty text
            alike = np.flatnonzero(lengths == length)
            for rows in np.split(alike, range(size, len(alike), size)):
                batch = {name: torch.tensor([each[n] for n in rows], device=device) for name, each in inputs.items()}
                with computing_in(precision, device.type):
                    found[rows] = self.model(**batch).logits.double().cpu().numpy()
        return found
