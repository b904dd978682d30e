"""`evaluate`: clean accuracy, accuracy under attack, and certified accuracy."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from robustemb import synonyms as synonym_sets
from robustemb._utils.devices import pick_device, pick_precision
from robustemb._utils.downloads import cache_folder
from robustemb._utils.files import StrPath, check_output, digest
from robustemb._utils.processes import Processes
from robustemb._utils.progress import log
from robustemb._utils.stored import Json
from robustemb.data import DataSource, as_dataset
from robustemb.errors import RequirementError, RobustembError
from robustemb.evaluation import examples, report, requirements
from robustemb.evaluation import transfer as transfers
from robustemb.evaluation.evaluator import Evaluator
from robustemb.evaluation.figures import as_json
from robustemb.evaluation.findings import examine
from robustemb.evaluation.journal import FIRST_RELEASE, journal_at
from robustemb.evaluation.labels import Naming
from robustemb.evaluation.scope import Scope, attack_names
from robustemb.evaluation.settings import EvaluateSettings
from robustemb.evaluation.subjects import ModelSource, name_of, open_model
from robustemb.threats.base import DEFAULT_SHARE
from robustemb.threats.combination import ThreatNames, threat_names


def evaluate(
    model: ModelSource,
    data: DataSource,
    *,
    attacks: str | Sequence[str] = "pwws",
    threats: ThreatNames = None,
    synonyms: synonym_sets.SynonymSources | None = None,
    labels: Sequence[object] | None = None,
    save: StrPath | None = None,
    transfer: StrPath | None = None,
    html: StrPath | None = None,
    require: str | Sequence[str] | None = None,
    checkpoint: StrPath | None = None,
    distributed: bool = False,
    **settings: Any,
) -> Json:
    """Measure a classifier, and give what `robustemb evaluate --json` prints. `settings` are that command's options.

    `model` is one of ours, a Hugging Face classifier by name or folder, a scikit-learn classifier of texts, or any
    function from a list of texts to their probabilities: rows in the order of `labels` (by default the data's labels,
    sorted) or dicts by label. `save` names a file for the adversarial texts, `transfer` such a file from another model,
    and `html` a page to write. If a bound in `require`, such as "certified>=0.8", is not kept, the files are written
    and `RequirementError` is raised, with the `result`.

    An evaluation that was cut short resumes; that of a function only if `checkpoint` names a file for it. With
    `distributed`, every process of a launcher must make the same call, and they share the work.
    """
    chosen, attacks, named = EvaluateSettings.of(settings), attack_names(attacks), threat_names(threats)
    required = requirements.parse_all(require)
    processes = Processes.joined(device := pick_device(chosen.device), distributed=distributed)
    chosen = replace(chosen, device=device, precision=pick_precision(chosen.precision, device, mixed_on_gpus=False))
    inputs = data, transfer, *synonym_sets.as_list(synonyms)
    if save is not None and processes.leads:
        examples.check_target(Path(save), *inputs)
    if html is not None and processes.leads:
        check_output(Path(html), inputs)
        if Path(html).resolve() in (Path(each).resolve() for each in (save, checkpoint) if each):
            raise RobustembError(f"Two outputs are both {html}. Give `html=` a file of its own.")
    if checkpoint is not None:
        check_output(Path(checkpoint), inputs)
    dataset = as_dataset(data, "test")
    log.info("Read %s", dataset)
    naming = Naming(None if labels is None else list(map(str, labels)), frozenset(dataset.labels), chosen.target_class)
    wrapper, classifier = open_model(model, naming, device, chosen.precision)
    targets = dataset.targets(wrapper.labels)
    scope = Scope.of(named, synonyms, chosen, classifier, wrapper.labels, any(each.needs_proof for each in required))
    if scope.target_class is not None and scope.target_class not in targets:
        raise RobustembError(f"No text of the data has the target class, {wrapper.labels[scope.target_class]!r}.")
    foreign = None if transfer is None else transfers.read(Path(transfer), dataset)

    chosen = replace(chosen, certify=scope.certify)
    examination = Evaluator(wrapper, dataset.texts, targets, scope.target_class, chosen, processes)
    with journal_at(*(_place_of_journal(examination, checkpoint) if attacks else (None, ""))) as examination.journal:
        result, findings = examine(examination, scope, attacks, classifier)
        result = replace(
            result, transfer=None if foreign is None else [transfers.measure(examination, each) for each in foreign]
        )
        result = replace(result, requirements=[each.judge(as_json(result)) for each in required])
        if html is not None:
            processes.from_leader(lambda: report.write(as_json(result), name_of(model), Path(html)))
        if save is not None:
            found = list(examples.rows(examination, findings, result.target_class))
            processes.from_leader(lambda: examples.save(found, Path(save)))
    if unmet := [f"{each.requirement} ({each.reason})" for each in result.requirements if not each.met]:
        raise RequirementError(f"Not met: {'; '.join(unmet)}.", as_json(result))
    return as_json(result)


def _place_of_journal(examination: Evaluator, path: StrPath | None) -> tuple[Path | None, str]:
    """`path`, or else one in the cache, provided that the model can be known again; and the hash of the run."""
    settings, model, rank = examination.settings, examination.wrapper.fingerprint(), examination.processes.rank
    rules = DEFAULT_SHARE if settings.budget is None else settings.budget, settings.max_queries, settings.seed
    answers = examination.targets.tolist(), examination.correct.tolist()
    run = digest(FIRST_RELEASE, model, examination.texts, *answers, (*rules, settings.precision))
    if path is None and model:
        path = cache_folder() / "evaluations" / f"{run[:32]}.jsonl"
    return None if path is None else Path(f"{path}.{rank}" if rank else path), run
