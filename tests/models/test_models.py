import itertools

import numpy as np
import pytest
import torch

from helpers import batcher_of, random_vectors
from robustemb import Embeddings
from robustemb.models import MODELS
from robustemb.models.neural.batch import Spans
from robustemb.models.neural.cnn import Cnn, PlainCnn
from robustemb.models.neural.intervals import Interval, worst_logits
from robustemb.models.neural.numpy_model import NUMPY_MODELS
from robustemb.models.neural.pairs import Bow, DecomAtt
from robustemb.models.neural.pooled import Pooled, PoolingModel
from robustemb.models.neural.torch_model import TorchModel
from robustemb.models.word_level import PAD_ID, Vocabulary
from robustemb.text import Preprocessor

SYNONYMS = {"w0": ["w1", "w2", "nowhere"], "w3": ["w4"], "w5": ["w0", "two words"], "lost": ["w6"]}
TEXTS = ["w0 w3 w7 w5 lost w8 w0 w9 w10", "", "w3", "unknown w5 w11", ("w0 w3", "w0 w12"), ("w7", "w5 w3 w0")]
ON_VECTORS = "cnn", "bilstm", "pooled", "bow", "decomatt"


def build(kind, seed=0, device="cpu"):
    vocabulary, matrix = Vocabulary.select(random_vectors(20, dim=6, seed=seed), set(), 20)
    torch.manual_seed(seed)
    model = kind(matrix, 5, 3, 0.0).to(device)
    model.fine_tune = True
    model.embedding.requires_grad_()
    batcher = batcher_of(TEXTS, vocabulary, SYNONYMS, [0, 1, 2, 0, 1, 2])
    return model, batcher.batch(np.arange(len(TEXTS))).to(device), batcher


def mixture(batch):
    torch.manual_seed(0)
    scores = torch.randn(batch.candidates[batch.words].shape).to(batch.words.device)
    return scores.masked_fill(~batch.candidate_mask[batch.words], -torch.inf).softmax(dim=2)


def spans(lengths, premises):
    return Spans(torch.as_tensor(lengths), torch.as_tensor(premises))


OUTPUTS = {
    "features": lambda model, batch: model.features(batch.token_ids, batch.spans),
    "encode": lambda model, batch: model.encode(model.embed(batch.token_ids), batch.spans),
    "clean hull": lambda model, batch: model.hull(batch)(None),
    "mixed hull": lambda model, batch: model.hull(batch)(mixture(batch)),
    "bounds": lambda model, batch: torch.cat([(found := model.bounds(batch, 0.7))[0], *found[1]]),
}


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("seed", range(3))
def test_the_shortcuts_give_the_values_and_gradients_of_plain_pytorch(output, seed, device):
    results = []
    for kind, where in (Cnn, "cpu"), (PlainCnn, device):
        model, batch, _ = build(kind, seed, where)
        model.bias.data += 0.1
        values = OUTPUTS[output](model, batch)
        (values * torch.linspace(-1, 2, values.numel(), device=where).view_as(values)).sum().backward()
        results.append([values, model.taps.grad, model.bias.grad, model.embedding.weight.grad.to_dense()])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3, check_device=False)


def test_the_shared_layers_give_what_a_convolution_gives():
    model, batch, _ = build(PlainCnn)
    vectors = model.embed(batch.token_ids)
    torch.testing.assert_close(PoolingModel.encode(model, vectors, batch.spans), model.encode(vectors, batch.spans))


def test_the_shortcut_gives_the_mixtures_gradient():
    gradients = []
    for kind in (Cnn, PlainCnn):
        model, batch, _ = build(kind)
        scores = mixture(batch).log().requires_grad_()
        gradients.append(torch.autograd.grad(model.hull(batch)(scores.softmax(dim=2)).square().sum(), scores)[0])
    assert gradients[0].abs().max() > 0.01
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_the_cnn_by_hand():
    model = Cnn(np.array([[0], [1], [2]], "f"), 1, 2, 0.0)
    model.taps.data = torch.tensor([1.0, 10, 100, -1, -1, -1, -1, 5, 0, 0, 0, 1]).view(12, 1, 1)
    model.bias.data = torch.tensor([[0.0], [0.5], [1]])
    # Width 3 peaks on (blank, 1, 2), width 4 on the word 1 alone, which ReLU cuts off, and width 5 with 2 in front.
    assert model.features(torch.tensor([[1, 2]]), spans([2], [0])).tolist() == [[210, 0, 11]]


