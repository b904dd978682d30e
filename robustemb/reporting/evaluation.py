"""Presents an evaluation as sentences and tables, and as a page."""

import unicodedata
from collections.abc import Iterator, Mapping
from operator import attrgetter
from pathlib import Path

import regex

from robustemb.evaluation.results import AttackResult, ClassScores, Confusion, Estimate, Evaluation, Example
from robustemb.reporting import Table, format_cell, write_page
from robustemb.threats import THREATS, ThreatConfig

SIGNATURE = rb": how hard it is to evade</title>"
NEVER_COVERED = "rewording a whole text"  # No threat allows that.

_EDIT_COUNTS = (1, 2, 3, 5, 10)
_CLASSES_ON_PAGE = 200
_NAMED_CHARACTERS = 4  # An example's caption names at most this many disguises.
_INVISIBLE = regex.compile(r"(?![\t\n\r\ufe0e\ufe0f])[\p{Cc}\p{Cf}\p{Cs}\p{Default_Ignorable_Code_Point}\u2800]")


def write(result: Evaluation, model: str, path: Path) -> None:
    """Write the page, under the model's name."""
    charts = {}
    for name, row in result.rows.items():
        if row.strongest:
            attacked = {0: result.sample_clean.value} | row.strongest.by_edits
            certified = row.certified_by_edits or dict.fromkeys(attacked, row.certified.value)
            charts[name] = {"attacked": attacked, "certified": certified}
    write_page(
        "evaluation.html",
        path,
        result=result,
        model=model,
        certificate=list(certificate(result)),
        not_covered={name: THREATS[name](ThreatConfig()).allows for name in result.not_covered},
        never_covered=NEVER_COVERED,
        tables=tables(result, _CLASSES_ON_PAGE),
        charts=charts,
        readable=readable,
        disguises=disguises,
    )


def tables(result: Evaluation, max_classes: int) -> list[Table]:
    """Return the tables of all that was measured. Of more classes than `max_classes`, the weakest are shown."""
    attacked = {name: row.strongest.by_class for name, row in result.rows.items() if row.strongest}
    certified = {name: row.certified_by_class for name, row in result.rows.items() if row.certified_by_class}
    sections = [classes(result.classes, result.confusions, max_classes)]
    if attacked or certified:
        sections += [_rules(result), _threats(result), _by_edits(result)]
    if attacked:
        attacked["texts"] = {label: scores.sample for label, scores in result.classes.items()}
        sections.append(_by_class("Recall after the attacks", attacked, result, max_classes))
    if certified:
        sections.append(_by_class("Certified by class", certified, result, max_classes))
    return [table for table in [*sections, _transfer(result)] if table.rows]


def with_interval(figure: Estimate) -> str:
    """Show a share with its 95% interval."""
    if not figure.interval:
        return format_cell(figure.value)
    low, high = figure.interval
    return f"{format_cell(figure.value)} ({100 * low:.1f}-{100 * high:.1f})"


def certificate(result: Evaluation) -> Iterator[str]:
    """Yield what is proved. Only a proof against every threat that was asked for is called certified."""
    if (scope := result.certificate) and scope.not_covered:
        yield f"Not certified: no certificate of this model covers {', '.join(scope.not_covered)}."
    if scope and (counts := scope.proofs):
        yield (
            f"{'Proved in part' if scope.not_covered else 'Certified accuracy'}: {with_interval(scope.certified)} of "
            f"{_texts_phrase(result, counts.texts)}, against {' + '.join(scope.covers)}. {counts.proved:,} proved, "
            f"{counts.broken:,} broken, {counts.undecided:,} undecided, {counts.misclassified:,} wrong as written."
        )


def readable(text: str, ends: int) -> str:
    """Keep only this many characters at each end of a long text, and put a dot for each one that shows nothing."""
    if len(text) > 3 * ends:
        text = f"{text[:ends]} […] {text[-ends:]}"
    return _INVISIBLE.sub("·", text)


def disguises(example: Example) -> str:
    """Name the characters beyond ASCII that replacements brought in, and the text's own invisible ones."""
    characters = []
    for old, new in example.pieces:
        if old and new:
            characters += [character for character in new if not (character.isascii() or character in old)]
    characters += _INVISIBLE.findall("".join(old for old, _ in example.pieces))
    names = [unicodedata.name(character, f"U+{ord(character):04X}") for character in dict.fromkeys(characters)]
    if len(names) > _NAMED_CHARACTERS:
        names[_NAMED_CHARACTERS:] = ["and more"]
    return ", ".join(names)


