"""The experiments: which figures of which runs each of them shows. The papers' tables come from published.csv."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from robustemb._utils.stored import Json
from robustemb.errors import RobustembError
from robustemb.experiments.runs import Run

SENTENCE_PAIRS = ("snli",)  # the data sets that hold them

_BOTH_SETS: Json = {"synonyms": "counter-fitted+wordnet-all", "beta": 0.35}
_PLAIN: Json = {"size": 128, "epochs": 7, "word_dropout": 0}  # the papers' CNN


class Cell(NamedTuple):
    row: tuple[str, ...]
    measure: str  # the name of a `Measure`
    runs: tuple[Run, ...]  # several, if they differ in their seed
    published: str | None = None


class Experiment(NamedTuple):
    title: str
    about: str
    headings: tuple[str, ...]  # of a row's labels
    cells: list[Cell]
    plot: str | None = None  # a key of `plots.PLOTS`


@cache
def experiments() -> dict[str, Experiment]:
    """In the order of the page."""
    setup = "Data", "Model", "Defense"
    return {
        "record": Experiment(
            "The record on IMDB",
            "All of IMDB, with `fit` at its defaults but for the options shown. The attacks are on one seed.",
            ("Vectors", "Options"),
            [
                *_ours("glove", "auto", "clean certified", seeds=3),
                *_ours("glove", "auto", "worst"),
                *_ours("glove", "auto", "clean certified", seeds=3, **_BOTH_SETS),
                *_ours("glove", "auto", "worst", **_BOTH_SETS),
            ],
        ),
        "recipes": Experiment(
            "Other recipes",
            "A CNN on all of IMDB, with one seed.",
            ("Vectors", "Options"),
            [
                *_ours("glove", "standard", "clean certified pwws greedy textfooler ga pso hla", **_PLAIN),
                *_ours("glove", "ftml", "clean certified pwws"),
                *_ours("robust-glove", "ascl", "clean certified pwws"),
            ],
        ),
        "pretrained": Experiment(
            "The pretrained vectors, set by set",
            "A standard CNN on each frozen file, attacked by `greedy` with sets that it was refined on, or was not.",
            ("Vectors", "Options"),
            [
                *_ours("robust-glove-3", "standard", "clean greedy"),
                *_ours("robust-glove", "standard", "clean greedy greedy@wordnet greedy@wordnet-all"),
                *_ours("robust-glove-strict", "standard", "clean greedy greedy@wordnet-all"),
            ],
        ),
        "ftml-defenses": Experiment(
            "FTML, table 1: defenses, attacks and models",
            "The paper attacks with a synonym set of its own, and we with `counter-fitted`.",
            setup,
            list(_table("ftml", "1")),
        ),
        "ftml-time": Experiment(
            "FTML, table 2: time for an epoch",
            "The paper's minutes are on a GPU and for whole data sets, so only their ratios compare.",
            setup,
            list(_table("ftml", "2")),
        ),
        "ftml-alpha": Experiment(
            "FTML: the margin alpha",
            "A CNN on IMDB. Random GloVe words are about 9 apart.",
            ("alpha",),
            list(_sweep("imdb", "cnn", ["ftml"], alpha=[0.1, 3, 6, 9, 12])),
            "sweep",
        ),
        "ftml-beta": Experiment(
            "FTML: the triplet loss's weight beta",
            "A CNN on IMDB. The task moves the vectors too, since otherwise beta has nothing to be weighed against.",
            ("beta",),
            list(_sweep("imdb", "cnn", ["ftml"], beta=[0.01, 1, 100])),
            "sweep",
        ),
        "ascl-text": Experiment(
            "ASCL, table 1: IMDB and AG News",
            "With the defenses that the paper leaves out, on the IMDB CNN and the encoder.",
            setup,
            [
                *_with_clean(_table("ascl", "1")),
                *_rows("imdb", "cnn", "atfl ibp ftml cl acl scl", "clean pwws textfooler"),
                *_rows("ag_news", "bert", "ftml", "clean pwws textfooler"),
            ],
        ),
        "ascl-snli": Experiment(
            "ASCL, tables 2 and 3: SNLI",
            "Only the hypothesis is attacked.",
            setup,
            _with_clean([*_table("ascl", "2"), *_table("ascl", "3")]),
        ),
        "ascl-transfer": Experiment(
            "ASCL, table 4: transfer",
            "Accuracy on the texts that an attack made against a standard model.",
            setup,
            list(_table("ascl", "4")),
        ),
        "ascl-distances": Experiment(
            "ASCL, table 5: class distances",
            "By cosine, in the layer before the output: from texts to their class's centre, and between the centres.",
            setup,
            list(_table("ascl", "5")),
            "classes",
        ),
        "ascl-ablations": Experiment(
            "ASCL, table 6: ablations",
            "`cl` and `acl` use no labels in the contrastive loss, and `cl` and `scl` search by KL alone.",
            setup,
            list(_table("ascl", "6")),
        ),
        "ascl-tradeoff": Experiment(
            "ASCL: accuracy against attack success",
            "BoW on SNLI, as the weight of the KL term grows.",
            ("Defense", "beta"),
            list(_sweep("snli", "bow", ["ascc", "ascl"], "clean pwws_success_rate", beta=[0.5, 2, 8])),
            "tradeoff",
        ),
        "ascl-batch": Experiment(
            "ASCL: batch size",
            "BoW on SNLI. All train for the same epochs, so a larger batch makes fewer steps.",
            ("batch_size",),
            list(_sweep("snli", "bow", ["ascl"], batch_size=[32, 64, 128, 256])),
            "sweep",
        ),
    }


def runs_of(chosen: str | Sequence[str]) -> list[Run]:
    known, names = experiments(), [chosen] if isinstance(chosen, str) else chosen
    for name in set(names) - {"all", *known}:
        raise RobustembError(f"No experiment {name!r}. Use all, or any of {', '.join(known)}.")
    cells = (cell for name in (known if "all" in names else names) for cell in known[name].cells)
    return list(dict.fromkeys(run for cell in cells for run in cell.runs))


def measures_of(run: Run) -> list[str]:
    """What all the experiments together ask of a run."""
    cells = (cell for experiment in experiments().values() for cell in experiment.cells)
    return sorted({cell.measure for cell in cells if run in cell.runs})


def _table(paper: str, table: str) -> Iterator[Cell]:
    with Path(__file__).with_name("published.csv").open(newline="") as stream:
        for each in csv.DictReader(stream):
            if (each["paper"], each["table"]) == (paper, table):
                row = each["dataset"], each["model"], each["defense"]
                yield Cell(row, each["measure"], (Run(*row),), each["value"])


def _with_clean(cells: Iterable[Cell]) -> list[Cell]:
    """With a clean accuracy for every row, and each cell once."""
    cells = list(cells)
    clean = [Cell(cell.row, "clean", cell.runs) for cell in cells]
    return list({(cell.row, cell.measure): cell for cell in clean + cells}.values())


def _rows(data: str, model: str, defenses: str, measures: str) -> Iterator[Cell]:
    for row in ((data, model, defense) for defense in defenses.split()):
        yield from (Cell(row, measure, (Run(*row),)) for measure in measures.split())


def _sweep(
    data: str, model: str, defenses: list[str], measures: str = "clean pwws", **one: list[Any]
) -> Iterator[Cell]:
    ((setting, values),) = one.items()
    for defense in defenses:
        for value in values:
            row, run = (defense, str(value))[len(defenses) == 1 :], Run(data, model, defense, ((setting, value),))
            yield from (Cell(row, measure, (run,)) for measure in measures.split())


def _ours(vectors: str, defense: str, measures: str, seeds: int = 1, **settings: Any) -> Iterator[Cell]:
    model = "bigrams" if defense == "auto" else "cnn"  # which is what it picks
    runs = [Run.of("imdb", model, defense, True, vectors=vectors, **settings, seed=seed) for seed in range(seeds)]
    given = [(key, part) for key, value in ({"defense": defense} | settings).items() for part in str(value).split("+")]
    options = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in given)
    return (Cell((vectors, f"`{options}`"), measure, tuple(runs)) for measure in measures.split())