def test_pooled_by_hand():
    model = Pooled(np.array([[0], [1], [2], [4]], "f"), 2, 2, 0.0)
    model.word.weight.data, model.word.bias.data = torch.tensor([[1.0], [-1]]), torch.tensor([0.0, 3])
    # The words give (1, 2), (2, 1), (4, 0) and (1, 2), which sum to (8, 5); the root of the length is 2.
    assert model.features(torch.tensor([[1, 2, 3, 1, 0]]), spans([4], [0])).tolist() == [[4, 2, 4, 2.5]]


@pytest.mark.parametrize("soft", [False, True])
def test_with_many_classes_training_bounds_the_rivals_tightly_and_the_rest_soundly(soft):
    torch.manual_seed(0)
    model, low, labels = Pooled(np.zeros((1, 1), "f"), 2, 20, 0.0), torch.randn(5, 4), torch.arange(5)
    features = Interval(low, low + torch.rand(5, 4))
    shares = torch.eye(20)[labels].lerp(torch.tensor(1 / 20), 0.3 * soft)
    corners = torch.stack(
        [features.low.where(torch.tensor(c), features.high) for c in itertools.product([False, True], repeat=4)]
    )
    logits = model.output(corners)
    truth, targets = (logits - (logits * shares).sum(dim=2, keepdim=True)).amax(dim=0), shares if soft else labels
    torch.testing.assert_close(worst_logits(model.output.eval(), features, targets), truth)
    slack = worst_logits(model.output.train(), features, targets) - truth
    assert slack.min() > -1e-5 and slack[labels, labels].abs().max() < 1e-5
    assert ((slack < 1e-5).sum(dim=1) >= 8).all()


def test_bow_by_hand():
    model = Bow(np.array([[0], [1], [2], [4]], "f"), 1, 2, 0.0)
    model.sentence.weight.data, model.sentence.bias.data = torch.tensor([[1.0], [-1]]), torch.tensor([0.0, 4])
    model.pair.weight.data, model.pair.bias.data = torch.tensor([[1, 10, 100, 1e3, 1e4, 1e5], [-1] * 6]), torch.zeros(2)
    # The premise sums to 3 and gives (3, 1); the hypothesis sums to 4 and gives (4, 0); their product is (12, 0).
    assert model.features(torch.tensor([[1, 2, 3, 0]]), spans([3], [2])).tolist() == [[120_413, 0]]


def test_decomatt_sentence_by_sentence():
    model, batch, _ = build(DecomAtt)
    a, b = model.project(model.embed(batch.token_ids[4, :4])).split(2)
    scores = model.attend(a) @ model.attend(b).T
    aligned = (a, scores.softmax(dim=1) @ b), (b, scores.softmax(dim=0).T @ a)
    expected = model.aggregate(torch.cat([model.compare(torch.cat(each, dim=1)).sum(dim=0) for each in aligned]))
    assert expected.max() > 0
    torch.testing.assert_close(model.features(batch.token_ids, batch.spans)[4], expected)


def test_interval_arithmetic_by_hand():
    values = Interval(torch.tensor([[-2.0, 1]]), torch.tensor([[3.0, 2]]))
    gate = Interval(torch.tensor([[0.5, 0.5]]), torch.tensor([[1.0, 2]]))
    assert torch.cat(values.times(gate)).tolist() == [[-2, 0.5], [3, 4]]
    assert torch.cat(values.matmul(torch.tensor([[1.0], [-2]]))).tolist() == [[-6], [1]]


