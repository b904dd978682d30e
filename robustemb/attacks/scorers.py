"""Scoring the many versions of one text that an attack asks about.

For any model, `Victim` writes each version out as a string. For one of our own, `WordLevelScorer` reads each option
only once, and puts versions together from words that are already read.

Take "A fine film!", where fine may become good or "not bad". The text is cut into *pieces*, of which every second one
is a slot. A *variant* of a piece is the words that the model reads there. A slot also has a variant with its word
deleted, and one with an unknown word. The variants of all pieces are numbered in one list:

    piece 0, fixed:   2 (a)
    piece 1, a slot:  3 (), 4 (""), 5 (fine), 6 (good), 7 (not, bad)
    piece 2, fixed:   8 (film, !)

A *version* of the text is one variant of each piece. The text as written is [2, 5, 8], and a slot's value is added to
its piece's number, so the choice [1] gives [2, 6, 8]. That swaps one word for one, which most models can score without
reading the other words again. The model reads any other version whole.

An option is read with the punctuation that touches it, and with its neighbours only if it runs them together, so a
score can differ from that of the whole string. It only guides the search: `GoalFunction` confirms each success.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache

import numpy as np

from robustemb.attacks.edit_space import DELETED, EditSpace, Swaps
from robustemb.embeddings import Ints
from robustemb.inference import Classifier
from robustemb.inference.wrappers import Answers, ModelWrapper
from robustemb.models import ragged
from robustemb.models.base import Logits
from robustemb.text import Preprocessor, Text
from robustemb.text.preprocessor import NO_TRUNCATION
from robustemb.threats import AttackedText, Slot

Words = tuple[str, ...]
Scorer = Callable[[Swaps], Answers]

_CACHE_SIZE = 1 << 19  # The words of this many strings are remembered.
_PLACEHOLDER, _EMPTY = 0, 1  # The first variant fills a version that has no word at all, and the second has no words.
_NO_SLOT = Slot(sys.maxsize, sys.maxsize, ())  # This is the neighbour of the first and of the last slot.
_SEPARATOR = re.compile(r"[\s<>]")


class Victim:
    """A model under attack, of which nothing is known but its answers."""

    def __init__(self, wrapper: ModelWrapper) -> None:
        self.wrapper = wrapper

    @staticmethod
    def of(wrapper: ModelWrapper) -> "Victim":
        """Return the kind of victim that scores this model's queries fastest."""
        if isinstance(wrapper, Classifier):
            return WordLevelVictim(wrapper)
        return Victim(wrapper)

    def attacked_text(self, text: Text) -> AttackedText:
        """Return the text with what a threat may know of the model."""
        return AttackedText(text, Preprocessor(self.wrapper.max_tokens or NO_TRUNCATION))

    def unknown_share(self, words: list[str]) -> float | None:
        """Return the share of these words that the model ignores, or None if that is not known."""
        return None

    def scorer(self, space: EditSpace) -> Scorer:
        """Return a function that answers queries about one text."""

        def write_out(swaps: Swaps) -> Answers:
            texts = (space.render(choice) for batch in swaps.choice_batches(len(space.slots)) for choice in batch)
            return self.wrapper.answer(texts, approximate=True)

        return write_out


class WordLevelVictim(Victim):
    """One of our own models, whose words can be edited without reading the whole text again."""

    def __init__(self, wrapper: Classifier) -> None:
        super().__init__(wrapper)
        self.model, self.preprocessor = wrapper.model, wrapper.model.preprocessor
        self.read = lru_cache(_CACHE_SIZE)(self._read)

    def attacked_text(self, text: Text) -> AttackedText:
        return AttackedText(text, self.preprocessor, self._typo_key)

    def unknown_share(self, words: list[str]) -> float | None:
        unknown = {word for word in set(words) if not any(map(self.model.word_key, self.read(word)))}
        return sum(word in unknown for word in words) / len(words) if words else None

    def scorer(self, space: EditSpace) -> Scorer:
        return WordLevelScorer(self, space)

    def _read(self, written: str) -> Words:
        """Return the words that the model makes of a string, when nothing stands around it."""
        tokens = self.preprocessor.tokens(self.wrapper.normalize([written])[0])
        return tuple(map(self.preprocessor.word, tokens.body + tokens.joined))

    def _typo_key(self, word: str) -> Hashable:
        """Return a key by which a threat drops the typos that the model reads alike.

        To ask a normalizer that corrects typos about each of a word's hundreds would take most of an attack's time,
        so behind one, all typos count as different.
        """
        if self.wrapper.normalizer and self.wrapper.normalizer.typos:
            return word.lower()
        return self.model.word_key(self.preprocessor.word(word.replace("’", "'").lower()))


