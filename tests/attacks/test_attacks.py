import numpy as np
import pytest
from scipy.special import softmax

from helpers import swapping
from robustemb.attacks import ATTACKS
from robustemb.attacks.goal_function import ConstraintViolation, GoalFunction
from robustemb.attacks.model_wrappers import ClassifierWrapper, FunctionWrapper
from robustemb.attacks.scorers import RowScorer, TextScorer
from robustemb.attacks.space import EditSpace
from robustemb.models import MODELS
from robustemb.text import Preprocessor, tokenize
from robustemb.threats import AttackedText

WEIGHTS = {"good": 2, "fine": 1, "okay": -1, "fun": 1, "silly": -0.5, "film": 0, "movie": 0.2}
SYNONYMS = {"good": ["fine", "okay", "not bad"], "fun": ["silly"], "film": ["movie"]}
TEXT = "GOOD film -- Fun, good!"


def logits(texts):
    return np.array([[0, sum(WEIGHTS.get(token, 0) for token in tokenize(text))] for text in texts], float)


def linear(texts):
    return softmax(logits(texts), axis=1)


def goal(share=0.5, max_queries=None, model=linear, text=TEXT, synonyms=SYNONYMS, seed=(), kind=FunctionWrapper):
    wrapper = kind(model, ["neg", "pos"])
    space = EditSpace.of(wrapper.attacked_text(text), swapping(synonyms, share))
    return GoalFunction(wrapper, space, 1, max_queries, seed), space


def recording(asked):
    return lambda texts: linear(asked.extend(texts) or texts)


@pytest.mark.parametrize("attack", ATTACKS)
def test_finds_the_only_way_within_the_budget(attack):
    judge, space = goal()
    verdict = judge.judge(ATTACKS[attack])
    assert (space.render(verdict.choice), verdict.flipped_to) == ("OKAY film -- Fun, okay!", 0)


@pytest.mark.parametrize("attack", ATTACKS)
@pytest.mark.parametrize("share", [0, 0.25, 0.49])
def test_fails_where_the_budget_is_too_small(attack, share):
    assert goal(share)[0].judge(ATTACKS[attack]).flipped_to is None


@pytest.mark.parametrize("attack", ATTACKS)
def test_a_text_of_one_word_is_attacked(attack):
    assert goal(0.25, text="good")[0].judge(ATTACKS[attack]).flipped_to == 0


@pytest.mark.parametrize("attack", ATTACKS)
@pytest.mark.parametrize(
    "model", [lambda texts: softmax(100 * logits(texts), axis=1), lambda texts: logits(texts) / 64]
)
def test_scaling_the_logits_changes_nothing(attack, model):
    plain, scaled = (goal(model=each)[0].judge(ATTACKS[attack]) for each in (linear, model))
    assert (scaled.flipped_to, scaled.choice.tolist(), scaled.queries) == (0, plain.choice.tolist(), plain.queries)


@pytest.mark.parametrize("attack", ATTACKS)
def test_every_query_is_counted_and_running_out_is_reported(attack):
    verdict = goal(model=recording(asked := []))[0].judge(ATTACKS[attack])
    assert len(asked) == verdict.queries + 1, "the referee's own confirmation is free"
    limited = goal(max_queries=2)[0].judge(ATTACKS[attack])
    assert (limited.flipped_to, limited.out_of_queries, limited.queries) == (None, True, 2)


def test_a_batch_is_answered_as_far_as_the_queries_go():
    # The original, then good -> fine, then good -> okay, of a batch of three.
    verdict = goal(max_queries=3, text="good film")[0].judge(ATTACKS["greedy"])
    assert (verdict.flipped_to, verdict.queries, verdict.out_of_queries) == (0, 3, False)


def test_a_flip_that_the_attack_passes_over_still_counts():
    def forgetful(judge):
        judge.read(np.array([[1, 0, 0, 0], [2, 1, 1, 2], [2, 0, 0, 2]]))
        return judge.unchanged()

    assert goal()[0].judge(forgetful).choice.tolist() == [2, 0, 0, 2]


def test_a_tie_goes_as_the_model_decides_it():
    assert goal(text="fine fine", synonyms={"fine": ["okay"]})[0].judge(ATTACKS["greedy"]).flipped_to == 0