def classes(scores: Mapping[str, ClassScores], confusions: list[Confusion], max_classes: int) -> Table:
    """Return the table of each class's figures on clean texts."""
    note = "False alarms is the share of the other classes' texts that get the label."
    if commonest := [f"{pair.label} as {pair.prediction} ({pair.texts:,})" for pair in confusions[:5]]:
        note += f" Commonest confusions: {', '.join(commonest)}."
    heading, labels = _weakest({label: scores[label].f1 for label in scores}, max_classes)
    figures = attrgetter("texts", "precision", "recall", "f1", "false_alarms")
    headings = [heading, "Texts", "Precision", "Recall", "F1", "False alarms"]
    return Table("Clean texts by class", note, headings, [[label, *figures(scores[label])] for label in labels])


def _weakest(shares: Mapping[str, float | None], max_classes: int) -> tuple[str, list[str]]:
    """Return a column's heading and its labels: all of them in their order, or the weakest if there are too many."""
    if len(shares) <= max_classes:
        return "Class", list(shares)
    weakest_first = sorted(shares, key=lambda label: (shares[label] is None, shares[label]))
    return f"Weakest of {len(shares):,}", weakest_first[:max_classes]


def _texts_phrase(result: Evaluation, count: int) -> str:
    """Name this many of the texts that may be attacked, as in "a sample of 20 texts of 'spam'"."""
    total = result.texts
    noun = "texts"
    if result.target_class is not None:
        total = result.classes[result.target_class].texts
        noun = f"texts of {result.target_class!r}"
    return f"{'all' if count == total else 'a sample of'} {count:,} {noun}"


def _rules(result: Evaluation) -> Table:
    """Return the table of what each threat allows."""
    notes = []
    for title, coverage in ("", result), ("Held out: ", result.held_out):
        if coverage and coverage.synonyms:
            names = " + ".join(f"{source['name']} ({source['sha256'][:8]})" for source in coverage.synonyms)
            notes.append(f"{title}{names} can swap {coverage.swappable:.0%} of the words.")
            if coverage.overlap is not None:
                notes.append(f"The model was trained on {coverage.overlap:.0%} of its pairs.")
            if coverage.left_out:
                notes.append(f"{coverage.left_out:,} pairs with a hyphen or a space are left out of attack and proof.")
    rows = [[name, "do all of these" if row is result else row.allows] for name, row in result.rows.items()]
    return Table("Threats", " ".join(notes), ["Threat", "The attacker may"], rows, left=2)


def _threats(result: Evaluation) -> Table:
    """Give each threat a row with its worst case, and below it one for each attack if there are several."""
    rows = []
    for name, row in result.rows.items():
        rows.append([name, row.certified.value, *_attack_cells(row.strongest)])
        if row.worst_case:
            rows += [[f"  {name}", "", *_attack_cells(attack)] for name, attack in row.attacks.items()]
    note = "No attack was run."
    headings = ["Threat", "Certified"]
    if result.attacks:
        limit = f"at most {result.max_queries:,} queries" if result.max_queries else "no query limit"
        note = (
            f"Attacked by {', '.join(result.attacks)}, with {limit} and seed {result.seed}: "
            f"{_texts_phrase(result, result.sample)}, of which {format_cell(result.sample_clean.value)} were right "
            "before. Broken is a share of those, and changed counts a broken text's edits against its words."
        )
        headings += ["Accuracy after", "Broken", "Changed", "Queries"]
    return Table("Robustness", note, headings, rows)


def _attack_cells(attack: AttackResult | None) -> list[object]:
    if attack is None:
        return []
    queries = round(attack.queries.value or 0)
    return [with_interval(attack.accuracy), attack.success_rate.value, attack.changed.value, queries]


def _by_class(title: str, shares: dict[str, dict[str, float]], result: Evaluation, max_classes: int) -> Table:
    columns = list(shares.values())
    heading, labels = _weakest({label: min(column[label] for column in columns) for label in columns[0]}, max_classes)
    rows = [[label, result.classes[label].recall, *(column[label] for column in columns)] for label in labels]
    return Table(title, "The clean recall is of the whole class.", [heading, "clean", *shares], rows, graded=True)


def _by_edits(result: Evaluation) -> Table:
    """Return the table of accuracy by the number of edits. A number past the threat's own limit has no figure."""
    rows = []
    for name, row in result.rows.items():
        if attack := row.strongest:
            shares = map(attack.by_edits.get, _EDIT_COUNTS)
            rows.append([name, result.sample_clean.value, *shares, attack.accuracy.value])
        if row.certified_by_edits:
            rows.append([f"{name}, certified", "", *map(row.certified_by_edits.get, _EDIT_COUNTS), ""])
    return Table("Accuracy after at most this many edits", "", ["Edits", "0", *map(str, _EDIT_COUNTS), "All"], rows)


def _transfer(result: Evaluation) -> Table:
    rows = [
        [
            transfer.attack,
            transfer.threat.replace("synonyms", transfer.synonyms),
            transfer.texts,
            with_interval(transfer.accuracy),
            transfer.success_rate.value,
        ]
        for transfer in result.transfer or ()
    ]
    headings = ["Attack", "Threat", "Texts", "Accuracy after", "Broken"]
    return Table("Texts that fooled another model", "", headings, rows, left=2)
