"""Words an evaluation as sentences and tables of text, which the terminal and the page both show."""

import unicodedata
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from robustemb.evaluation.results import AttackResult, ClassScores, Confusion, Evaluation, Figure, ProofCounts

NEVER_COVERED = "rewording a whole text"  # No threat allows that.

_EDIT_COUNTS = (1, 2, 3, 5, 10)
_BLANK_LETTERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"  # that Unicode does not class as invisible
_SELECTORS = range(0xFE00, 0xFE0E)  # but for the two that emoji take


class Table(NamedTuple):
    """Cells of text. The first `left` columns hold words, and the others numbers."""

    headings: list[str]
    rows: list[list[str]]
    left: int = 1


def percent(value: float | None) -> str:
    """Format a share so that only all is 100.0%, and only none is 0.0%."""
    if value is None:
        return "-"
    if 0 < value < 1:
        value = min(max(value, 0.001), 0.999)
    return f"{value:.1%}"


def with_interval(figure: Figure) -> str:
    if not figure.interval:
        return percent(figure.value)
    low, high = figure.interval
    return f"{percent(figure.value)} ({100 * low:.1f}-{100 * high:.1f})"


def is_invisible(character: str) -> bool:
    hidden = unicodedata.category(character) in ("Cc", "Cf", "Cs") and character not in "\t\n\r"
    return hidden or character in _BLANK_LETTERS or ord(character) in _SELECTORS


def rules(result: Evaluation) -> dict[str, str]:
    """Return what the attacker may do in each row."""
    return {name: "do all of these" if name == "together" else row.allows for name, row in result.rows.items()}


def texts_at_risk(result: Evaluation, count: int) -> str:
    """Name this many of the texts that may be attacked, as in "a sample of 20 texts of 'spam'"."""
    total, which = result.texts, "texts"
    if result.target_class is not None:
        total, which = result.classes[result.target_class].texts, f"texts of {result.target_class!r}"
    return f"{'all' if count == total else 'a sample of'} {count:,} {which}"


def method(result: Evaluation) -> str:
    if not result.together.attacks:
        return "No attack was run."
    limit = f"at most {result.max_queries:,} queries" if result.max_queries else "no query limit"
    return (
        f"Attacked by {', '.join(result.together.attacks)}, with {limit} and seed {result.seed}: "
        f"{texts_at_risk(result, result.sample)}, of which {percent(result.sample_clean.value)} were right before."
    )


def certificate(result: Evaluation) -> Iterator[str]:
    """Yield what is proved. Only a proof against every threat that was asked for is called certified."""
    if not (scope := result.certificate):
        return
    if scope.not_covered:
        yield f"Not certified: no certificate of this model covers {', '.join(scope.not_covered)}."
    if scope.proofs:
        title = "Proved in part" if scope.not_covered else "Certified accuracy"
        yield (
            f"{title}: {with_interval(scope.certified)} of {texts_at_risk(result, scope.proofs.texts)}, against "
            f"{' + '.join(scope.covers)}. {proof_counts(scope.proofs)}"
        )


def proof_counts(counts: ProofCounts) -> str:
    return (
        f"{counts.proved:,} proved, {counts.broken:,} broken, {counts.undecided:,} undecided, "
        f"{counts.misclassified:,} wrong as written."
    )


def synonym_sets(result: Evaluation) -> Iterator[str]:
    for title, coverage in ("", result.coverage), ("Held out: ", result.held_out and result.held_out.coverage):
        if coverage and coverage.synonyms:
            names = " + ".join(f"{each['name']} ({each['sha256'][:8]})" for each in coverage.synonyms)
            sentences = f"{title}{names} can swap {coverage.swappable:.0%} of the words."
            if coverage.overlap is not None:
                sentences += f" The model was trained on {coverage.overlap:.0%} of its pairs."
            if coverage.left_out:
                sentences += f" {coverage.left_out:,} pairs with a hyphen or a space are left out of attack and proof."
            yield sentences


