"""Matches a model's classes to the labels of a data set. Where the match is unclear, the user is asked."""

import re
from dataclasses import dataclass

from robustemb.data.dataset import label_key
from robustemb.errors import RobustembError, preview


def class_index(target_class: str, labels: list[str]) -> int:
    """Return the position of the class that the user means, whatever its case."""
    places = {label_key(label): n for n, label in enumerate(labels)} | {label: n for n, label in enumerate(labels)}
    found = places.get(target_class, places.get(label_key(target_class)))
    if found is None:
        raise RobustembError(f"`target_class=` is {target_class!r}, but the classes are {preview(labels, 12)}.")
    return found


@dataclass(frozen=True)
class LabelMatcher:
    """Gives names to a model's classes.

    Attributes:
        given: The user's names for the classes, in the model's order.
        in_data: The labels of the data set. It is empty when there is none.
        target_class: The class that is attacked, which picks one logit of a multi-label model.
    """

    given: list[str] | None = None
    in_data: frozenset[str] = frozenset()
    target_class: str | None = None

    def in_order(self) -> list[str]:
        """Name classes that have no names, in scikit-learn's order, with numbers by value."""
        if self.given:
            return self.given
        if all(label.removeprefix("-").isdecimal() for label in self.in_data):
            return sorted(self.in_data, key=int)
        return sorted(self.in_data)

    def renamed(self, own: list[str]) -> list[str]:
        """Return the user's names if there are any, and otherwise the model's own."""
        if self.given is not None and not len(own) == len(self.given) == len(set(self.given)):
            raise RobustembError(
                f"`labels=` must give one name for each of the model's classes, in order: {preview(own, 12)}."
            )
        return self.given or own

    def matched(self, own: list[str]) -> list[str]:
        """Return the data's name for each class: the same, a clear short form (neg for NEGATIVE), or its number."""
        if self.given:
            return self.renamed(own)
        names, numbers = list(own), self._numbers(own)
        for label in sorted(self.in_data):
            same = [n for n, name in enumerate(own) if name.casefold() == label.casefold()]
            short = [n for n, name in enumerate(own) if name.casefold().startswith(label.casefold()) and len(label) > 2]
            numbered = [n for n, number in enumerate(numbers) if number == label]
            places = same or short or numbered
            if len(places) != 1 or names[places[0]] != own[places[0]]:
                raise RobustembError(
                    f"Cannot tell which of the model's classes the label {preview([label])} is. Give the data's name "
                    f"for each of {preview(own, 12)}, in that order, with `labels=`."
                )
            names[places[0]] = label
        return names

    def binary_head(self, own: list[str]) -> tuple[int, list[str]]:
        """Of logits that each decide alone, return the one that is meant, and the names for its no and its yes."""
        meant = {name.casefold() for name in self.given or self.in_data}
        if self.target_class:
            meant = {self.target_class.casefold()}
        places = [n for n, name in enumerate(own) if len(own) == 1 or name.casefold() in meant]
        if len(places) != 1:
            raise RobustembError(
                f"This model gives a text any number of the labels {preview(own, 12)}, so one is measured at a time. "
                "Give data or `labels=` with two labels, of which one is among those."
            )
        head = own[places[0]]
        labels = self.given or sorted(self.in_order(), key=lambda label: label.casefold() == head.casefold())
        if labels and len(set(labels)) != 2:
            raise RobustembError(
                f"The model says yes or no to {head!r}, but there are the labels {preview(labels)}. "
                "Give the data's names for no and for yes, in that order, with `labels=`."
            )
        return places[0], labels or [f"not {head}", head]

    def _numbers(self, own: list[str]) -> list[str]:
        """Return the numbers in the names (1 star), or else the classes' places if the data shows where they start."""
        named = [match[0] for name in own if (match := re.match(r"\d+", name))]
        from_zero, from_one = ([str(n) for n in range(first, first + len(own))] for first in (0, 1))
        if len(named) == len(own) and ("0" in named or "0" not in self.in_data):
            return named if self.in_data <= set(named) else []
        if self.in_data <= set(from_zero) and ("0" in self.in_data or len(own) == 2):
            return from_zero
        return from_one if len(own) > 2 and self.in_data == set(from_one) else []
