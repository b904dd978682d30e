"""A diagnosis in a few sentences."""

from typing import Any

_RESISTS, _PARTLY = 0.75, 0.5  # shares of swaps that are fused, by frequency; at 0.3, attacks still break everything
_FEW_COVERED = 0.05
_HUGE_GROUP = 500


def judge(result: dict[str, Any]) -> list[dict[str, str]]:
    """Findings, each with a `level` of good, fair or poor."""
    return [*map(_of_set, result["synonyms"]), _of_meaning(result)]


def _of_set(found: dict[str, Any]) -> dict[str, str]:
    name = found["name"] + {True: " (trained on)", False: " (not trained on)", None: ""}[found["seen"]]
    if not found["after"]:
        return {"level": "poor", "title": f"No pair of {name} is in the vocabulary", "text": "Check its language."}
    fused = found["after"]["weighted_fused"]
    level, verb = ("good", "Resists") if fused >= _RESISTS else ("fair", "Partly resists")
    if fused < _PARTLY:
        level, verb = "poor", "Open to"
    earlier = f", against {found['before']['weighted_fused']:.0%} before" if found["before"] else ""
    text = f"{fused:.0%} of its swaps leave the vector as it is, weighted by frequency{earlier}."
    if found["text_share"] < _FEW_COVERED:
        text += f" It touches only {found['text_share']:.1%} of running text."
    return {"level": level, "title": f"{verb} {name}", "text": text}


def _of_meaning(result: dict[str, Any]) -> dict[str, str]:
    groups, antonyms = result["damage"]["largest_groups"], result["contrasts"]["antonyms"]["after"]
    largest, opposed = groups[0]["size"] if groups else 1, antonyms["fused"] if antonyms else 0
    if largest == 1 and not opposed:
        return {"level": "good", "title": "No words are merged", "text": "No two of the words studied share a vector."}
    text = f"The largest group of words with one vector has {largest:,}"
    text += f", and {opposed:.1%} of antonym pairs are fused." if antonyms else "."
    if largest > _HUGE_GROUP or opposed > 0.25:
        return {"level": "poor", "title": "Much meaning is lost", "text": f"{text} Use it for classifiers only."}
    return {"level": "fair" if opposed else "good", "title": "Most meaning is kept", "text": text}
