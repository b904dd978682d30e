"""`reproduce`: trains and measures one run after another. `fit` and `evaluate` resume by themselves."""

import os
import platform
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import numpy as np
import torch

from robustemb._utils.devices import resolve_device
from robustemb._utils.distributed import ProcessGroup
from robustemb._utils.files import StrPath, check_output, digest
from robustemb._utils.progress import log
from robustemb._utils.versions import Json
from robustemb.attacks import ATTACKS
from robustemb.auditing import evaluate
from robustemb.data import Dataset
from robustemb.embeddings import Ints
from robustemb.embeddings.geometry import cosines, unit
from robustemb.errors import RobustembError, require, warn
from robustemb.experiments.catalog import PLAN_KEYS, SIZES, TRANSFERRED, WORST, Run, RunResult, measures_of, runs_of
from robustemb.experiments.inputs import GeneratedInputs, Inputs, NoDatasetError
from robustemb.inference import Classifier
from robustemb.training.fitting import fit
from robustemb.training.presets import defaults

_PLOTTED_TEXTS = 600


def reproduce(
    experiments: str | Sequence[str],
    output: StrPath = "reproduced",
    *,
    size: str = "cpu",
    data: StrPath | None = None,
    glove: StrPath | None = None,
    only: str = "*",
    report_only: bool = False,
    device: str = "auto",
) -> Path:
    """Do the runs that some experiments lack, and write a page with our figures beside the papers'.

    A finished run is skipped, and one that was cut short resumes.

    Args:
        experiments: Their names, or "all". `robustemb reproduce` lists them.
        output: The folder for the page, the results and the models.
        size: smoke, which needs no data; cpu, for some hours on two cores; or paper.
        data: A folder with any of imdb, ag_news, snli, yelp5 and yahoo, each holding `train` and `test`.
        glove: The vector file to start from.
        only: A pattern for the names of the runs to do, such as "snli-bow-*".
        report_only: Whether to run nothing, and write the page of the results so far.
        device: auto, cpu, cuda or cuda:N.

    Returns:
        The path of the page.

    Example:
        >>> robustemb.reproduce("ascl-ablations", size="smoke")
        PosixPath('reproduced/results.md')
    """
    if size not in SIZES:
        raise RobustembError(f"size must be one of {', '.join(SIZES)}, not {size!r}.")
    require("matplotlib", "report")
    from robustemb.experiments import page

    output = Path(output)
    device = resolve_device(device)
    runs = [run for run in runs_of(experiments) if fnmatchcase(run.name, only) and run.plan(size)]
    processes = ProcessGroup.initialize(device, distributed=True)
    work = output / "work" / size
    if output.is_dir():
        check_output(output / "results.md", signature=page.SIGNATURE)
    if not report_only:
        if not runs:
            raise RobustembError(f"No run of these experiments at the size {size} is named like {only!r}.")
        runner = Runner(size, _open_inputs(size, data, glove, work), work, output / "results" / size, device, processes)
        missing = set()
        for run in runs:
            try:
                if run.data not in missing:
                    runner.finish(run)
            except NoDatasetError as error:
                missing.add(run.data)
                warn(f"{error}. The runs on {run.data} are left out.")
    return processes.broadcast(lambda: page.write_page(output, size))


def _open_inputs(size: str, data: StrPath | None, glove: StrPath | None, work: Path) -> Inputs:
    inputs: Inputs
    if size == "smoke":
        inputs = GeneratedInputs(work)
    elif data and glove and Path(data).is_dir() and Path(glove).exists():
        inputs = Inputs(Path(data), Path(glove))
    else:
        raise RobustembError(
            "Give `glove=`, a vector file, and `data=`, a folder with any of imdb, ag_news, snli, yelp5 and yahoo. "
            'Or try `size="smoke"`, which needs neither.'
        )
    try:
        work.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RobustembError(f"Cannot write in {work}: {error.strerror}.") from error
    return inputs


