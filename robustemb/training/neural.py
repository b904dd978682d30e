"""Building a neural model for a job, and training it."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from robustemb import synonyms as synonym_sets
from robustemb._utils.devices import resolve_device, resolve_precision
from robustemb._utils.distributed import ProcessGroup
from robustemb._utils.files import digest
from robustemb._utils.progress import log, progress_stage
from robustemb.defenses import DEFENSES
from robustemb.defenses.base import Defense
from robustemb.errors import RobustembError, preview, warn
from robustemb.models import MODELS
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.loader import TokenizedCorpus
from robustemb.models.neural.torch_model import TorchModel
from robustemb.models.word_level import PAD_ID, Vocabulary
from robustemb.synonyms.table import words_of
from robustemb.text import NO_TRUNCATION, SHAPES, Preprocessor, is_word, learnable_words, shape_of
from robustemb.text.tokenizer import CONTEXTUAL
from robustemb.threats import Synonyms, ThreatConfig
from robustemb.training.job import TrainingJob, TrainOutput
from robustemb.training.presets import FitSettings
from robustemb.training.trainer import Checkpoint, Trainer

_MIN_WITH_DIGITS = 5  # A token with digits is read as its shape, unless it occurs this often.
_MAX_NUMBER_LENGTH = 2  # A number of up to this many digits can be a word of its own, as in 7/10.
_MAX_OWN_WORDS = 30_000  # Only this many of the data's commonest words get a new vector or are spelling targets.
_MAX_MISSING = 0.25  # A warning is given if a larger share of the data's words have no vector.


def fit_neural(job: TrainingJob, path: Path | None, processes: ProcessGroup) -> TrainOutput:
    """Train the job's model. With a `path`, keep a checkpoint there, and resume from one of the same run."""
    data = job.data
    with seeded(job.settings):
        training = NeuralTraining(job, learnable_words(data.part(data.training)[0]))
        settings = asdict(job.settings) | {"device": None}
        rows = data.texts, data.targets.tolist(), data.weights.tolist(), data.validation.tolist()
        run = digest(settings, training.first_vectors, training.synonyms.table, job.threats.names, job.groups, *rows)
        checkpoint = processes.broadcast(lambda: Checkpoint.load(path)) or Checkpoint(run)
        if checkpoint.run != run:
            warn(f"{path} is from a training with other data or settings, so this one starts over and replaces it.")
            checkpoint = Checkpoint(run)
        return training.run(checkpoint, path, processes)


@contextmanager
def seeded(settings: FitSettings) -> Iterator[None]:
    """Seed torch for the steps within, and leave the caller's random state as it was."""
    device = resolve_device(settings.device)
    with torch.random.fork_rng(devices=[] if device == "cpu" else [device]):
        torch.manual_seed(settings.seed)
        yield


def with_precision(settings: FitSettings) -> FitSettings:
    """Return the settings with the precision that `auto` means on their device."""
    device = resolve_device(settings.device)
    # On a CPU only a transformer's matrices are large enough for bfloat16 to pay.
    if settings.precision == "auto" and device == "cpu" and settings.encoder and torch.cpu._is_avx512_bf16_supported():
        return replace(settings, precision="bfloat16")
    return replace(settings, precision=resolve_precision(settings.precision, device, mixed_on_gpus=True))


def make_defense(settings: FitSettings) -> Defense:
    """Return the defense, with each of its fields set from the option of that name."""
    kind = DEFENSES[settings.defense]
    return kind(
        **{field.name: getattr(settings, field.name) for field in fields(kind) if hasattr(settings, field.name)}
    )


@cache
def _shipped_synonyms() -> set[str]:
    return set().union(*(words_of(synonym_sets.load_synonyms(name).table) for name in synonym_sets.SHIPPED))


