"""One training, from the texts to a model at its best epoch."""

import hashlib
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch

from robustemb._utils.files import digest
from robustemb._utils.processes import Processes
from robustemb._utils.progress import stage
from robustemb._utils.stored import Json
from robustemb.embeddings import Embeddings
from robustemb.evaluation import classes
from robustemb.evaluation.figures import as_json
from robustemb.inference.predictor import Predictor
from robustemb.models import MODELS
from robustemb.models.neural.base import ModelConfig
from robustemb.models.neural.batcher import Batcher
from robustemb.models.neural.corpus import Corpus
from robustemb.threats import Synonyms, ThreatConfig, Threats
from robustemb.threats.combination import DEFAULT_THREATS
from robustemb.training.checkpoint import Checkpoint
from robustemb.training.data import Split, class_weights, report_coverage
from robustemb.training.fusing import fuse_rows
from robustemb.training.loop import Trainer
from robustemb.training.method import warn_of_open_threats
from robustemb.training.recipe import Resolved
from robustemb.training.settings import FitSettings
from robustemb.training.threshold import threshold_for
from robustemb.training.words import WordChoice, first_preprocessor

# Left out of a run's hash while they are off, so that a checkpoint from before they existed still resumes.
_LATER_SETTINGS = ("target_class", "max_edits", "min_precision", "balance", "own_words")


class Job:
    def __init__(
        self,
        data: Split,
        labels: list[str],
        threats: Threats,
        config: ThreatConfig,
        resolved: Resolved,
        vectors: Embeddings | None,
    ) -> None:
        self.data, self.labels, self.threats, self.synonyms = data, labels, threats, Synonyms(config)
        self.recipe, self.defense, self.settings = recipe, defense, settings = resolved
        self.target = None if settings.target_class is None else labels.index(settings.target_class)
        with stage("Tokenizing"):
            corpus = Corpus(data.texts, first_preprocessor(recipe, threats.needs))
        with stage("Building the model"):
            words = WordChoice(corpus.counts(data.training), self.synonyms, threats.needs, recipe)
            origin = words.origin(vectors, settings.encoder, corpus.tokens)
            model = MODELS[str(settings.model)].create(
                origin, ModelConfig(recipe.size, labels, recipe.dropout, self.target)
            )
            self.predictor = Predictor(model, words.preprocessor(model.vocabulary.words(origin.needed)))
            corpus = corpus.read_by(self.predictor.preprocessor, data.texts)
        self.first_vectors = hashlib.sha256(model.embedding.weight.numpy().data).hexdigest()
        report_coverage(corpus, model.vocabulary, self.synonyms)
        warn_of_open_threats(settings, corpus.preprocessor, threats)
        defense.prepare(model, self.synonyms, corpus.counts())
        batcher = partial(Batcher, corpus, model.vocabulary, threats if defense.uses_threat else None, data.targets)
        if model.fuses_rows:
            with stage("Fusing the words that the labels allow"):
                fuse_rows(model.vocabulary, batcher(), data.training, stake=min(1, settings.beta or 0))
        self.batcher = batcher()

    def stay_frozen_to_resume(self, run: str | None) -> None:
        """Leave the vectors as they are, if this is how the interrupted `run` differs. It was once the default."""
        if run and run == self._hash(frozen := replace(self.settings, fine_tune=False)):
            self.settings, self.recipe = frozen, replace(self.recipe, fine_tune=False)

    def run(self, device: str, processes: Processes, checkpoint: Path | None) -> Json:
        """Train, and give what the classifier's record says of that."""
        model, training, held = self.predictor.model, self.data.training, self.data.validation
        if self.recipe.fine_tune:
            model.fine_tune = True
            model.embedding.requires_grad_()
        state = processes.from_leader(lambda: Checkpoint.resume(checkpoint, self._hash(self.settings)))
        weights = class_weights(self.batcher.labels[training], len(self.labels), self.recipe.balance)
        weighing = None if weights is None else torch.from_numpy(weights).to(device)
        trainer = Trainer(model.to(device), self.defense, self.recipe, processes, weighing, self.target)
        best = trainer.run(self.batcher, training, held, state, checkpoint)
        model.eval()
        history = list(map(asdict, state.history))
        return {"data": self._used, "history": history, "best": asdict(best), **self._conclude()}

    @cached_property
    def _used(self) -> Json:
        texts, targets, training, held = self.data
        return {"sha256": digest(texts, targets), "training": len(training), "validation": len(held)}

    def _hash(self, chosen: FitSettings) -> str:
        settings = {name: value for name, value in vars(chosen).items() if value or name not in _LATER_SETTINGS}
        threats = [] if self.threats.names == DEFAULT_THREATS else self.threats.names
        return digest(settings | {"device": None}, self.first_vectors, self.synonyms.table, self._used, *threats)

    @torch.no_grad()
    def _conclude(self) -> Json:
        """Set the threshold, and see how each class fares on the validation texts."""
        held, predictor, threshold = self.data.validation, self.predictor, None
        corpus, targets = predictor.corpus(self.data.texts[n] for n in held), self.batcher.labels[held]
        if self.settings.min_precision and self.target is not None:
            threshold = threshold_for(self.settings.min_precision, predictor.logits(corpus), targets, self.target)
            predictor.model.output.bias[self.target] -= threshold  # so attacks and certificates meet it too
        matrix = classes.confusion_matrix(targets, np.argmax(predictor.logits(corpus), axis=1), len(self.labels))
        found = {
            "accuracy": float(matrix.trace() / matrix.sum()),
            "classes": classes.by_class(matrix, self.labels),
            "confusions": classes.commonest_confusions(matrix, self.labels),
        }
        return {"threshold": threshold, "validation": as_json(found)}