@dataclass
class Runner:
    """Does the runs of one size. Their models go in `work`, and their JSON files in `results`."""

    size: str
    inputs: Inputs
    work: Path
    results: Path
    device: str
    processes: ProcessGroup

    def finish(self, run: Run) -> None:
        """Do the run, unless its result is there."""
        plan = run.plan(self.size) or {}
        measures = measures_of(run)
        path = self.results / f"{run.name}.json"
        stored = RunResult.load(path)
        if stored and stored.plan == plan and set(measures) <= set(stored.measures):
            return
        log.info("Run %s", run.name)
        test = self.inputs.dataset(plan, "test")
        model = self._fit_or_load(run)
        sources = sorted({name.partition(TRANSFERRED)[2] for name in measures if TRANSFERRED in name})
        result = RunResult(
            plan=plan,
            measures=measures,
            machine=describe_machine(self.device, self.processes.size),
            vectors=self.inputs.source(plan)[1],
            settings=model.record["settings"],
            data=model.record["data"],
            history=model.record["history"],
            minutes_per_epoch=statistics.median(epoch["seconds"] for epoch in model.record["history"]) / 60,
            evaluations=self._evaluate_on_each_set(run, model),
            transfer={kind: self._transfer(model, Run(run.data, kind, "standard")) for kind in sources},
            **class_layout(model, test) if "inter_class" in measures else {},
        )
        self.processes.broadcast(partial(result.save, path))

    def _fit_or_load(self, run: Run) -> Classifier:
        plan, folder = self._plan_and_folder(run)
        if folder.exists():
            return Classifier.load(folder, device=self.device)
        data = self.inputs.dataset(plan, "train")
        synonyms = self.inputs.synonyms(plan["synonyms"])
        options = self.inputs.source(plan)[0] | fit_options(plan)
        return fit(data, output=folder, synonyms=synonyms, device=self.device, **options)

    def _evaluate_on_each_set(self, run: Run, model: Classifier) -> dict[str, Json]:
        """Evaluate the model with each synonym set that the run's measures name, under the attacks that they name."""
        plan, folder = self._plan_and_folder(run)
        measures_by_set = defaultdict[str, set[str]](set, {plan["synonyms"]: set()})
        for measure in measures_of(run):
            name, _, synonyms = measure.partition("@")
            measures_by_set[synonyms or plan["synonyms"]].add(name.partition("_")[0])
        return {
            synonyms: self._evaluate(
                model,
                plan,
                attacks=[name for name in plan.get("attacks", ATTACKS) if name in measures or WORST in measures],
                synonyms=self.inputs.synonyms(synonyms),
                save=folder / f"{synonyms}.jsonl",
                attack_certified=False,
                held_out=False,
            )
            for synonyms, measures in measures_by_set.items()
        }

    def _transfer(self, model: Classifier, source: Run) -> dict[str, Json]:
        """Return, for each attack on `source`, how `model` does on the texts that it made."""
        if source.plan(self.size) is None:
            return {}
        plan, folder = self._plan_and_folder(source)
        path = folder / f"{plan['synonyms']}.jsonl"
        if not path.exists():
            self._evaluate_on_each_set(source, self._fit_or_load(source))
        result = self._evaluate(model, plan, attacks="none", certify=False, transfer=path)
        # An attack that broke no text left the sample as it was.
        unchanged = {"accuracy": result["sample_clean"], "accuracy_interval": result["sample_clean_interval"]}
        attacks = dict.fromkeys((name for name in ATTACKS if name in measures_of(source)), unchanged)
        return attacks | {figures["attack"]: figures for figures in result["transfer"]}

    def _evaluate(self, model: Classifier, plan: Json, **options: object) -> Json:
        test = self.inputs.dataset(plan, "test")
        return evaluate(model, test, sample=plan["sample"], device=self.device, distributed=True, **options)  # type: ignore[arg-type]

    def _plan_and_folder(self, run: Run) -> tuple[Json, Path]:
        """Return a run's plan and its model's folder, whose name changes if anything that it is trained on changes."""
        plan = run.plan(self.size) or {}
        for_training = {key: value for key, value in plan.items() if key not in ("test", "sample", "attacks")}
        return plan, self.work / f"{run.name}.{digest(for_training, self.inputs.source(plan)[1])[:8]}"


def fit_options(plan: Json) -> Json:
    """Return the plan's options of `fit`. A rule of sizes.toml covers many runs, so not all of them apply to each."""
    applicable = defaults(plan["model"], plan["defense"]).keys() | {"seed"}
    options = {key: value for key, value in plan.items() if key in applicable and key not in PLAN_KEYS}
    return {"model": plan["model"], "defense": plan["defense"], **options}


def class_layout(classifier: Classifier, data: Dataset) -> Json:
    """Return the distances of the classes in the layer before the output, and a t-SNE of some texts there."""
    from sklearn.manifold import TSNE

    features = unit(classifier.torch_model.features(classifier.normalize(data.texts)).astype(np.float32))
    targets = np.array(data.targets(classifier.labels))
    shown = np.random.default_rng(0).permutation(len(data))[:_PLOTTED_TEXTS]
    points = TSNE(perplexity=min(30, len(shown) / 4), random_state=0).fit_transform(features[shown]).astype(float)
    tsne = {
        label: points[targets[shown] == target].round(1).T.tolist() for target, label in enumerate(classifier.labels)
    }
    intra_class, inter_class = class_distances(features, targets)
    return {"intra_class": intra_class, "inter_class": inter_class, "tsne": tsne}


def class_distances(features: np.ndarray, targets: Ints) -> tuple[float, float]:
    """Return the mean cosine distance from a text to the centre of its class, and between two centres."""
    classes, class_index = np.unique(targets, return_inverse=True)
    centers = np.array([features[targets == target].mean(axis=0) for target in classes])
    first, second = np.triu_indices(len(classes), 1)
    within = cosines(features, centers[class_index])
    between = cosines(centers[first], centers[second])
    return 1 - float(within.mean()), 1 - float(between.mean())


def describe_machine(device: str, processes: int) -> str:
    """Describe the hardware that a run used."""
    if device != "cpu":
        return f"{processes} × {torch.cuda.get_device_name(device)}"
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    name = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.processor())
    return f"{name}, {torch.get_num_threads() * processes} of {os.cpu_count()} cores"
