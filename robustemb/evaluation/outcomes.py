"""One attack on one text, with one threat or with several in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from robustemb.attacks.goal_function import Attack, GoalFunction
from robustemb.attacks.model_wrappers import ModelWrapper
from robustemb.attacks.space import EditSpace
from robustemb.text import Edit, Text, body_of, differences
from robustemb.threats import Threats, TriggerWords


@dataclass(frozen=True)
class Outcome:
    queries: int = 0
    out_of_queries: bool = False
    prediction: int | None = None  # the wrong label, if the attack won
    count: int = 0  # of its edits
    edits: Sequence[Edit] = ()  # which turn the original into its text

    @property
    def won(self) -> bool:
        return self.prediction is not None


@dataclass(frozen=True)
class Match:
    """A correctly classified text, and the rules for attacking it."""

    wrapper: ModelWrapper
    text: Text
    label: int
    trigger_words: TriggerWords
    max_queries: int | None
    seed: Sequence[int]

    def play(self, attack: Attack, threats: Threats) -> Outcome:
        """Each threat goes on from the most harmful text that the attack found with the one before."""
        text, queries, count = self.text, 0, 0
        for threat in threats:
            space = EditSpace.of(self.wrapper.attacked_text(text, self.trigger_words), threat)
            left = None if self.max_queries is None else self.max_queries - queries
            verdict = GoalFunction(self.wrapper, space, self.label, left, self.seed).judge(attack)
            edits, text = space.edits(verdict.choice), space.render(verdict.choice)
            queries, count = queries + verdict.queries, count + len(edits)
            if verdict.out_of_queries:
                return Outcome(queries, out_of_queries=True)
            if verdict.flipped_to is not None:
                if space.attacked_text.text != self.text:
                    edits = differences(body_of(self.text), body_of(text))
                return Outcome(queries, False, verdict.flipped_to, count, edits)
        return Outcome(queries)


def worst(outcomes: Sequence[Outcome]) -> Outcome:
    """Of several attacks on one text: the success with the fewest edits, at the cost of them all."""
    ran_out = Outcome(out_of_queries=any(each.out_of_queries for each in outcomes))
    best = min((each for each in outcomes if each.won), key=lambda each: each.count, default=ran_out)
    return replace(best, queries=sum(each.queries for each in outcomes))