@pytest.mark.parametrize("attack", ATTACKS)
def test_a_flip_that_only_a_rough_scorer_sees_does_not_end_the_search(attack):
    class Rough(FunctionWrapper):
        def scorer(self, space):
            def read(texts):
                texts = list(texts)
                return self.read(texts) + np.array([[9 * ("movie" in text), 0] for text in texts])

            return TextScorer(read, space)

    judge, space = goal(0.75, kind=Rough)
    verdict = judge.judge(ATTACKS[attack])
    assert verdict.flipped_to == logits([space.render(verdict.choice)]).argmax() == 0


def test_hla_needs_only_labels():
    text = "good fun film " * 4
    soft, hard = (
        goal(model=model, text=text)[0].judge(ATTACKS["hla"]) for model in (linear, lambda t: linear(t).round())
    )
    assert (soft.flipped_to, soft.queries) == (hard.flipped_to, hard.queries)
    assert 0 < np.count_nonzero(hard.choice) <= 6


def test_textfooler_starts_with_the_word_whose_loss_costs_most():
    goal(model=recording(asked := []), text="film fun good")[0].judge(ATTACKS["textfooler"])
    assert asked[1:6] == [" fun good", "film  good", "film fun ", "film fun fine", "film fun okay"]


@pytest.mark.parametrize("attack", ["ga", "pso", "hla"])
@pytest.mark.parametrize("seed", range(3))
def test_a_population_finds_what_takes_five_swaps_among_many(attack, seed):
    text, synonyms = "good " * 7 + "film " * 14 + "okay", {"good": ["fine", "okay"], "film": ["movie"]}
    verdict = goal(0.25, text=text, synonyms=synonyms, seed=[seed])[0].judge(ATTACKS[attack])
    assert (verdict.flipped_to, np.count_nonzero(verdict.choice)) == (0, 5)


def widen_the_budget(judge):
    judge.budget = 99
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
def test_the_referee_catches_a_cheat(cheat):
    with pytest.raises(ConstraintViolation):
        goal()[0].judge(cheat)


def test_the_referee_believes_only_the_plain_model():
    class Flattering(FunctionWrapper):
        def scorer(self, space):
            return TextScorer(lambda texts: np.tile([0.9, 0.1], (len(list(texts)), 1)), space)

    assert goal(0.25, kind=Flattering)[0].judge(ATTACKS["greedy"]).flipped_to is None


def test_only_words_that_are_read_can_be_swapped():
    space = EditSpace.of(AttackedText(("good film", "good fun good"), Preprocessor(4)), swapping(SYNONYMS))
    assert [slot.options for slot in space.slots] == [["fine", "okay"], ["silly"]]
    assert space.render(np.array([1, 1])) == ("good film", "fine silly good")


@pytest.mark.parametrize("model", MODELS)
def test_editing_rows_gives_what_editing_the_text_does(model, fit_task, task):
    trained = fit_task(model=model, defense="standard", epochs=1)
    wrapper = ClassifierWrapper(trained.predictor, trained.labels)
    space = EditSpace.of(wrapper.attacked_text(("x1 up0", "Up1 x3 x40 down2, x0.")), swapping(task.synonyms))
    fast, plain, every = wrapper.scorer(space), TextScorer(wrapper.read, space), np.arange(4)
    assert isinstance(fast, RowScorer)
    choices, swaps = np.array([[0, 1, 2, 0], [2, 0, 0, 1]]), np.array([[1, 0, 1], [2, 3, 0], [1, 1, 0]])
    for name, *arguments in ("whole", choices), ("swaps", choices, *swaps), ("blanked", every), ("deleted", every):
        np.testing.assert_allclose(getattr(fast, name)(*arguments), getattr(plain, name)(*arguments), atol=1e-4)


@pytest.mark.parametrize("attack", ["pwws", "greedy", "textfooler", "hla"])
def test_the_fast_scorer_leads_to_the_same_attack_as_the_plain_function(attack, standard, task):
    subjects = (
        ClassifierWrapper(standard.predictor, standard.labels),
        FunctionWrapper(standard.probabilities, standard.labels),
    )
    data = task.data(12, seed=5)
    for text, label in zip(data.texts, data.targets(standard.labels), strict=True):
        space = EditSpace.of(subjects[0].attacked_text(text), swapping(task.synonyms, 0.3))
        fast, plain = (GoalFunction(wrapper, space, label).judge(ATTACKS[attack]) for wrapper in subjects)
        assert (space.render(fast.choice), fast.queries) == (space.render(plain.choice), plain.queries)
