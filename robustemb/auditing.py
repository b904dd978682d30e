"""Has `evaluate` and `diagnose`, which measure a classifier or word vectors and report what they found."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from robustemb._utils.distributed import ProcessGroup
from robustemb._utils.files import StrPath, check_output
from robustemb._utils.settings import takes_settings
from robustemb._utils.versions import Json
from robustemb.data import DataSource
from robustemb.diagnostics.diagnosis import Diagnosis, measure_vectors
from robustemb.embeddings.sources import VectorSource
from robustemb.errors import RequirementError, RobustembError
from robustemb.evaluation import checkpoint as checkpoints
from robustemb.evaluation import examples
from robustemb.evaluation.evaluating import measure
from robustemb.evaluation.requirements import parse_requirements
from robustemb.evaluation.results import Evaluation, as_json
from robustemb.evaluation.settings import DEFAULT_ATTACK, EvaluateSettings
from robustemb.inference.any_model import ModelSource
from robustemb.reporting import diagnosis as diagnosis_report
from robustemb.reporting import evaluation as evaluation_report
from robustemb.synonyms import SynonymSources, as_list
from robustemb.threats.base import ThreatNames

# Each argument that names an output, and how an earlier file of that kind is recognized.
_OUTPUTS = {"save": examples.SIGNATURE, "html": evaluation_report.SIGNATURE, "checkpoint": checkpoints.SIGNATURE}


@takes_settings(EvaluateSettings)
def evaluate(
    model: ModelSource,
    data: DataSource,
    *,
    attacks: str | Sequence[str] = DEFAULT_ATTACK,
    threats: ThreatNames = None,
    synonyms: SynonymSources | None = None,
    labels: Sequence[object] | None = None,
    save: StrPath | None = None,
    transfer: StrPath | None = None,
    html: StrPath | None = None,
    require: str | Sequence[str] | None = None,
    checkpoint: StrPath | None = None,
    distributed: bool = False,
    **settings: Any,
) -> Json:
    """Measure a classifier on clean texts, under attack, and by its certificate.

    Args:
        model: A `Classifier` or its folder; a Hugging Face classifier's name, folder or pipeline; a fitted
            scikit-learn classifier of texts; or a function from a list of texts to their probabilities or logits, as
            rows in the order of `labels` or as dicts by label.
        data: Labelled test texts: a file, a `Dataset`, a data frame, or `(texts, labels)`.
        attacks: pwws, greedy, textfooler, ga, pso, hla, a registered attack, or several; "all" or "none".
        threats: What the attacker may do. The default is what the model was trained for, or else synonyms.
        synonyms: The synonym sets. The default is the model's own.
        labels: The data's names for the model's classes, in the model's order. A function's default is sorted order.
        save: A .jsonl, .csv or .tsv file for the adversarial texts.
        transfer: Such a file from another model, whose texts are tried on this one.
        html: A page to write.
        require: Bounds on the result's figures, such as "certified>=0.8".
        checkpoint: A file from which a run that was cut short resumes. A model that can be hashed needs none.
        distributed: Whether the processes of a launcher share the work. Each must then make the same call.
        **settings: See `EvaluateSettings`.

    Returns:
        What `robustemb evaluate --json` prints, with the keys that docs/evaluating.md lists.

    Raises:
        RequirementError: If a bound is not kept. The files are written all the same, and the error has the `result`.

    Example:
        >>> result = robustemb.evaluate("model", "test.csv", threats=["synonyms", "typos"], html="audit.html")
        >>> result["clean"], result["attacks"]["pwws"]["accuracy"], result["certified"]
    """
    result = audit(
        model,
        data,
        attacks=attacks,
        threats=threats,
        synonyms=synonyms,
        labels=labels,
        save=save,
        transfer=transfer,
        html=html,
        require=require,
        checkpoint=checkpoint,
        distributed=distributed,
        **settings,
    )
    check_requirements(result)
    return as_json(result)


def audit(model: ModelSource, data: DataSource, require: str | Sequence[str] | None, **options: Any) -> Evaluation:
    """Do what `evaluate` does, but return a typed result, and raise nothing for a requirement that is not met."""
    requirements = parse_requirements(require)
    if options.get("certify") is None and any(requirement.needs_proof for requirement in requirements):
        options["certify"] = True
    is_main = ProcessGroup.from_environment().is_main or not options["distributed"]
    if is_main:
        _check_outputs(data, options)
    html = options.pop("html")
    writes_page = is_main and html is not None
    result = measure(model, data, explain_examples=writes_page, **options)
    result.requirements = [requirement.check(result) for requirement in requirements]
    if writes_page:
        evaluation_report.write(result, _name_of(model), Path(html))
    return result


def _check_outputs(data: DataSource, options: dict[str, Any]) -> None:
    """Refuse before the attacks what could not be written after them."""
    paths = {name: Path(options[name]) for name in _OUTPUTS if options.get(name) is not None}
    if len(set(map(Path.resolve, paths.values()))) < len(paths):
        raise RobustembError("Give each of `save=`, `html=` and `checkpoint=` a file of its own.")
    if "save" in paths:
        examples.separator_for(paths["save"])
    for name, path in paths.items():
        check_output(path, [data, options["transfer"], *as_list(options["synonyms"])], signature=_OUTPUTS[name])


def check_requirements(result: Evaluation) -> None:
    """Raise `RequirementError` if a figure is not as required."""
    if unmet := [f"{check.requirement} ({check.reason})" for check in result.requirements if not check.met]:
        raise RequirementError(f"Not met: {'; '.join(unmet)}.", as_json(result))


def _name_of(model: ModelSource) -> str:
    """Name the model for others to read, and so without the folders that it lies in."""
    if not isinstance(model, str | os.PathLike):
        return getattr(model, "__qualname__", type(model).__name__)
    return Path(model).resolve().name if Path(model).exists() else str(model)


def diagnose(
    vectors: VectorSource,
    before: "VectorSource | None" = None,
    *,
    synonyms: SynonymSources | None = None,
    data: DataSource | None = None,
    words: Iterable[str] = (),
    similarity: StrPath | Iterable[StrPath] = (),
    html: StrPath | None = None,
    encoding: str = "utf-8",
) -> Json:
    """Measure which synonyms are fused in any vectors, which are still open to a swap, and what that cost.

    Args:
        vectors: Whatever `load` takes.
        before: The original vectors. Each figure then has a `before` beside its `after`.
        synonyms: The synonym sets. The default is those in the vectors' record, and wordnet-all.
        data: Labelled texts, on which a linear probe measures what the fused words cost that task.
        words: Words whose synonyms and neighbours are shown.
        similarity: Files of word pairs with human ratings, such as SimLex-999.
        html: A self-contained page to write.
        encoding: That of the text files.

    Returns:
        What `robustemb diagnose --json` prints. Its keys are the fields of `Diagnosis`: `verdict`, `vectors`,
        `before`, `task`, `synonyms`, `contrasts`, `damage`, `similarity`, `neighbors_kept`, `words`, `map`.

    Example:
        >>> diagnosis = robustemb.diagnose("robust.h5", before="glove.txt", html="vectors.html")
        >>> [finding["title"] for finding in diagnosis["verdict"]]
    """
    return asdict(
        examine(vectors, before, similarity, html, synonyms=synonyms, data=data, words=words, encoding=encoding)
    )


def examine(vectors: Any, before: Any, similarity: Any, html: StrPath | None, **options: Any) -> Diagnosis:
    """Do what `diagnose` does, but return a typed result."""
    files = [similarity] if isinstance(similarity, str | os.PathLike) else list(similarity)
    if html is not None:
        check_output(Path(html), [vectors, before, options["data"], *files], signature=diagnosis_report.SIGNATURE)
    result = measure_vectors(vectors, before, similarity=files, **options)
    if html is not None:
        diagnosis_report.write(result, Path(html))
    return result
