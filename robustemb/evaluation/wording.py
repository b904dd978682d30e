"""An evaluation's JSON as sentences and tables of text, which the terminal and the page both show."""

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from robustemb._utils.stored import Json

TOGETHER, HELD_OUT = "together", "held out"
ALWAYS_OPEN = "rewording a whole text"  # which no threat allows

_CLEAN_SCORES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "false_alarms": "False alarms"}
_EDIT_COUNTS = ("1", "2", "3", "5", "10")
_BLANK_LETTERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"  # that Unicode does not class as invisible
_SELECTORS = range(0xFE00, 0xFE0E)  # but for the two that emoji take


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    left: int = 1  # columns of words, before those of numbers


def percent(value: float | None) -> str:
    """Only all is 100.0%, and only none 0.0%."""
    return "-" if value is None else f"{value if value in (0, 1) else min(max(value, 0.001), 0.999):.1%}"


def with_interval(result: Json, key: str) -> str:
    interval = result[f"{key}_interval"]
    return percent(result[key]) + (f" ({100 * interval[0]:.1f}-{100 * interval[1]:.1f})" if interval else "")


def is_unseen(character: str) -> bool:
    hidden = unicodedata.category(character) in ("Cc", "Cf", "Cs") and character not in "\t\n\r"
    return hidden or character in _BLANK_LETTERS or ord(character) in _SELECTORS


def fronts(result: Json) -> dict[str, Json]:
    """Each threat alone, then all together, then the held-out synonyms."""
    found = result["threats"] | ({TOGETHER: result} if len(result["threats"]) > 1 else {})
    return found | ({HELD_OUT: result["held_out"]} if result["held_out"] else {})


def strongest(front: Json) -> Json | None:
    return front["worst_case"] or next(iter(front["attacks"].values()), None)


def rules(result: Json) -> dict[str, str]:
    """What the attacker may do on each front."""
    return {name: "do all of these" if name == TOGETHER else each["allows"] for name, each in fronts(result).items()}


def whom(result: Json) -> str:
    return "texts" if result["target_class"] is None else f"texts of {result['target_class']!r}"


def at_risk(result: Json) -> int:
    """How many texts a certified share is of."""
    return result["texts"] if result["target_class"] is None else result["classes"][result["target_class"]]["texts"]


def method(result: Json) -> str:
    limit = f"at most {result['max_queries']:,} queries" if result["max_queries"] else "no query limit"
    drawn = "all" if result["sample"] == at_risk(result) else "a sample of"
    return (
        f"Attacked by {', '.join(result['attacks'])}, with {limit} and seed {result['seed']}: {drawn} "
        f"{result['sample']:,} {whom(result)}, of which {percent(result['sample_clean'])} were right before."
    )


def synonym_sets(result: Json) -> Iterator[str]:
    for found in (each for each in (result, result["held_out"]) if each and each["synonyms"]):
        names = " + ".join(f"{each['name']} ({each['sha256'][:8]})" for each in found["synonyms"])
        names = names if found is result else f"Held out: {names}"
        seen = "" if found["overlap"] is None else f" The model was trained on {found['overlap']:.0%} of its pairs."
        left_out = f" {found['left_out']:,} pairs with a hyphen or a space are left out of attack and proof."
        yield f"{names} can swap {found['swappable']:.0%} of the words.{seen}{left_out * bool(found['left_out'])}"


def weakest(shares: dict[str, float | None], most: int | None) -> list[str]:
    """All the labels as they stand, or the weakest of too many."""
    if most is None or len(shares) <= most:
        return list(shares)
    return sorted(shares, key=lambda label: 2 if (share := shares[label]) is None else share)[:most]


def classes(result: Json, most: int | None = None) -> Table:
    found = result["classes"]
    labels = weakest({label: each["f1"] for label, each in found.items()}, most)
    title = "Class" if len(labels) == len(found) else f"Weakest of {len(found):,} classes"
    return Table(
        [title, "Texts", *_CLEAN_SCORES.values()],
        [[name, f"{found[name]['texts']:,}", *(percent(found[name][key]) for key in _CLEAN_SCORES)] for name in labels],
    )


def confusions(result: Json) -> list[str]:
    return ["{label} as {prediction} ({texts:,})".format(**each) for each in result["confusions"]]


def threats(result: Json) -> Table:
    """A row for each front, with the worst case; below it one for each attack, if there are several."""
    rows = []
    for name, front in fronts(result).items():
        rows.append([name, percent(front["certified"]), *_attack_cells(strongest(front))])
        if front["worst_case"]:
            rows += [[f"  {attack}", "", *_attack_cells(each)] for attack, each in front["attacks"].items()]
    return _measured(Table(["Threat", "Certified", "Accuracy after", "Broken", "Changed", "Queries"], rows))


def by_class(front: Json) -> dict[str, tuple[float | None, float | None]]:
    """Each class's recall after the attacks, and its certified share."""
    attacked, certified = (strongest(front) or {}).get("by_class", {}), front["certified_by_class"] or {}
    return {label: (attacked.get(label), certified.get(label)) for label in certified | attacked}


def by_edits(result: Json) -> Table:
    """A count that is past the threat's own limit has no figure."""
    rows = [
        [name, *map(percent, [result["sample_clean"], *map(attack["by_edits"].get, _EDIT_COUNTS), attack["accuracy"]])]
        for name, front in fronts(result).items()
        if (attack := strongest(front))
    ]
    if proved := (result["certificate"] or {}).get("certified_by_edits"):
        rows.append(["certified", "", *(percent(proved[n]) for n in _EDIT_COUNTS), ""])
    return Table(["Edits", "0", *_EDIT_COUNTS, "All"], rows)


def transfer(result: Json) -> Table:
    rows = [
        [
            each["attack"],
            each["synonyms"] if each["threat"] == "synonyms" else each["threat"],
            f"{each['texts']:,} of {each['sample']:,}",
            with_interval(each, "accuracy"),
            percent(each["success_rate"]),
        ]
        for each in result["transfer"]
    ]
    return Table(["Attack", "Threat", "Texts", "Accuracy after", "Broken"], rows, left=2)


def _attack_cells(attack: Json | None) -> list[str]:
    if attack is None:
        return ["-"] * 4
    queries = "-" if attack["queries"] is None else f"{attack['queries']:,.0f}"
    return [with_interval(attack, "accuracy"), percent(attack["success_rate"]), percent(attack["changed"]), queries]


def _measured(table: Table) -> Table:
    """Without the columns that hold no figure."""
    kept = [n for n in range(len(table.headings)) if any(row[n] not in ("", "-") for row in table.rows)]
    return Table([table.headings[n] for n in kept], [[row[n] for n in kept] for row in table.rows], table.left)