class NeuralTraining:
    """An untrained model with the texts that it is to learn.

    Args:
        job: The training.
        words: The words of the data that the saved model may show, with their counts.
    """

    def __init__(self, job: TrainingJob, words: Counter[str]) -> None:
        self.job, self.words = job, words
        self.synonyms = Synonyms(ThreatConfig(job.synonyms))
        with progress_stage("Building the model"):
            self.model, known_words = self._build_model()
            self.preprocessor = self._build_preprocessor(known_words)
        # A checkpoint names its run by this hash of the vectors before training, among other things.
        self.first_vectors = hashlib.sha256(self.model.embedding.weight.detach().numpy().data).hexdigest()

    def run(self, checkpoint: Checkpoint, path: Path | None, processes: ProcessGroup) -> TrainOutput:
        """Train on from the checkpoint, and return the model at its best epoch."""
        model, job = self.model, self.job
        data, settings = job.data, job.settings
        with progress_stage("Tokenizing"):
            corpus = TokenizedCorpus(data.texts, self.preprocessor)
        self._report_coverage(corpus)
        if job.groups:
            model.tie_words(job.groups, self.words)
        defense = make_defense(settings)
        defense.prepare(model, self.synonyms, self.words)
        threats = job.threats if defense.uses_threat else None
        loader = corpus.loader(model.vocabulary, threats, data.targets, data.weights)
        if settings.fine_tune:
            model.fine_tune = True
            model.embedding.requires_grad_()
        trainer = Trainer(model.to(resolve_device(settings.device)), defense, settings, processes, job.target)
        best = trainer.run(loader, data.training, data.validation, checkpoint, path)
        trained = TorchModel(model.eval().with_fresh_vocabulary(), self.preprocessor)
        return TrainOutput(trained, checkpoint.history, best)

    def _build_model(self) -> tuple[NeuralModel, Iterable[str]]:
        """Return the model and its words, which come from public lists and from the words that many texts share."""
        job, settings, labels = self.job, self.job.settings, self.job.data.labels
        kind: Any = MODELS[str(settings.model)]
        kind.check_texts(job.data.texts)
        listed = words_of(self.synonyms.table)
        frequent = sorted(filter(self._can_be_a_word, self.words), key=lambda word: (-self.words[word], word))
        del frequent[_MAX_OWN_WORDS:]
        if job.threats.needs_speller:
            needed = listed.union(frequent)
        else:  # An attack with a shipped set must not turn a word into a blank, which would fake robustness.
            needed = listed.union(self.words, _shipped_synonyms())
        if job.vectors is None:
            examples = job.data.part(job.data.training)
            return kind.from_pretrained(settings.encoder, labels, settings.dropout, examples), sorted(needed)

        vocabulary, matrix = Vocabulary.select(job.vectors, needed, settings.keep_words or 0)
        if settings.own_words:
            own_words = [*frequent, *SHAPES, *sorted(CONTEXTUAL), *sorted(filter(is_word, listed))]
            matrix = vocabulary.extend(dict.fromkeys(own_words), matrix, settings.seed)
        model = kind(matrix, settings.size, len(labels), settings.dropout)
        model.vocabulary = vocabulary
        return model, vocabulary.rows

    def _build_preprocessor(self, known_words: Iterable[str]) -> Preprocessor:
        settings, corrects = self.job.settings, self.job.threats.needs_speller
        preprocessor = Preprocessor(NO_TRUNCATION, "composed")
        if settings.own_words or corrects:
            words = sorted(filter(self._can_be_a_word, known_words), key=lambda word: -self.words[word])
            preprocessor = Preprocessor.for_words(words, corrects)
        return replace(preprocessor, max_tokens=settings.max_tokens or NO_TRUNCATION)

    def _can_be_a_word(self, word: str) -> bool:
        """Return whether a token may have a row of its own, in place of that of its shape, such as a phone number."""
        if not shape_of(word):
            return True
        return self.words[word] >= _MIN_WITH_DIGITS and (not word.isdecimal() or len(word) <= _MAX_NUMBER_LENGTH)

    def _report_coverage(self, corpus: TokenizedCorpus) -> None:
        """Say how many of the data's words the model knows, and refuse data of which it knows none."""
        counts = {token: count for token, count in corpus.counts().most_common() if is_word(token)}
        total = max(1, sum(counts.values()))
        unknown = [word for word in counts if self.model.vocabulary.row(self.preprocessor.word(word)) == PAD_ID]
        missing = sum(counts[word] for word in unknown) / total
        covered = sum(counts[word] for word in counts if self.synonyms.replacements(word)) / total
        examples = f" ({len(unknown):,} distinct: {preview(unknown)})" if unknown else ""
        log.info("Words without a vector: %.1f%%%s. With synonyms: %.1f%%", 100 * missing, examples, 100 * covered)
        if truncated := sum(corpus.truncated):
            log.info("%s text(s) are cut to their first %d tokens", f"{truncated:,}", self.preprocessor.max_tokens)
        if len(unknown) == len(counts):
            raise RobustembError("No word of the data has a vector. Check the vectors' language, and `text_column=`.")
        if missing > _MAX_MISSING:
            warn(f"{missing:.0%} of the data's words have no vector. Vectors with a larger vocabulary will do better.")
        if self.job.synonyms and not covered:
            warn("No word of the data has a synonym, so there is nothing to defend against.")
