"""The additive model: each word has a weight for each class, and a read-out makes logits of them."""

import json
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, pairwise
from typing import Self

import numpy as np

from robustemb.embeddings import Ints
from robustemb.models.base import Bound, Logits, Model, ModelState, Output, WordScorer
from robustemb.models.linear import ragged
from robustemb.models.linear.lattice import Lattice
from robustemb.models.linear.ragged import Array
from robustemb.models.linear.readouts import READOUTS, BestSpan, DistinctWords, Votes
from robustemb.models.linear.table import SHIFT, WeightTable, following, previous
from robustemb.models.quantization import EMBEDDING, dequantize, quantize
from robustemb.models.vocabulary import PAD_ID, Vocabulary
from robustemb.text import SHAPES, Preprocessor, Text, tokenize
from robustemb.threats import Threat
from robustemb.threats.perturbations import EditBudget, PerturbationSet

NGRAMS_FILE = "ngrams.json"

_READOUT_OF_VERSION_2 = {"bigrams": "mean", "votes": "votes", "evidence": "distinct"}
_ROUNDING = 1e-3  # a smaller margin proves nothing, since an exported model computes in float32
_BATCH_WEIGHTS = 1 << 18  # positions times classes that are held at once
_MOST_TOKENS, _LONGEST_TOKEN = 1 << 17, 40  # that are remembered, since strangers write the texts
_UNKNOWN = -1
_END = "\x01"  # a token that stands between texts


