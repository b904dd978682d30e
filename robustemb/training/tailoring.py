"""Refining the vectors for the task before `defense="auto"` trains on them, where a short trial says that it pays."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import torch

from robustemb._utils.processes import ALONE
from robustemb._utils.progress import log, quietly, stage
from robustemb.data import Dataset
from robustemb.embeddings import Embeddings, Ints
from robustemb.errors import RobustembError
from robustemb.models import MODELS
from robustemb.refinement.refining import train
from robustemb.text import Text
from robustemb.threats import ThreatConfig, Threats
from robustemb.training.data import Split
from robustemb.training.job import Job
from robustemb.training.recipe import resolve
from robustemb.training.settings import FitSettings

_TRIAL_TEXTS = 3000


@dataclass(frozen=True)
class TaskRefiner:
    data: Split
    labels: list[str]
    threats: Threats
    config: ThreatConfig
    settings: FitSettings
    device: str

    def fitted(self, given: Embeddings) -> Embeddings:
        """The refined vectors, or else the given ones. The refinement sees no validation text."""
        if given.record.get("inputs", {}).get("data_sha256"):
            return given  # their owner has done it
        takes_only_groups = MODELS[str(self.settings.model)].fuses_rows
        if takes_only_groups and given.record.get("synonyms"):
            return given  # it could not part their groups, and joins more by itself
        texts, targets = self._part(self.data.training)
        dataset = Dataset(texts, [self.labels[target] for target in targets])
        with stage("Refining the vectors for these labels"), quietly(), warnings.catch_warnings(action="ignore"):
            try:
                refined = train(given, synonyms=self.config.sets, data=dataset, seed=self.settings.seed, device="cpu")
            except RobustembError:  # no synonym of the data has a vector, which the training itself reports
                return given
            if takes_only_groups:  # so no meaning can be lost with the vectors' values
                return refined
            before, after = self._trial(given), self._trial(refined)
        verdict = "it is kept" if after >= before else "the vectors stay as they were"
        log.info("A short trial scores %.1f%% with that and %.1f%% without, so %s", 100 * after, 100 * before, verdict)
        return refined if after >= before else given

    def _trial(self, vectors: Embeddings) -> float:
        """The mean of clean and certified validation accuracy, for a small model on some of the texts."""
        training = np.random.default_rng(self.settings.seed).permutation(self.data.training)[:_TRIAL_TEXTS]
        rows = np.concatenate([training, self.data.validation])
        some = Split(*self._part(rows), *np.split(np.arange(len(rows)), [len(training)]))
        small = replace(self.settings, size=32, epochs=3, rate=4e-3, max_tokens=200, keep_words=0, min_precision=None)
        torch.manual_seed(small.seed)
        job = Job(some, self.labels, self.threats, self.config, resolve(small, len(training), self.threats), vectors)
        best = job.run(self.device, ALONE, None)["best"]
        return (best["accuracy"] + best["robust"]) / 2

    def _part(self, rows: Ints) -> tuple[list[Text], list[int]]:
        return [self.data.texts[n] for n in rows], [self.data.targets[n] for n in rows]
