"""Matches a model's classes to the labels of a data set. Where the match is unclear, the user is asked."""

import re
from dataclasses import dataclass

from robustemb.data.dataset import label_key
from robustemb.errors import RobustembError, preview


def class_index(target_class: str, labels: list[str]) -> int:
    """Return the position of the class that the user means, whatever its case."""
    by_key = {label_key(label): label for label in labels}
    label = target_class if target_class in labels else by_key.get(label_key(target_class))
    if label is None:
        raise RobustembError(f"`target_class=` is {target_class!r}, but the classes are {preview(labels, 12)}.")
    return labels.index(label)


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

    def renamed(self, classes: list[str]) -> list[str]:
        """Return the user's names if there are any, and otherwise the model's own."""
        if self.given is not None and not len(classes) == len(self.given) == len(set(self.given)):
            raise RobustembError(
                f"`labels=` must give one name for each of the model's classes, in order: {preview(classes, 12)}."
            )
        return self.given or classes

    def matched(self, classes: list[str]) -> list[str]:
        """Return the data's name for each class: the same, a clear short form (neg for NEGATIVE), or its number."""
        if self.given:
            return self.renamed(classes)
        names = list(classes)
        folded = list(map(str.casefold, classes))
        numbers = self._numbers(classes)
        for label in sorted(self.in_data):
            same = [index for index, name in enumerate(folded) if name == label.casefold()]
            short = [index for index, name in enumerate(folded) if name.startswith(label.casefold()) and len(label) > 2]
            numbered = [index for index, number in enumerate(numbers) if number == label]
            matches = same or short or numbered
            if len(matches) != 1 or names[matches[0]] != classes[matches[0]]:
                raise RobustembError(
                    f"Cannot tell which of the model's classes the label {preview([label])} is. Give the data's name "
                    f"for each of {preview(classes, 12)}, in that order, with `labels=`."
                )
            names[matches[0]] = label
        return names

    def binary_head(self, classes: list[str]) -> tuple[int, list[str]]:
        """Return the index of the multi-label logit that is meant, and the names for its no and its yes."""
        meant = {name.casefold() for name in self.given or self.in_data}
        if self.target_class:
            meant = {self.target_class.casefold()}
        heads = [name for name in classes if len(classes) == 1 or name.casefold() in meant]
        if len(heads) != 1:
            raise RobustembError(
                f"This model gives a text any number of the labels {preview(classes, 12)}, so one is measured at a "
                "time. Give data or `labels=` with two labels, of which one is among those."
            )
        head = heads[0]
        labels = self.given or sorted(self.in_order(), key=lambda label: label.casefold() == head.casefold())
        if labels and len(set(labels)) != 2:
            raise RobustembError(
                f"The model says yes or no to {head!r}, but there are the labels {preview(labels)}. "
                "Give the data's names for no and for yes, in that order, with `labels=`."
            )
        return classes.index(head), labels or [f"not {head}", head]

    def _numbers(self, classes: list[str]) -> list[str]:
        """Return the numbers in the names (1 star), or else the classes' indices if the data shows where they start."""
        named = [match[0] for name in classes if (match := re.match(r"\d+", name))]
        from_zero = list(map(str, range(len(classes))))
        from_one = [*from_zero[1:], str(len(classes))]
        if len(named) == len(classes) and ("0" in named or "0" not in self.in_data):
            return named if self.in_data <= set(named) else []
        if self.in_data <= set(from_zero) and ("0" in self.in_data or len(classes) == 2):
            return from_zero
        return from_one if len(classes) > 2 and self.in_data == set(from_one) else []
