"""Prints an evaluation, or a model's validation, in a terminal."""

import msgspec

from robustemb._utils.stored import Json
from robustemb.evaluation.results import ClassScores, Confusion, Evaluation, marked
from robustemb.reporting import evaluation as report

from .terminal import as_flags, say, say_section, say_table, say_wrapped

_MOST_CLASSES = 12
_CONTEXT, _EXAMPLE_LENGTH = 25, 100  # characters that are kept at each end


def say_evaluation(result: Evaluation) -> None:
    """Print the tables, the first broken text of each threat, and last what a reader must not miss."""
    cut = f" ({result.truncated:,} truncated)" if result.truncated else ""
    say(f"Clean accuracy: {report.with_interval(result.clean)} on {result.texts:,} texts{cut}")
    for table in report.tables(result, _MOST_CLASSES):
        say_section(table)
    examples: dict[str, str] = {}
    for each in result.examples:
        text = marked(
            (report.readable(old, _CONTEXT), new and report.readable(new, _CONTEXT)) for old, new in each.pieces
        )
        line = f"{each.threat}, {each.label} to {each.prediction}: {report.readable(text, _EXAMPLE_LENGTH)}"
        examples.setdefault(each.threat, " ".join(line.split()))
    _say_list("Broken texts, to judge whether the meaning was kept:", list(examples.values()))
    not_covered = f"Not covered: {', '.join([*result.not_covered, report.NEVER_COVERED])}."
    say_wrapped("", *report.certificate(result), not_covered, "Ranges are 95% confidence intervals.")
    _say_list("Read with care:", list(map(as_flags, result.warnings)))
    verdicts = [f"{each.requirement} is {'met' if each.met else 'NOT met'}" for each in result.requirements]
    _say_list("Required:", verdicts)


def say_classes(validation: Json) -> None:
    """Print the figures by class that a classifier's record keeps."""
    scores = msgspec.convert(validation["classes"], dict[str, ClassScores])
    table = report.classes(scores, msgspec.convert(validation["confusions"], list[Confusion]), _MOST_CLASSES)
    say_table(table.headings, table.rows)
    say_wrapped(table.note)


def _say_list(title: str, items: list[str]) -> None:
    if items:
        say("", title)
        say_wrapped(*items, indent=2)
