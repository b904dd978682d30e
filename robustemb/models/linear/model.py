"""The additive model: each word has a weight for each class, and a read-out makes logits of them."""

import json
from collections.abc import Hashable, Sequence

import numpy as np

from robustemb.embeddings import Ints
from robustemb.models import ragged
from robustemb.models.base import EMBEDDING, ROUNDING, Bound, Logits, ModelState, WordScorer
from robustemb.models.linear.lattice import Lattice
from robustemb.models.linear.readouts import READOUTS, BestSpan, DistinctWords, Mean
from robustemb.models.linear.table import WeightTable, previous
from robustemb.models.ragged import Array
from robustemb.models.word_level import WordLevelModel
from robustemb.text import Preprocessor
from robustemb.threats import Threat
from robustemb.threats.perturbations import EditBudget, PerturbationSet

NGRAMS_FILE = "ngrams.json"

_READOUT_OF_VERSION_2 = {"bigrams": 0, "votes": 1, "evidence": 3}  # Such a folder has only the model's name.


class AdditiveModel(WordLevelModel):
    """A linear model on words and pairs of neighbors, which predicts and certifies with numpy alone.

    Args:
        name: The model's name in its folder.
        state: What `state()` returned, or the contents of a folder.
        preprocessor: How the model cuts a text into words.

    Raises:
        ValueError, LookupError: The weights are not those of an additive model.
    """

    def __init__(self, name: str, state: ModelState, preprocessor: Preprocessor) -> None:
        super().__init__(state, preprocessor)
        stored = self.weights
        weights = stored[EMBEDDING]
        bias = stored["output.bias"].astype(np.float64)
        kind = list(READOUTS.values())[stored["readout"].item() if "readout" in stored else _READOUT_OF_VERSION_2[name]]
        pairs = stored["pairs"] if kind is Mean else np.zeros(0, np.int64)
        target = int(stored["target"].argmax()) if kind.bounds_added_text else 0
        if weights.shape[1:] != bias.shape or max(state.vocabulary.values(), default=0) >= len(weights) - len(pairs):
            raise ValueError(f"its weights are not those of {name}")
        if kind.bounds_free_edits and np.abs(weights).max() > 1:
            raise ValueError(f"its weights are outside the limits of {name}")
        ngrams = json.loads(state.files.get(NGRAMS_FILE, "[]"))
        ngram_weights = stored.get("ngrams.weight", weights[:0])
        self.table = WeightTable(self.vocabulary, weights, pairs, ngrams, ngram_weights)
        self.readout = kind(float(stored["output.weight"].flat[0]), bias, target)

    def word_key(self, word: str) -> Hashable:
        return self.table.key(word)

    def forward(self, token_ids: Ints, lengths: Ints, unknown: dict[int, str]) -> Logits:
        weights = self.table.words.take(token_ids, axis=0)
        if self.table.ngrams and unknown:
            weights[list(unknown)] = self.table.spell(map(self.preprocessor.word, unknown.values()))
        return self.readout.logits(self.sums(token_ids, weights, lengths), lengths)

    def sums(self, ids: Ints, weights: Array, lengths: Ints) -> Array:
        """Return what the words and pairs of each text amount to, for the read-out to make logits of."""
        sums = self.readout.sums(ids, weights, lengths)
        if len(self.table.pairs):
            sums += ragged.reduce(np.add, self.table.of_pairs(previous(ids, lengths), ids), lengths)
        return sums

    def contributions(self, words: Sequence[str]) -> Array:
        """Return what each word adds to each logit. The two words of a pair get half of its weight each."""
        ids, weights = self.table.look_up(map(self.table.key, words))
        halves = np.pad(self.table.of_pairs(ids[:-1], ids[1:]).astype(np.float64) / 2, [(1, 1), (0, 0)])
        return self.readout.contributions(ids, weights + halves[:-1] + halves[1:])

    def scorer(self, words: Sequence[str], premise: int) -> WordScorer:
        return _Scorer(self, words)

    def bounds(self, threat: Threat) -> bool:
        return threat.provable and self._allows(EditBudget(threat.free_edits, adds_text=threat.adds_text))

    def certify(self, texts: Sequence[PerturbationSet], labels: Sequence[int], budget: EditBudget) -> list[Bound]:
        if not self._allows(budget):
            return [Bound(certified=False)] * len(texts)
        if budget.adds_text and type(self.readout) is BestSpan:  # Added text would separate a premise from the rest.
            texts = [text._replace(premise=[]) for text in texts]
        parts = self.batches([len(text.positions) for text in texts])
        lattices = (Lattice(self.table, texts[part], np.array(labels[part])) for part in parts)
        return [bound for lattice in lattices for bound in self._certify(lattice, budget)]

    def _allows(self, budget: EditBudget) -> bool:
        readout = self.readout
        return (readout.bounds_added_text or not budget.adds_text) and (readout.bounds_free_edits or not budget.edits)

    def _certify(self, lattice: Lattice, budget: EditBudget) -> list[Bound]:
        worst_case = self.readout.worst_case(lattice)
        texts = np.arange(len(lattice.labels))
        exposed = budget.adds_text & (lattice.labels != self.readout.target)
        # Where lone letters are joined, an edit can complete a second word, but it takes away only its own.
        removals = 1 if self.preprocessor.joins_letters else budget.words_per_edit

        def worst_logits(edits: Ints) -> Array:
            """Return by how much each other class could beat the label, after so many edits of each text."""
            logits = worst_case(removals * edits, budget.words_per_edit * edits)
            logits[exposed, self.readout.target] = np.inf
            logits[texts, lattice.labels] = -np.inf
            return logits

        worst = worst_logits(np.full(len(texts), budget.edits))
        radii = [None] * len(texts)
        if budget.edits:  # The radius is found bit by bit, since more edits never help the label.
            limits = lattice.lengths + int(2 * np.abs(self.readout.bias).max() / self.readout.scale) + 1
            radius = np.full(len(texts), -1)
            for step in 2 ** np.arange(int(limits.max()).bit_length())[::-1]:
                radius += step * (worst_logits(radius + step).max(axis=1) < -ROUNDING)
            radii = radius.tolist()
        bounds = [Bound(True, radius) for radius in radii]
        if failed := (worst.max(axis=1) >= -ROUNDING).nonzero()[0].tolist():
            harms = np.split(lattice.harms(worst.argmax(axis=1), removable=budget.edits > 0), lattice.lengths.cumsum())
            for text in failed:
                text_harms = harms[text][lattice.premises[text] :]
                order = (-text_harms).argsort(kind="stable")
                bounds[text] = Bound(False, radii[text], order[(text_harms[order] > 0) | (budget.edits > 0)].tolist())
        return bounds