class AdditiveModel(Model):
    """A linear model on words and pairs of neighbours, which predicts and certifies with numpy alone.

    Its sums are exact, so a text's logits are the same to the last bit in any batch. Make one with `from_state`.
    """

    has_tight_bounds = True

    def __init__(self, table: WeightTable, readout: Votes, preprocessor: Preprocessor, state: ModelState) -> None:
        self.table, self.readout, self.preprocessor, self._state = table, readout, preprocessor, state
        self._token_ids = _TokenIds(table.vocabulary, preprocessor)

    @classmethod
    def from_state(cls, name: str, state: ModelState, preprocessor: Preprocessor) -> Self:
        """Restore a model.

        Args:
            name: The model's name in its folder. It tells the read-out where the weights do not.
            state: What `state()` returned, or the contents of a folder.
            preprocessor: How the model cuts a text into words.

        Raises:
            ValueError, LookupError: The weights are not those of an additive model.
        """
        stored = dequantize(state.weights)
        weights, bias = stored[EMBEDDING], stored["output.bias"].astype(np.float64)
        if "readout" in stored:
            kind = list(READOUTS.values())[stored["readout"].item()]
        else:
            kind = READOUTS[_READOUT_OF_VERSION_2[name]]
        pairs = stored["pairs"] if kind is READOUTS["mean"] else np.zeros(0, np.int64)
        target = int(stored["target"].argmax()) if kind.bounds_added_text else 0
        if weights.shape[1:] != bias.shape or max(state.vocabulary.values(), default=0) >= len(weights) - len(pairs):
            raise ValueError(f"its weights are not those of {name}")
        if kind.bounds_free_edits and np.abs(weights).max() > 1:
            raise ValueError(f"its weights are outside the limits of {name}")
        ngrams, ngram_weights = json.loads(state.files.get(NGRAMS_FILE, "[]")), stored.get("ngrams.weight", weights[:0])
        table = WeightTable(Vocabulary(dict(state.vocabulary)), weights, pairs, ngrams, ngram_weights)
        return cls(table, kind(float(stored["output.weight"].flat[0]), bias, target), preprocessor, state)

    def state(self) -> ModelState:
        return self._state

    def pruned(self, count: int) -> ModelState:
        """Return the state with only the `count` commonest rows, rounded to bytes.

        The pairs among those rows stay, and as large a share of the n-grams.
        """
        table, rows = self.table, self.table.vocabulary.rows
        listed = self.preprocessor.lexicon.words if self.preprocessor.lexicon else []
        order = dict.fromkeys([PAD_ID, *(rows.get(word, PAD_ID) for word in [*SHAPES, "n't", *listed, *rows])])
        kept = np.sort(list(order)[:count])
        new_ids = np.full(len(table.words), _UNKNOWN)
        new_ids[kept] = range(len(kept))
        left, right = (new_ids[side] for side in divmod(table.pairs, 1 << SHIFT))
        stays = (left != _UNKNOWN) & (right != _UNKNOWN)
        ngrams = list(table.ngrams)[: len(table.ngrams) * len(kept) // len(order)]
        weights = dict(self._state.weights) | {
            EMBEDDING: np.concatenate([table.words[kept], table.pair_weights[1:][stays]]),
            "pairs": left[stays] << SHIFT | right[stays],
            "ngrams.weight": table.ngram_weights[1 : 1 + len(ngrams)].astype(np.float16),
        }
        moved = zip(rows, new_ids[list(rows.values())].tolist(), strict=True)
        vocabulary = {word: row for word, row in moved if row != _UNKNOWN}
        return ModelState(quantize(weights), vocabulary, {NGRAMS_FILE: json.dumps(ngrams).encode()})

    def word_key(self, word: str) -> Hashable:
        return self.table.key(word)

    def predict(self, texts: Sequence[Text]) -> Output:
        output = Output(np.empty((len(texts), len(self.readout.bias))), [], [])
        for part in self._batches([len(text if isinstance(text, str) else text[1]) // 4 for text in texts]):
            read, written, truncated = _tokenize_all(self.preprocessor, texts[part])
            tokens, lengths = list(chain.from_iterable(read)), np.fromiter(map(len, read), np.int64)
            ids = np.fromiter(map(self._token_ids.__getitem__, tokens), np.int64, len(tokens))
            unknown = (ids == _UNKNOWN).nonzero()[0]
            ids[unknown] = PAD_ID
            weights = self.table.words.take(ids, axis=0)
            if self.table.ngrams and len(unknown):
                weights[unknown] = self.table.spell([self.preprocessor.word(tokens[n]) for n in unknown.tolist()])
            output.logits[part] = self.readout.logits(self.sums(ids, weights, lengths), lengths)
            counts = np.diff(unknown.searchsorted(lengths.cumsum()), prepend=0)
            output.unknown.extend((counts / np.maximum(written, 1)).tolist())
            output.truncated.extend(truncated)
        return output

    def sums(self, ids: Ints, weights: Array, lengths: Ints) -> Array:
        """Return what the words and pairs of each text amount to, for the read-out to make logits of."""
        sums = self.readout.sums(ids, weights, lengths)
        if len(self.table.pairs):
            sums += ragged.reduce(np.add, self.table.of_pairs(previous(ids, lengths), ids), lengths)
        return sums

    def contributions(self, words: Sequence[str]) -> Array:
        """Return what each word adds to each logit. The two words of a pair get half of its weight each."""
        ids, weights = self.table.look_up(list(map(self.table.key, words)))
        pairs = self.table.of_pairs(ids[:-1], ids[1:]).astype(np.float64)
        shares = (np.pad(pairs, [(1, 0), (0, 0)]) + np.pad(pairs, [(0, 1), (0, 0)])) / 2
        return self.readout.contributions(ids, weights + shares)

    def scorer(self, words: Sequence[str], premise: int) -> WordScorer:
        return _Scorer(self, *self.table.look_up(list(map(self.table.key, words))))

    def bounds(self, threat: Threat) -> bool:
        return (
            threat.provable
            and self.readout.bounds_added_text >= threat.adds_text
            and self.readout.bounds_free_edits >= bool(threat.free_edits)
        )

    def certify(self, texts: Sequence[PerturbationSet], labels: Sequence[int], budget: EditBudget) -> list[Bound]:
        if self.readout.bounds_added_text < budget.adds_text or self.readout.bounds_free_edits < bool(budget.edits):
            return super().certify(texts, labels, budget)
        if budget.adds_text and type(self.readout) is BestSpan:  # added text would part a premise from the rest
            texts = [text._replace(premise=[]) for text in texts]
        targets, found = np.array(labels, np.int64), []
        for part in self._batches([len(text.positions) for text in texts]):
            found += self._certify(Lattice(self.table, texts[part], targets[part]), budget)
        return found

    def _certify(self, lattice: Lattice, budget: EditBudget) -> list[Bound]:
        worst_case, texts = self.readout.worst_case(lattice), np.arange(len(lattice.labels))
        exposed = budget.adds_text & (lattice.labels != self.readout.target)
        # Where lone letters are joined, an edit can complete a second word, but it takes away only its own.
        removals = 1 if self.preprocessor.joins_letters else budget.words_per_edit

        def leads(edits: Ints) -> Array:
            found = worst_case(removals * edits, budget.words_per_edit * edits)
            found[exposed, self.readout.target] = np.inf
            found[texts, lattice.labels] = -np.inf
            return found

        worst = leads(np.full(len(texts), budget.edits))
        radii = [None] * len(texts)
        if budget.edits:  # the radius is found bit by bit, since more edits never help the label
            most = lattice.lengths + int(2 * np.abs(self.readout.bias).max() / self.readout.scale) + 1
            radius = np.full(len(texts), -1)
            for step in 2 ** np.arange(int(most.max()).bit_length())[::-1]:
                radius += step * (leads(radius + step).max(axis=1) < -_ROUNDING)
            radii = radius.tolist()
        bounds = [Bound(True, radius) for radius in radii]
        if failed := (worst.max(axis=1) >= -_ROUNDING).nonzero()[0].tolist():
            harms = lattice.harms(worst.argmax(axis=1), removable=budget.edits > 0)
            ends = lattice.lengths.cumsum()
            starts = ends - lattice.lengths + lattice.premises
            for text in failed:
                own = harms[starts[text] : ends[text]]
                order = (-own).argsort(kind="stable")
                bounds[text] = Bound(False, radii[text], order[(own[order] > 0) | (budget.edits > 0)].tolist())
        return bounds

    def _batches(self, lengths: Sequence[int]) -> Iterator[slice]:
        """Cut texts of these lengths into batches that fit the processor's cache."""
        batches = (np.array(lengths, np.int64) + 1).cumsum() * len(self.readout.bias) // _BATCH_WEIGHTS
        starts = np.diff(batches, prepend=-1).nonzero()[0].tolist()
        return (slice(start, end) for start, end in pairwise([*starts, len(lengths)]))


def _tokenize_all(preprocessor: Preprocessor, texts: Sequence[Text]) -> tuple[list[list[str]], list[int], list[bool]]:
    """Return each text's tokens, how many of them it holds as written, and whether it was cut short.

    Short ASCII texts are tokenized as one string, which is twice as fast.
    """
    joins = preprocessor.reads_whole_text and preprocessor.form != "plain"
    plain = [
        joins and isinstance(text, str) and len(text) < 500 and text.isascii() and _END not in text for text in texts
    ]
    joined, start = tokenize(f" {_END} ".join([*compress(texts, plain), ""])), 0  # type: ignore[list-item]
    read, written, truncated = [], [], []
    for text, is_plain in zip(texts, plain, strict=True):
        if is_plain:
            end = joined.index(_END, start)
            tokens, size, cut, start = joined[start:end], end - start, False, end + 1
        else:
            premise, body, more, cut = preprocessor.tokens(preprocessor.normalised(text))
            tokens, size = premise + body + more, len(premise) + len(body)
        read.append(tokens)
        written.append(size)
        truncated.append(cut)
    return read, written, truncated


class _TokenIds(dict[str, int]):
    """The id of each token that was met lately. It needs no lock, since an id never changes."""

    def __init__(self, vocabulary: Vocabulary, preprocessor: Preprocessor) -> None:
        self.vocabulary, self.preprocessor = vocabulary, preprocessor

    def __missing__(self, token: str) -> int:
        word = self.preprocessor.word(token)
        found = self.vocabulary.row(word) if self.vocabulary.knows(word) else _UNKNOWN
        if len(self) >= _MOST_TOKENS:
            self.clear()
        if len(token) <= _LONGEST_TOKEN:
            self[token] = found
        return found


@dataclass(frozen=True)
class _Scorer:
    """Scores a swap from its neighbours and the text's running sums, without reading the text again."""

    model: AdditiveModel
    ids: Ints
    weights: Array

    def texts(self, texts: Ints) -> Logits:
        return self.model.readout.logits(self._sums(texts), np.full(len(texts), texts.shape[1]))

    def swaps(self, texts: Ints, owners: Ints, positions: Ints, replacements: Ints) -> Logits:
        readout, table = self.model.readout, self.model.table
        lengths, places = np.full(len(texts), texts.shape[1]), owners * texts.shape[1] + positions
        ids, weights = self.ids[texts.ravel()], self.weights[texts.ravel()].astype(np.float64)
        old, new = ids[places], self.ids[replacements]
        before = self._sums(texts)[owners]
        sums = before - weights[places] + self.weights[replacements]
        if len(table.pairs):
            left, right = previous(ids, lengths)[places], following(ids, lengths)[places]
            sums = sums + table.of_pairs(left, new) + table.of_pairs(new, right)
            sums = sums - table.of_pairs(left, old) - table.of_pairs(old, right)
        evidence, added = weights[:, readout.target], self.weights[replacements, readout.target]
        if isinstance(readout, DistinctWords):
            held = np.sort(ragged.owners_of(lengths) << 32 | ids)
            keys = owners << 32 | np.stack([old, new])
            olds, news = held.searchsorted(keys, side="right") - held.searchsorted(keys)
            change = added * (news == 0) - evidence[places] * ((olds == 1) & (old != new))
            sums[:, readout.target] = before[:, readout.target] + change
        elif isinstance(readout, BestSpan):
            # The best spans that end just before each position, and that begin just after it.
            ending = ragged.running_best(evidence, lengths).reshape(texts.shape)
            beginning = ragged.running_best(evidence[::-1], lengths).reshape(texts.shape)[::-1]
            sides = np.pad(np.stack([ending, beginning]), [(0, 0), (0, 0), (1, 0)])
            at = [[0], [1]], owners, np.stack([positions, texts.shape[1] - 1 - positions])
            apart = np.maximum.accumulate(sides, axis=2)[at].max(axis=0)
            sums[:, readout.target] = np.maximum(apart, sides[at].sum(axis=0) + added)
        return readout.logits(sums, lengths[owners])

    def _sums(self, texts: Ints) -> Array:
        words = texts.ravel()
        return self.model.sums(self.ids[words], self.weights.take(words, axis=0), np.full(len(texts), texts.shape[1]))
