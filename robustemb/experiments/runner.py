"""Trains and measures one run after another. `fit` and `evaluate` resume by themselves."""

import os
import platform
import statistics
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import torch

from robustemb._utils.files import digest
from robustemb._utils.processes import Processes
from robustemb._utils.progress import log
from robustemb._utils.stored import Json
from robustemb.attacks import ATTACKS
from robustemb.auditing import evaluate
from robustemb.experiments import classes
from robustemb.experiments.catalog import measures_of
from robustemb.experiments.inputs import Inputs
from robustemb.experiments.measures import WORST, Measure
from robustemb.experiments.results import RunResult
from robustemb.experiments.runs import Plan, Run
from robustemb.inference import Classifier
from robustemb.training.fitting import fit


@dataclass
class Runner:
    size: str
    inputs: Inputs
    folder: Path  # of the results
    device: str
    processes: Processes

    def finish(self, run: Run) -> None:
        """Do the run, unless this size leaves it out or its result is there."""
        plan, measures, path = run.plan(self.size), measures_of(run), self.folder / f"{run.name}.json"
        found = RunResult.load(path)
        if plan is not None and not (found and found.plan == plan and set(measures) <= set(found.measures)):
            log.info("Run %s", run.name)
            result = self._measure(run, plan, measures)
            self.processes.from_leader(lambda: result.save(path))

    def _measure(self, run: Run, plan: Plan, measures: list[str]) -> RunResult:
        test, model = self.inputs.dataset(plan, "test"), self._trained(run, plan)
        sources = sorted({source for name in measures if (source := Measure.named(name).source)})
        return RunResult(
            plan=plan,
            measures=measures,
            machine=machine(model.predictor.model.device, self.processes.size),
            vectors=self.inputs.describe(plan),
            settings={key: value for key, value in model.record["settings"].items() if key != "encoder"},
            data=model.record["data"],
            history=model.record["history"],
            minutes_per_epoch=statistics.median(each["seconds"] for each in model.record["history"]) / 60,
            evaluations=self._evaluations(run, plan, model),
            transfer={kind: self._transfer(model, Run(run.data, kind, defense)) for kind, defense in sources},
            layout=classes.study(model, test) if "inter_class" in measures else None,
        )

    def _trained(self, run: Run, plan: Plan) -> Classifier:
        folder = self._work(run, plan)
        if folder.exists():
            return Classifier.load(folder, device=self.device)
        synonyms, data = self.inputs.synonyms(plan.synonyms), self.inputs.dataset(plan, "train")
        return fit(
            data, output=folder, synonyms=synonyms, device=self.device, **self.inputs.source(plan), **plan.for_fit
        )

    def _evaluations(self, run: Run, plan: Plan, model: Classifier) -> dict[str, Json]:
        asked = defaultdict[str, set[str]](set, {plan.synonyms: set()})
        for measure in map(Measure.named, measures_of(run)):
            asked[measure.synonyms or plan.synonyms].add(measure.what)
        return {
            synonyms: evaluate(
                model,
                self.inputs.dataset(plan, "test"),
                attacks=[name for name in plan.attacks or ATTACKS if name in what or WORST in what],
                synonyms=self.inputs.synonyms(synonyms),
                save=self._work(run, plan) / f"{synonyms}.jsonl",
                certify=model.predictor.model.has_bounds(),
                attack_certified=False,
                sample=plan.sample,
                held_out=False,
                device=self.device,
                distributed=True,
            )
            for synonyms, what in asked.items()
        }

    def _transfer(self, model: Classifier, source: Run) -> dict[str, Json]:
        """For each attack on `source`, how `model` does on the texts that it made."""
        if (plan := source.plan(self.size)) is None:
            return {}
        path = self._work(source, plan) / f"{plan.synonyms}.jsonl"
        if not path.exists():
            self._evaluations(source, plan, self._trained(source, plan))
        found = evaluate(
            model,
            self.inputs.dataset(plan, "test"),
            attacks="none",
            transfer=path,
            sample=plan.sample,
            device=self.device,
            distributed=True,
        )
        # An attack that broke no text left the sample as it was.
        unharmed = {"accuracy": found["sample_clean"], "accuracy_interval": found["sample_clean_interval"]}
        attacks = dict.fromkeys((name for name in ATTACKS if name in measures_of(source)), unharmed)
        return attacks | {each["attack"]: each for each in found["transfer"]}

    def _work(self, run: Run, plan: Plan) -> Path:
        """The model's folder, which is another if anything that it is trained on changes."""
        trained = {key: value for key, value in plan.as_json().items() if key not in ("test", "sample", "attacks")}
        return self.inputs.work / f"{run.name}.{digest(trained, self.inputs.describe(plan).as_json())[:8]}"


def machine(device: torch.device, processes: int) -> str:
    if device.type == "cuda":
        return f"{processes} × {torch.cuda.get_device_name(device)}"
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    name = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.processor())
    return f"{name}, {torch.get_num_threads() * processes} of {os.cpu_count()} cores"
