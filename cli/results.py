"""Prints an evaluation, or a model's validation, in a terminal. The tables fit 80 columns."""

import re
from collections.abc import Iterator, Mapping

import msgspec

from robustemb._utils.stored import Json
from robustemb.evaluation.results import ClassScores, Confusion, Evaluation, Example
from robustemb.reporting import evaluation_text as text
from robustemb.reporting.evaluation_text import Table, percent

from .terminal import as_flags, say, say_table, say_wrapped

_MOST_CLASSES, _CLASSES_ACROSS, _CONFUSIONS = 12, 3, 5
_CONTEXT, _EXAMPLE_LENGTH = 30, 200  # characters


def say_evaluation(result: Evaluation) -> None:
    cut = f" ({result.truncated:,} truncated)" if result.truncated else ""
    say(f"Clean accuracy: {text.with_interval(result.clean)} on {result.texts:,} texts{cut}", "")
    _say_scores(result.classes, result.confusions)
    if text.recalls(result):
        _say_list("The attacker may:", [f"{name}: {rule}" for name, rule in text.rules(result).items()])
        _say_list("Synonyms:", list(text.synonym_sets(result)))
        _say_table(text.method(result), text.threats(result))
        if result.target_class is None:
            _say_recalls(result)
        _say_table("Accuracy after at most this many edits:", text.by_edits(result))
    _say_table("Texts that fooled another model:", text.transfer(result))
    _say_list("Broken texts, to judge whether the meaning was kept:", list(_examples(result.examples)))
    say("")
    say_wrapped(*text.certificate(result), f"Not covered: {', '.join([*result.not_covered, text.NEVER_COVERED])}.")
    say("Ranges are 95% confidence intervals.")
    _say_list("Read with care:", list(map(as_flags, result.warnings)))
    _say_list(
        "Required:", [f"{each.requirement} is {'met' if each.met else 'NOT met'}" for each in result.requirements]
    )


def say_classes(validation: Json) -> None:
    """Print the figures by class that a classifier's record keeps."""
    classes = msgspec.convert(validation["classes"], dict[str, ClassScores])
    _say_scores(classes, msgspec.convert(validation["confusions"], list[Confusion]))


def _say_scores(classes: Mapping[str, ClassScores], confusions: list[Confusion]) -> None:
    table = text.classes(classes, _MOST_CLASSES)
    say_table(table.headings, table.rows)
    if confusions:
        say_wrapped(f"Commonest confusions: {', '.join(text.confusions(confusions[:_CONFUSIONS]))}")


def _say_recalls(result: Evaluation) -> None:
    """Print a few classes against every threat, or the weakest of many against all the threats at once."""
    recalls, (heading, labels) = text.recalls(result), text.weakest_recalls(result, _MOST_CLASSES)
    kinds = {"attacked": bool(result.together.attacks), "certified": any(row.proofs for row in result.rows.values())}

    def cell(row: str, label: str) -> str:
        shares = zip(recalls[row].get(label, (None, None)), kinds.values(), strict=True)
        return " / ".join(f"{percent(share):>6}" for share, measured in shares if measured)

    if len(labels) <= _CLASSES_ACROSS:
        table = Table(["Threat", *labels], [[row, *(cell(row, label) for label in labels)] for row in recalls])
        if kinds["attacked"]:
            table.rows.append(["texts attacked", *(f"{result.classes[label].sample:,}" for label in labels)])
    else:
        row = "together" if "together" in recalls else next(iter(recalls))
        rows = [[label, f"{result.classes[label].sample:,}", cell(row, label)] for label in labels]
        table = Table([heading, "Sample", row], rows)
    _say_table(f"Recall by class, {' / '.join(kind for kind, measured in kinds.items() if measured)}:", table)


def _say_table(title: str, table: Table) -> None:
    if table.rows:
        say("")
        say_wrapped(title)
        say_table(table.headings, table.rows, left=table.left)


def _say_list(title: str, items: list[str]) -> None:
    if items:
        say("", title)
        say_wrapped(*items, indent=2)


def _examples(examples: list[Example]) -> Iterator[str]:
    """Yield the first example of each threat, with its edits as [old -> new]."""
    for threat in dict.fromkeys(each.threat for each in examples):
        example = next(each for each in examples if each.threat == threat)
        marked = "".join(_marked(*piece) for piece in example.pieces)
        line = re.sub(r"\s+", " ", f"{threat}, {example.label} to {example.prediction}: {marked}")
        yield line[:_EXAMPLE_LENGTH] + "…" * (len(line) > _EXAMPLE_LENGTH)


def _marked(old: str, new: str | None) -> str:
    if new is None:
        return _shortened(old)
    if not old:
        return f"[+ {_shortened(new)}]"
    return f"[{_shortened(old)} -> {_shortened(new)}]"


def _shortened(piece: str) -> str:
    if len(piece) > 2 * _CONTEXT:
        piece = f"{piece[:_CONTEXT]}…{piece[-_CONTEXT:]}"
    return "".join(ascii(each)[1:-1] if text.is_invisible(each) else each for each in piece)
