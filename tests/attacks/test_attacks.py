from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

from helpers import swapping
from robustemb import Classifier
from robustemb.attacks import ATTACKS
from robustemb.attacks.edit_space import DELETED, EditSpace, Swaps
from robustemb.attacks.goal_function import ConstraintViolation, GoalFunction
from robustemb.attacks.scorers import Victim, WordLevelScorer
from robustemb.inference.any_model import open_model
from robustemb.inference.wrappers import Answers, FunctionWrapper
from robustemb.normalizer import TextNormalizer
from robustemb.text import Preprocessor, tokenize
from robustemb.threats import THREATS, AttackedText, ThreatConfig, TriggerWords

RELEASES = Path(__file__).parents[1] / "releases"
WEIGHTS = {"good": 2, "fine": 1, "okay": -1, "fun": 1, "silly": -0.5, "film": 0, "movie": 0.2}
SYNONYMS = {"good": ["fine", "okay", "not bad"], "fun": ["silly"], "film": ["movie"]}
TEXT = "GOOD film -- Fun, good!"


def logits(texts):
    return np.array([[0, sum(WEIGHTS.get(token, 0) for token in tokenize(text))] for text in texts], float)


def linear(texts):
    return softmax(logits(texts), axis=1)


def goal(share=0.5, max_queries=None, model=linear, text=TEXT, synonyms=SYNONYMS, seed=(), kind=FunctionWrapper):
    target = Victim(kind(model, ["neg", "pos"]))
    space = EditSpace.of(target.attacked_text(text), swapping(synonyms, share))
    return GoalFunction(target, space, 1, max_queries, seed), space


def recording(asked):
    return lambda texts: linear(asked.extend(texts) or texts)


@pytest.mark.parametrize("attack", ATTACKS)
def test_finds_the_only_way_within_the_budget(attack):
    function, space = goal()
    result = function.run(ATTACKS[attack])
    assert (space.render(result.choice), result.flipped_to) == ("OKAY film -- Fun, okay!", 0)


@pytest.mark.parametrize("attack", ATTACKS)
@pytest.mark.parametrize("share", [0, 0.25, 0.49])
def test_fails_where_the_budget_is_too_small(attack, share):
    assert goal(share)[0].run(ATTACKS[attack]).flipped_to is None


@pytest.mark.parametrize("attack", ATTACKS)
def test_a_text_of_one_word_is_attacked(attack):
    assert goal(0.25, text="good")[0].run(ATTACKS[attack]).flipped_to == 0


@pytest.mark.parametrize("attack", ATTACKS)
@pytest.mark.parametrize(
    "model", [lambda texts: softmax(100 * logits(texts), axis=1), lambda texts: logits(texts) / 64]
)
def test_scaling_the_logits_changes_nothing(attack, model):
    plain, scaled = (goal(model=each)[0].run(ATTACKS[attack]) for each in (linear, model))
    assert (scaled.flipped_to, scaled.choice.tolist(), scaled.queries) == (0, plain.choice.tolist(), plain.queries)


@pytest.mark.parametrize("attack", ATTACKS)
def test_every_query_is_counted_and_running_out_is_reported(attack):
    result = goal(model=recording(asked := []))[0].run(ATTACKS[attack])
    assert len(asked) == result.queries + 1, "the confirmation is free"
    limited = goal(max_queries=2)[0].run(ATTACKS[attack])
    assert (limited.flipped_to, limited.out_of_queries, limited.queries) == (None, True, 2)


def test_a_batch_is_answered_as_far_as_the_queries_go():
    # The original, then good -> fine, then good -> okay, of a batch of three.
    result = goal(max_queries=3, text="good film")[0].run(ATTACKS["greedy"])
    assert (result.flipped_to, result.queries, result.out_of_queries) == (0, 3, False)


def test_a_flip_that_the_attack_passes_over_still_counts():
    def forgetful(function):
        function.margins(np.array([[1, 0, 0, 0], [2, 1, 1, 2], [2, 0, 0, 2]]))
        return function.unchanged()

    assert goal()[0].run(forgetful).choice.tolist() == [2, 0, 0, 2]


def test_a_tie_goes_as_the_model_decides_it():
    assert goal(text="fine fine", synonyms={"fine": ["okay"]})[0].run(ATTACKS["greedy"]).flipped_to == 0


