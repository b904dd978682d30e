"""Finishing a training whose checkpoint has version 1.

Such a training split its data by row, had no normalizer, read 512 tokens, and knew every word of its data. The
checkpoint holds only a hash of all that. So the training is set up in the same way, and goes on if the hashes agree.
"""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from robustemb._utils.distributed import ProcessGroup
from robustemb._utils.files import digest
from robustemb.models.neural.loader import TokenizedCorpus
from robustemb.text import Preprocessor
from robustemb.training.job import TrainingData, TrainingJob, TrainOutput, balanced, hold_out
from robustemb.training.neural import NeuralTraining, seeded
from robustemb.training.presets import FitSettings
from robustemb.training.trainer import Checkpoint

_MAX_TOKENS = 512
_ALWAYS_HASHED = (
    "model encoder defense fine_tune epochs batch_size rate vector_rate size dropout word_dropout distill max_tokens "
    "keep_words validation_share precision seed"
)
_HASHED_IF_SET = "target_class max_edits min_precision balance own_words"


def resume(
    job: TrainingJob, options: FitSettings, was_split: bool, path: Path | None, processes: ProcessGroup
) -> tuple[TrainingJob, TrainOutput] | None:
    """Return the job as it was begun and its model, if a checkpoint of version 1 at `path` is of this training.

    Args:
        job: The training as it would be begun today, before any normalizer has read its texts.
        options: The options that the user gave.
        was_split: Whether the validation texts are a share of the data.
        path: Where the checkpoint would be.
        processes: Those that train together.
    """
    checkpoint = processes.broadcast(lambda: Checkpoint.load(path))
    if checkpoint is None or checkpoint.version != 1:
        return None
    settings = replace(job.settings, max_tokens=options.max_tokens or _MAX_TOKENS)
    job = replace(job, settings=settings, data=_split_by_row(job.data, settings) if was_split else job.data)
    with seeded(settings):
        words = TokenizedCorpus(job.data.texts, Preprocessor(settings.max_tokens or 0, "composed")).counts()
        training = NeuralTraining(job, words)
        for fine_tune in (settings.fine_tune, options.fine_tune or False):  # Back then, ascl left plain vectors frozen.
            training.job = replace(job, settings=replace(settings, fine_tune=fine_tune))
            if _hash(training) == checkpoint.run:
                return training.job, training.run(checkpoint, path, processes)
    return None


def _split_by_row(data: TrainingData, settings: FitSettings) -> TrainingData:
    rows = len(data.texts)
    training, held_out = hold_out(range(rows), data.targets, settings)
    weights = balanced(np.ones(rows), data.targets, training, settings.balance or 0)
    return replace(data, weights=weights, training=training, validation=held_out)


def _hash(training: NeuralTraining) -> str:
    """Return the hash by which version 1 named a run. Several of today's options shared one name then."""
    data, values = training.job.data, asdict(training.job.settings)

    def first_set(names: str, default: object) -> object:
        return next((values[name] for name in names.split() if values[name] is not None), default)

    settings = {name: values[name] for name in _ALWAYS_HASHED.split()}
    settings |= {name: values[name] for name in _HASHED_IF_SET.split() if values[name]}
    settings |= {
        "beta": first_set("beta worst_case_weight pairing_weight adversarial_weight", 1.0),
        "alpha": first_set("alpha epsilon", None),
        "tau": first_set("tau", 0.1),
        "inner_steps": first_set("inner_steps", 2),
        "size": first_set("size", 128),
        "keep_words": first_set("keep_words", 100_000),
        "device": None,
    }
    used = {
        "sha256": digest(data.texts, data.targets.tolist()),
        "training": len(data.training),
        "validation": len(data.validation),
    }
    return digest(settings, training.first_vectors, training.synonyms.table, used)