@pytest.mark.parametrize("name", ON_VECTORS)
def test_padding_changes_nothing(name):
    model, batch, batcher = build(MODELS[name])
    alone = torch.cat([model(batcher.batch(np.array([n]))) for n in range(len(TEXTS))])
    torch.testing.assert_close(model(batch), alone, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("length", [1, 2, 5, 17])
@pytest.mark.parametrize("kind", [Cnn, Pooled])
@torch.no_grad()
def test_one_swap_is_rescored_as_if_the_text_were_read_again(kind, length):
    random = np.random.default_rng(length)
    rows, texts = np.arange(21)[::-1].copy(), random.integers(21, size=(4, length))
    swaps = random.integers([[3], [length], [21]], size=(3, 8 * length))
    owners, positions, replacements = swaps
    edited = texts[owners]
    edited[np.arange(len(edited)), positions] = replacements
    model, plain = build(kind)[0], build(PlainCnn if kind is Cnn else kind)[0]
    model.positions, model.vocabulary = 20, Vocabulary({str(row): row for row in range(21)})  # several passes
    expected = plain.logits(
        plain.features(torch.from_numpy(rows[edited]), spans([length] * len(edited), [0] * len(edited)))
    )
    in_torch = TorchModel(model, Preprocessor(99))
    for each in in_torch, NUMPY_MODELS[kind.__name__.lower()](in_torch.state(), in_torch.preprocessor):
        scorer = each.scorer(list(map(str, rows)), 0)
        np.testing.assert_allclose(scorer.swaps(texts, *swaps), expected, atol=1e-5, rtol=1e-4)
        np.testing.assert_allclose(scorer.texts(edited), expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("name", [name for name in ON_VECTORS if MODELS[name].has_bounds()])
@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_bounds_hold_every_combination_of_swaps(name, seed):
    model, batch, _ = build(MODELS[name], seed)
    clean, (low, high) = model.bounds(batch)
    for n, (length, premise) in enumerate(zip(*batch.spans, strict=True)):
        choices = [set(rows.tolist()) for rows in batch.candidates[batch.words[n]]]
        rows = torch.tensor(list(itertools.product(*choices)))
        features = model.features(rows, spans(length.expand(len(rows)), premise.expand(len(rows))))
        assert ((features >= low[n] - 1e-5) & (features <= high[n] + 1e-5)).all()
        if name in ("cnn", "pooled"):
            torch.testing.assert_close(features.amax(dim=0), high[n], atol=1e-5, rtol=1e-4)
    for each in (clean, *model.bounds(batch, width=0)[1]):
        torch.testing.assert_close(each, model.features(batch.token_ids, batch.spans), atol=1e-5, rtol=1e-4)


def test_candidates():
    _, batch, _ = build(Cnn)
    candidates = [[list(dict.fromkeys(rows)) for rows in text] for text in batch.candidates[batch.words].tolist()]
    assert candidates[0][:5] == [[1, 2, 3, PAD_ID], [4, 5], [8], [6, 1], [PAD_ID, 7]]
    assert candidates[4][:4] == [[1], [4], [1, 2, 3, PAD_ID], [13]], "a premise is never attacked"
    narrow = batch.sample_candidates(1)
    assert narrow.candidates[:, 0].equal(batch.candidates[:, 0])
    assert narrow.candidate_mask.sum(dim=1).equal(batch.candidate_mask.sum(dim=1).clamp(max=2))


def test_the_vocabulary_shares_rows_and_keeps_what_is_needed():
    vectors = Embeddings(["Good", "good", "fine", "n't", "rare", "rarer"], [[9], [1], [1], [2], [3], [4]])
    vocabulary, matrix = Vocabulary.select(vectors, {"rarer"}, commonest=3)
    assert [matrix[vocabulary.row(word)].item() for word in ("good", "isn't", "rare", "rarer")] == [1, 2, 0, 4]
    assert vocabulary.row("good") == vocabulary.row("fine")


def test_the_words_of_an_address_have_no_candidates():
    vocabulary, synonyms = Vocabulary({"w0": 1, "w1": 2}), {"w0": ["w1"]}
    batch = batcher_of(["w0 http://w0.org/w0 w0@a.de w0"], vocabulary, synonyms).batch(np.array([0]))
    assert batch.candidate_mask[batch.words[batch.token_ids == 1]].sum(dim=1).tolist() == [2, 1, 1, 1, 2]


def test_an_epoch_holds_every_text_once():
    batcher = batcher_of(["w0 " * (n % 7) for n in range(100)], Vocabulary({}), labels=range(100))
    batches = map(batcher.batch, batcher.shuffled(4, np.arange(3, 100), np.random.default_rng(0)))
    assert sorted(torch.cat([batch.labels for batch in batches]).tolist()) == list(range(3, 100))


def test_word_dropout_blanks_its_share_in_runs_and_keeps_the_length():
    batch = batcher_of(["w0 " * 4000], Vocabulary({"w0": 1})).batch(np.array([0]), seed=1, dropout=0.3)
    assert set(batch.token_ids[0, :-1].diff().nonzero()[:, 0].diff().remainder(4).tolist()) == {0}
    assert (batch.lengths.item(), batch.token_ids.sum().item()) == (4000, pytest.approx(2800, abs=180))
