"""An evaluation, or a model's validation, as the terminal shows it. Its tables fit 80 columns."""

import re
from collections.abc import Iterator

from robustemb._utils.stored import Json
from robustemb.evaluation import wording
from robustemb.evaluation.wording import Table, percent

from .terminal import as_flags, say, say_table, say_wrapped

_MOST_CLASSES, _CLASSES_ACROSS, _CONFUSIONS = 12, 3, 5
_CONTEXT, _EXAMPLE_LENGTH = 30, 200  # characters


def say_evaluation(result: Json, transfer: object) -> None:
    cut = f" ({result['truncated']:,} truncated)" if result["truncated"] else ""
    say(f"Clean accuracy: {wording.with_interval(result, 'clean')} on {result['texts']:,} texts{cut}", "")
    say_classes(result)
    if result["attacks"] or result["certificate"]:
        _say_threats(result)
    if result["transfer"] is not None:
        _say_table(f"Texts that fooled another model: {transfer}", wording.transfer(result))
    if result["examples"]:
        _say_list("Broken texts, to judge whether the meaning was kept:", list(_examples(result["examples"])))
    say("")
    _say_certificate(result)
    say_wrapped(f"Not covered: {', '.join([*result['not_covered'], wording.ALWAYS_OPEN])}.")
    say("Ranges are 95% confidence intervals.")
    _say_list("Read with care:", list(map(as_flags, result["warnings"])))
    verdicts = [f"{each['requirement']} is {'met' if each['met'] else 'NOT met'}" for each in result["requirements"]]
    _say_list("Required:", verdicts)


def say_classes(result: Json) -> None:
    table = wording.classes(result, _MOST_CLASSES)
    say_table(table.headings, table.rows)
    if confusions := wording.confusions(result)[:_CONFUSIONS]:
        say_wrapped(f"Commonest confusions: {', '.join(confusions)}")


def _say_threats(result: Json) -> None:
    _say_list("The attacker may:", [f"{name}: {rule}" for name, rule in wording.rules(result).items()])
    _say_list("Synonyms:", list(wording.synonym_sets(result)))
    _say_table(wording.method(result) if result["attacks"] else "No attack was run.", wording.threats(result))
    if result["target_class"] is None:
        _say_by_class(result)
    _say_table("Accuracy after at most this many edits:", wording.by_edits(result))


def _say_by_class(result: Json) -> None:
    """A few classes against every threat, or the weakest of many against all threats at once."""
    fronts = {name: wording.by_class(front) for name, front in wording.fronts(result).items()}
    kinds = {"attacked": any(result["attacks"]), "certified": bool(result["certificate"])}
    title = f"Recall by class, {' / '.join(kind for kind, measured in kinds.items() if measured)}:"

    def cell(shares: tuple[float | None, ...]) -> str:
        return " / ".join(f"{percent(share):>6}" for share, shown in zip(shares, kinds.values(), strict=True) if shown)

    if len(labels := list(result["classes"])) <= _CLASSES_ACROSS:
        rows = [[name, *(cell(found.get(label, (None, None))) for label in labels)] for name, found in fronts.items()]
        if result["attacks"]:
            rows.append(["texts attacked", *(f"{each['sample']:,}" for each in result["classes"].values())])
        _say_table(title, Table(["Threat", *labels], rows))
    else:
        found = wording.by_class(result)
        worst = {label: certified if attacked is None else attacked for label, (attacked, certified) in found.items()}
        shown = wording.weakest(worst, _MOST_CLASSES)
        rows = [[label, f"{result['classes'][label]['sample']:,}", cell(found[label])] for label in shown]
        heading = "Class" if len(shown) == len(found) else f"Weakest of {len(found):,} classes"
        _say_table(title, Table([heading, "Sample", "Recall"], rows))


def _say_certificate(result: Json) -> None:
    if not (certificate := result["certificate"]):
        return
    if certificate["covers"]:
        say_wrapped(
            f"Certified accuracy: {wording.with_interval(certificate, 'certified')} of all "
            f"{wording.at_risk(result):,} {wording.whom(result)}, against {' + '.join(certificate['covers'])}."
        )
    if 1 < len(by_class := certificate["certified_by_class"] or {}) <= _CLASSES_ACROSS:
        say_wrapped(", ".join(f"{percent(share)} of {label!r}" for label, share in by_class.items()), indent=2)
    if certificate["not_covered"]:
        say_wrapped(f"No certificate of this model covers {', '.join(certificate['not_covered'])}.")


def _say_table(title: str, table: Table) -> None:
    if table.rows and table.headings[1:]:
        say("")
        say_wrapped(title)
        say_table(table.headings, table.rows, left=table.left)


def _say_list(title: str, items: list[str]) -> None:
    if items:
        say("", title)
        say_wrapped(*items, indent=2)


def _examples(examples: list[Json]) -> Iterator[str]:
    """The first of each threat, with its edits as [old -> new]."""

    def short(text: str) -> str:
        text = text if len(text) <= 2 * _CONTEXT else f"{text[:_CONTEXT]}…{text[-_CONTEXT:]}"
        return "".join(ascii(each)[1:-1] if wording.is_unseen(each) else each for each in text)

    def mark(old: str, new: str | None) -> str:
        return short(old) if new is None else f"[{short(old)} -> {short(new)}]" if old else f"[+ {short(new)}]"

    for threat in dict.fromkeys(each["threat"] for each in examples):
        each = next(each for each in examples if each["threat"] == threat)
        marked = "".join(mark(*piece) for piece in each["pieces"])
        line = re.sub(r"\s+", " ", f"{threat}, {each['label']} to {each['prediction']}: {marked}")
        yield line[:_EXAMPLE_LENGTH] + "…" * (len(line) > _EXAMPLE_LENGTH)