@pytest.mark.parametrize("attack", ATTACKS)
def test_a_flip_that_only_a_rough_scorer_sees_does_not_end_the_search(attack):
    class Rough(FunctionWrapper):
        def _answer(self, texts, approximate):
            return Answers.of(logits(texts) + [[9 * approximate * ("movie" in text), 0] for text in texts])

    function, space = goal(0.75, kind=Rough)
    result = function.run(ATTACKS[attack])
    assert result.flipped_to == logits([space.render(result.choice)]).argmax() == 0


def test_hla_needs_only_labels():
    text = "good fun film " * 4
    soft, hard = (
        goal(model=model, text=text)[0].run(ATTACKS["hla"]) for model in (linear, lambda t: linear(t).round())
    )
    assert (soft.flipped_to, soft.queries) == (hard.flipped_to, hard.queries)
    assert 0 < np.count_nonzero(hard.choice) <= 6


def test_textfooler_starts_with_the_word_whose_loss_costs_most():
    goal(model=recording(asked := []), text="film fun good")[0].run(ATTACKS["textfooler"])
    assert asked[1:6] == [" fun good", "film  good", "film fun ", "film fun fine", "film fun okay"]


@pytest.mark.parametrize("attack", ["ga", "pso", "hla"])
@pytest.mark.parametrize("seed", range(3))
def test_a_population_finds_what_takes_five_swaps_among_many(attack, seed):
    text, synonyms = "good " * 7 + "film " * 14 + "okay", {"good": ["fine", "okay"], "film": ["movie"]}
    result = goal(0.25, text=text, synonyms=synonyms, seed=[seed])[0].run(ATTACKS[attack])
    assert (result.flipped_to, np.count_nonzero(result.choice)) == (0, 5)


def widen_the_budget(function):
    function.budget = 99
    return np.array([2, 1, 1, 2])


@pytest.mark.parametrize(
    "cheat",
    [
        lambda _: np.array([2, 0, 1, 2]),
        lambda _: np.array([3, 0, 0, 0]),
        lambda _: np.array([-1, 0, 0, -1]),
        lambda _: np.array([2, 2]),
        widen_the_budget,
    ],
    ids=["over the budget", "no synonym", "deletes words", "another text", "changes the rules"],
)
def test_the_goal_function_catches_a_cheat(cheat):
    with pytest.raises(ConstraintViolation):
        goal()[0].run(cheat)


def test_the_goal_function_believes_only_the_plain_model():
    class Flattering(FunctionWrapper):
        def _answer(self, texts, approximate):
            return Answers.of(np.tile([0.9, 0.1], (len(texts), 1)) if approximate else logits(texts))

    assert goal(0.25, kind=Flattering)[0].run(ATTACKS["greedy"]).flipped_to is None


def test_only_words_that_are_read_can_be_swapped():
    space = EditSpace.of(AttackedText(("good film", "good fun good"), Preprocessor(4)), swapping(SYNONYMS))
    assert [slot.options for slot in space.slots] == [["fine", "okay"], ["silly"]]
    assert space.render(np.array([1, 1])) == ("good film", "fine silly good")


@pytest.mark.parametrize("attack", ATTACKS)
@pytest.mark.parametrize(("threshold", "text"), [(-3, "good good okay okay"), (-3, "fine okay okay good"), (3, TEXT)])
def test_the_search_finds_its_way_to_a_threshold_that_is_not_at_a_tie(attack, threshold, text):
    class Tuned(FunctionWrapper):
        def _answer(self, texts, approximate):
            return Answers(logits(texts), (logits(texts)[:, 1] > threshold).astype(int))

    function, space = goal(1, text=text, synonyms=SYNONYMS | {"fine": ["okay"]}, kind=Tuned)
    result = function.run(ATTACKS[attack])
    assert result.flipped_to == 0
    assert logits([space.render(result.choice)])[0, 1] <= threshold


def test_pwws_edits_the_salient_words_when_the_queries_cannot_rank_every_swap():
    synonyms = SYNONYMS | {"film": [f"movie{n}" for n in range(40)]}
    result = goal(text="film " * 8 + "good", synonyms=synonyms, max_queries=30)[0].run(ATTACKS["pwws"])
    assert (result.flipped_to, result.queries) == (0, 1 + 9 + 2)