class _Scorer(WordScorer):
    """Scores a swap from its two neighbors, without reading the text again."""

    def __init__(self, model: AdditiveModel, words: Sequence[str]) -> None:
        self.model, self.readout = model, model.readout
        self.ids, self.weights = model.table.look_up(map(model.word_key, [*words, ""]))  # Word -1 is the blank.

    def texts(self, texts: Ints) -> Logits:
        return self.readout.logits(self._sums(texts), np.full(len(texts), texts.shape[1]))

    def swaps(self, texts: Ints, owners: Ints, positions: Ints, replacements: Ints) -> Logits:
        if isinstance(self.readout, DistinctWords):
            return super().swaps(texts, owners, positions, replacements)
        padded = np.full((len(texts), texts.shape[1] + 2), -1)
        padded[:, 1:-1] = texts
        left, old, right = (padded[owners, positions + step] for step in range(3))
        sums = self._sums(texts)[owners] + self._between(left, replacements, right) - self._between(left, old, right)
        if isinstance(self.readout, BestSpan):
            evidence = self.weights[:, self.readout.target]
            sums[:, self.readout.target] = _best_spans(evidence[padded], owners, positions, evidence[replacements])
        return self.readout.logits(sums, np.full(len(owners), texts.shape[1]))

    def _sums(self, texts: Ints) -> Array:
        words = texts.ravel()
        return self.model.sums(self.ids[words], self.weights.take(words, axis=0), np.full(len(texts), texts.shape[1]))

    def _between(self, left: Ints, words: Ints, right: Ints) -> Array:
        return self.weights[words] + self.model.table.between(self.ids[left], self.ids[words], self.ids[right])


def _best_spans(weights: Array, owners: Ints, positions: Ints, new: Array) -> Array:
    """Return the best span's score after each swap in texts of these weights, which have a 0 at each end."""
    sums = weights.cumsum(axis=1, dtype=np.float64)
    # `ending` is the best span that ends at each position, and `starting` the best that starts just after it.
    ending = sums - np.minimum.accumulate(sums, axis=1)
    starting = (np.maximum.accumulate(sums[:, ::-1], axis=1) - sums[:, ::-1])[:, ::-1]
    before = np.maximum.accumulate(ending, axis=1)[owners, positions]
    after = np.maximum.accumulate(starting[:, ::-1], axis=1)[:, ::-1][owners, positions + 1]
    return np.max([before, after, ending[owners, positions] + new + starting[owners, positions + 1]], axis=0)