class WordLevelScorer:
    """Answers queries about one text from the words of its pieces, as the module's docstring describes.

    Attributes:
        variants: The variants of all pieces.
        original: The version that is the text as written.
        slot_pieces: The index of each slot's piece.
        lengths: How many words each variant has.
        starts: Where each variant begins among the words of all variants, by which the model's scorer knows them.
        joins: The variants that hold the words of a neighbouring slot too, by the offset of that slot's piece.
    """

    def __init__(self, victim: WordLevelVictim, space: EditSpace) -> None:
        self.read = victim.read
        self.body = space.attacked_text.body
        self.max_tokens = victim.preprocessor.max_tokens
        self.classes = len(victim.wrapper.labels)
        text = space.attacked_text.text
        premise = () if isinstance(text, str) else self.read(text[0])[: self.max_tokens // 2]
        order = sorted(range(len(space.slots)), key=lambda index: space.slots[index][:2])
        self.slot_pieces = 2 * np.argsort(order) + 1
        self.variants: list[Words] = [("",), ()]
        self.joins: dict[int, list[int]] = defaultdict(list)
        self.original = np.array(self._add_pieces(premise, [space.slots[index] for index in order]))

        self.lengths = np.fromiter(map(len, self.variants), np.int64)
        self.starts = ragged.starts_of(self.lengths)
        self.is_one_word = self.lengths == 1
        for variants in self.joins.values():
            self.is_one_word[variants] = False
        self.scorer = victim.model.scorer([word for variant in self.variants for word in variant], len(premise))

    def __call__(self, swaps: Swaps) -> Answers:
        choices, owners, slots, values = swaps
        versions = self._versions(choices)
        pieces = self.slot_pieces[slots]
        old, new = versions[owners, pieces], self.original[pieces] + values
        ends = self.lengths[versions].cumsum(axis=1)
        positions = ends[owners, pieces] - 1
        one_for_one = (old != new) & self.is_one_word[old] & self.is_one_word[new] & (positions < self.max_tokens)
        logits = np.empty((len(slots), self.classes))
        if one_for_one.any():
            for rows, texts in self._group_by_length(versions):
                queries = one_for_one & (ends[owners, -1] == ends[rows[0], -1])
                if queries.any():
                    owner_rows = rows.searchsorted(owners[queries])
                    logits[queries] = self.scorer.swaps(
                        texts, owner_rows, positions[queries], self.starts[new[queries]]
                    )
        if not one_for_one.all():
            batches = swaps.take(~one_for_one).choice_batches(1 + ends.max())
            logits[~one_for_one] = np.concatenate([self._score_whole(batch) for batch in batches])
        return Answers.of(logits)

    def _score_whole(self, choices: Ints) -> Logits:
        logits = np.empty((len(choices), self.classes))
        for rows, texts in self._group_by_length(self._versions(choices)):
            logits[rows] = self.scorer.texts(texts)
        return logits

    def _versions(self, choices: Ints) -> Ints:
        """Return the version that each choice stands for, shaped [choices, pieces]."""
        versions = np.tile(self.original, (len(choices), 1))
        versions[:, self.slot_pieces] += choices
        for offset, variants in self.joins.items():
            rows, pieces = np.isin(versions, variants).nonzero()
            versions[rows, pieces + offset] = _EMPTY
        return versions

    def _group_by_length(self, versions: Ints) -> Iterator[tuple[Ints, Ints]]:
        """Yield the rows of the versions that have one length, and their words shaped [rows, positions]."""
        totals = self.lengths[versions].sum(axis=1)
        for total in set(totals.tolist()):
            rows = np.flatnonzero(totals == total)
            variants = versions[rows].ravel() if total else np.full_like(rows, _PLACEHOLDER)
            words = ragged.ranges(self.starts[variants], self.lengths[variants])
            yield rows, np.ascontiguousarray(words.reshape(len(rows), -1)[:, : self.max_tokens])

    def _add_pieces(self, premise: Words, slots: list[Slot]) -> list[int]:
        """Add the variants of every piece, and return the version as written. The slots are in the text's order."""
        body = self.body
        original: list[int] = []
        fixed, position = premise, 0  # These are the words since the last slot, and how far the text has been read.
        for previous, slot, following in zip([_NO_SLOT, *slots], slots, [*slots[1:], _NO_SLOT], strict=False):
            start, end, _ = slot
            before = after = ""
            if start < end:
                before = _SEPARATOR.split(body[position:start])[-1]
                after = _SEPARATOR.split(body[end : following.start])[0]
            head, variants, tail = self._read_slot(before, slot, after)
            self.variants.append(fixed + self.read(body[position : start - len(before)]) + head)
            # The fixed piece has that one variant. The slot's first variant is for the value DELETED, which is -2.
            original += len(self.variants) - 1, len(self.variants) - DELETED
            self.variants += variants
            if body[start:end].isspace():
                self._join_neighbors(previous, slot, following, before, after)
            fixed, position = tail, end + len(after)
        self.variants.append(fixed + self.read(body[position:]))
        return [*original, len(self.variants) - 1]

    def _read_slot(self, before: str, slot: Slot, after: str) -> tuple[Words, list[Words], Words]:
        """Read a slot's variants with the characters that touch it, and return them between the words that all share.

        Without the shared punctuation, most swaps are of one word for one.
        """
        written = self.body[slot.start : slot.end]
        head, tail = self.read(before), self.read(after)
        deleted, *others = (self.read(before + option + after) for option in ("", written, *slot.options))
        variants = [deleted, (*head, "", *tail), *others]
        cores = [variant[len(head) : len(variant) - len(tail)] for variant in variants]
        if written.isspace() or variants != [head + core + tail for core in cores]:
            return (), variants, ()
        return head, cores, tail

    def _join_neighbors(self, previous: Slot, space: Slot, following: Slot, before: str, after: str) -> None:
        """Read the options of the slot that was added last, a space, with the words on both sides, which may merge."""
        start, end, options = space
        offsets = []
        if previous.end == start:
            before = self.body[previous.start : start]
            offsets.append(-2)
        if following.start == end:
            after = self.body[end : following.end]
            offsets.append(2)
        first = len(self.variants) - len(options)
        for variant, option in enumerate(options, first):
            words = self.read(before + option + after)
            if words == self.read(before + self.body[start:end] + after):
                self.variants[variant] = self.variants[first - 1]  # The option is read as the space is.
            else:
                self.variants[variant] = words
                for offset in offsets:
                    self.joins[offset].append(variant)