def weakest(shares: Mapping[str, float | None], most: int) -> tuple[str, list[str]]:
    """Return a column's heading, and all the labels as they stand or the weakest of too many."""
    if len(shares) <= most:
        return "Class", list(shares)
    labels = sorted(shares, key=lambda label: (shares[label] is None, shares[label]))
    return f"Weakest of {len(shares):,} classes", labels[:most]


def classes(scores: Mapping[str, ClassScores], most: int) -> Table:
    heading, labels = weakest({label: each.f1 for label, each in scores.items()}, most)
    rows = []
    for label in labels:
        each = scores[label]
        rows.append(
            [label, f"{each.texts:,}", *map(percent, (each.precision, each.recall, each.f1, each.false_alarms))]
        )
    return Table([heading, "Texts", "Precision", "Recall", "F1", "False alarms"], rows)


def confusions(commonest: list[Confusion]) -> list[str]:
    return [f"{each.label} as {each.prediction} ({each.texts:,})" for each in commonest]


def threats(result: Evaluation) -> Table:
    """Give each threat a row with its worst case, and below it one for each attack if there are several."""
    rows = []
    for name, row in result.rows.items():
        rows.append([name, percent(row.certified.value), *_attack_cells(row.strongest)])
        if row.worst_case:
            rows += [[f"  {attack}", "", *_attack_cells(each)] for attack, each in row.attacks.items()]
    headings = ["Threat", "Certified", "Accuracy after", "Broken", "Changed", "Queries"]
    measured = [n for n in range(len(headings)) if any(row[n] not in ("", "-") for row in rows)]
    return Table([headings[n] for n in measured], [[row[n] for n in measured] for row in rows])


def recalls(result: Evaluation) -> dict[str, dict[str, tuple[float | None, float | None]]]:
    """Return, for each row that has them, each class's recall after the attacks and its certified share."""
    found = {}
    for name, row in result.rows.items():
        attacked, certified = row.strongest.by_class if row.strongest else {}, row.certified_by_class or {}
        if attacked or certified:
            found[name] = {label: (attacked.get(label), certified.get(label)) for label in certified | attacked}
    return found


def weakest_recalls(result: Evaluation, most: int) -> tuple[str, list[str]]:
    """Return `weakest` of the classes that were attacked or certified, each at its lowest figure."""
    lowest: dict[str, float] = {}
    for by_label in recalls(result).values():
        for label, (attacked, certified) in by_label.items():
            lowest[label] = min(lowest.get(label, 1), (certified or 0) if attacked is None else attacked)
    return weakest({label: lowest[label] for label in result.classes if label in lowest}, most)


def by_edits(result: Evaluation) -> Table:
    """Give the accuracy after at most some edits. A count that is past the threat's own limit has no figure."""
    rows = []
    for name, row in result.rows.items():
        if attack := row.strongest:
            shares = result.sample_clean.value, *map(attack.by_edits.get, _EDIT_COUNTS), attack.accuracy.value
            rows.append([name, *map(percent, shares)])
        if proved := row.certified_by_edits:
            rows.append([f"{name}, certified", "", *(percent(proved[n]) for n in _EDIT_COUNTS), ""])
    return Table(["Edits", "0", *map(str, _EDIT_COUNTS), "All"], rows)


def transfer(result: Evaluation) -> Table:
    rows = [
        [
            each.attack,
            each.synonyms if each.threat == "synonyms" else each.threat,
            f"{each.texts:,} of {each.sample:,}",
            with_interval(each.accuracy),
            percent(each.success_rate.value),
        ]
        for each in result.transfer or ()
    ]
    return Table(["Attack", "Threat", "Texts", "Accuracy after", "Broken"], rows, left=2)


def _attack_cells(attack: AttackResult | None) -> list[str]:
    if attack is None:
        return ["-"] * 4
    queries = "-" if attack.queries.value is None else f"{attack.queries.value:,.0f}"
    return [with_interval(attack.accuracy), percent(attack.success_rate.value), percent(attack.changed.value), queries]