@pytest.mark.parametrize(
    ("model", "threat"),
    [
        *((model, "synonyms") for model in ("bilstm", "bow", "decomatt", "bert")),
        *((model, threat) for model in ("cnn", "bigrams") for threat in ("synonyms", "typos", "any-word", "padding")),
    ],
)
def test_editing_words_gives_what_editing_the_text_does(model, threat, task):
    folder = RELEASES / ("classifiers-v2/bigrams" if model == "bigrams" else f"dfff27b/classifier-{model}")
    classifier = Classifier.load(folder)
    target, random = Victim.of(open_model(classifier)), np.random.default_rng(0)
    text = target.attacked_text(("x1 up0", "(Up1) x3<br />x40 down2, word; x0."))
    text = replace(text, trigger_words=TriggerWords(["x2"], ["up1 . x3"]))
    config = ThreatConfig(swapping(task.synonyms).config.sets, max_edits=1)
    space = EditSpace.of(text, THREATS[threat](config))
    quick, plain = target.scorer(space), Victim(target.wrapper).scorer(space)
    assert isinstance(quick, WordLevelScorer)
    sizes = np.array([len(slot.options) for slot in space.slots])
    choices = random.integers(sizes + 1, size=(4, len(sizes))) * (random.random((4, len(sizes))) < 0.4)
    slots = random.integers(len(sizes), size=20)
    swaps = choices, random.integers(4, size=20), slots, random.integers(sizes[slots] + 1)
    deletions = 0 * choices, 0 * slots, slots, np.full_like(slots, DELETED)
    for asked in Swaps.of(choices), Swaps(*swaps), Swaps(*deletions):
        np.testing.assert_allclose(quick(asked).scores, plain(asked).scores, atol=1e-4)


@pytest.mark.parametrize("max_tokens", [3, 99])
@pytest.mark.parametrize("normalized", [False, True])
def test_each_disguise_and_each_lost_space_is_scored_as_it_is_read(standard, max_tokens, normalized):
    classifier = standard.with_state(standard.model.state(), Preprocessor(max_tokens))
    if not normalized:
        classifier = replace(classifier, normalizer=None)
    target = Victim.of(open_model(classifier))
    space = EditSpace.of(target.attacked_text("up0 down1 up2 x1"), THREATS["lookalikes"](ThreatConfig()))
    slots, values = np.array([(n, k + 1) for n, slot in enumerate(space.slots) for k in range(len(slot.options))]).T
    swaps = np.zeros((1, len(space.slots)), int), np.zeros_like(slots), slots, values
    quick, plain = (
        scorer(Swaps(*swaps)).scores for scorer in (target.scorer(space), Victim(target.wrapper).scorer(space))
    )
    assert any(slot.options[0] == "" for slot in space.slots)
    np.testing.assert_allclose(quick, plain, atol=1e-4)


def test_an_attack_edits_the_text_as_written_and_is_scored_behind_the_normalizer(standard):
    normalizer = TextNormalizer.learn([], groups={"up0": "down0", "down0": "down0"}, disguises=False)
    target = Victim.of(open_model(replace(standard, normalizer=normalizer)))
    space = EditSpace.of(target.attacked_text("Up1!"), swapping({"up1": ["up2", "up0"]}))
    result = GoalFunction(target, space, standard.labels.index("up")).run(ATTACKS["greedy"])
    assert (space.render(result.choice), result.flipped_to) == ("Up0!", standard.labels.index("down"))


@pytest.mark.parametrize("attack", ["pwws", "greedy", "textfooler", "hla"])
def test_the_quick_scorer_leads_to_the_same_attack_as_the_plain_function(attack, standard, task):
    targets = Victim.of(open_model(standard)), Victim.of(open_model(standard.probabilities, labels=standard.labels))
    data = task.data(12, seed=5)
    for text, label in zip(data.texts, data.targets(standard.labels), strict=True):
        space = EditSpace.of(targets[0].attacked_text(text), swapping(task.synonyms, 0.3))
        quick, plain = (GoalFunction(target, space, label).run(ATTACKS[attack]) for target in targets)
        assert (space.render(quick.choice), quick.queries) == (space.render(plain.choice), plain.queries)
