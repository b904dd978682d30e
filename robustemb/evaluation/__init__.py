"""`evaluate`: clean accuracy, accuracy under attack, and certified accuracy."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from robustemb import synonyms as sources
from robustemb.attacks import ATTACKS
from robustemb.attacks.victims import ClassifierVictim, FunctionVictim, Victim
from robustemb.classifier import Classifier
from robustemb.datasets import DataSource, as_dataset
from robustemb.errors import RobustembError, warn
from robustemb.evaluation import examples, intervals
from robustemb.evaluation.trial import Trial
from robustemb.files import StrPath
from robustemb.fit_settings import MOST_TOKENS, EvaluateSettings
from robustemb.models.batch import Corpus
from robustemb.progress import log, stage
from robustemb.synonyms.table import SynonymSet


def evaluate(
    model: StrPath | Classifier | Callable[[list[Any]], Any],
    data: DataSource,
    *,
    attacks: str | Sequence[str] = "pwws",
    synonyms: sources.SynonymSources | None = None,
    labels: Sequence[object] | None = None,
    save: StrPath | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Measure a classifier, and give what `robustemb evaluate --json` prints. `settings` are that command's options.

    `model` may be any function from a list of texts to their probabilities: rows in the order of `labels` (by
    default the data's labels, sorted) or dicts by label. `save` names a file for the adversarial texts.
    """
    chosen = EvaluateSettings.of(settings)
    attacks = [attacks] if isinstance(attacks, str) else list(dict.fromkeys(attacks))
    for name in set(attacks) - set(ATTACKS):
        raise RobustembError(f"Unknown attack {name!r}. Use {', '.join(ATTACKS)}.")
    if save is not None:
        examples.check_target(Path(save), data, *sources.as_list(synonyms))
    if isinstance(model, str | os.PathLike):
        model = Classifier.load(model, device=chosen.device)
    classifier = model if isinstance(model, Classifier) else None
    if chosen.certify and not (classifier and classifier._model.has_bounds()):
        raise RobustembError("Only robustemb's own cnn can be certified. Leave out --certify; the attacks still run.")

    dataset = as_dataset(data, "test")
    log.info("Read %s", dataset)
    victim: Victim
    if isinstance(model, Classifier):
        victim = ClassifierVictim(model)
    else:
        victim = FunctionVictim(
            model, _sorted(dataset.labels) if labels is None else list(map(str, labels)), MOST_TOKENS
        )
    targets = dataset.targets(victim.labels)
    sets = sources.load_all(synonyms)
    sets = sets or (classifier._synonyms if classifier else sources.default_sets()[0])

    with stage("Predicting"):
        corpus = Corpus(dataset.texts, victim.max_tokens)
        correct = (classifier._read(corpus) if classifier else victim.read(dataset.texts)).argmax(axis=1) == targets
    sample = np.sort(np.random.default_rng(chosen.seed).permutation(len(dataset))[: chosen.sample])
    trial = Trial(victim, classifier, dataset.texts, corpus, targets, correct, sample, chosen)
    result: dict[str, Any] = {
        **intervals.share("clean", int(correct.sum()), len(dataset)),
        **intervals.share("sample_clean", int(correct[sample].sum()), len(sample)),
        "texts": len(dataset),
        "truncated": corpus.truncated,
        "sample": len(sample),
        "seed": chosen.seed,
        "budget": chosen.budget,
        "max_queries": chosen.max_queries,
        **trial.against(sets, attacks),
    }
    _warn_if_flattering(result)
    other = _held_out(sets, classifier) if chosen.held_out else None
    result["held_out"] = trial.against([other], attacks) if other else None
    if save is not None:
        examples.save(trial.found, Path(save))
    return result


def _sorted(labels: Sequence[str]) -> list[str]:
    """As scikit-learn orders its classes: numbers by value."""
    numeric = all(label.removeprefix("-").isdecimal() for label in labels)
    return sorted(set(labels), key=int if numeric else str)


def _held_out(sets: Sequence[SynonymSet], classifier: Classifier | None) -> SynonymSet | None:
    """The widest named set that neither the model nor its vectors were trained on, and that is not in use already."""
    seen = {each.name for each in sets}
    if classifier:
        recorded = classifier.record["synonyms"] + classifier.record["vectors"]["record"].get("synonyms", [])
        seen |= {identity["name"] for identity in recorded}
    for name in ("wordnet-all", "counter-fitted", "wordnet"):
        if name not in seen:
            try:
                return sources.load_synonyms(name)
            except sources.DownloadError as error:
                log.info("%s", error)
    log.info("No named synonym set is left that the model was not trained on. Try one of your own with --synonyms.")
    return None


def _warn_if_flattering(result: dict[str, Any]) -> None:
    if result["swappable"] < 0.02:
        warn(f"Only {result['swappable']:.1%} of the words have a synonym in this set, so the attack says little.")
    if (unknown := result["unknown_replacements"] or 0) > 0.2:
        warn(f"{unknown:.0%} of the replacements have no vector in this model, so they only blank a word.")
    for name, attack in result["attacks"].items():
        if attack["out_of_queries"]:
            warn(f"{name} ran out of queries on {attack['out_of_queries']:,} text(s), which may not be safe.")
