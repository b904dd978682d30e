"""Scores many versions of one text: by writing each one out, or by editing the words that one of our models reads."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from robustemb.embeddings import Ints
from robustemb.inference.wrappers import Answers, ClassifierWrapper, ModelWrapper
from robustemb.models.base import Logits
from robustemb.text import Edit, Preprocessor, Text, splice, with_body
from robustemb.text.preprocessor import WHOLE
from robustemb.threats import AttackedText, Slot, Threat, TriggerWords

Words = tuple[str, ...]

DELETED, BLANK = -2, -1  # Values that probe a slot with nothing, or with an unknown word. They are never a success.

_UNKNOWN_WORD = "xxunkxx"
_REMEMBERED = 1 << 19  # strings whose reading is kept
_WORDS_AT_ONCE = 1 << 18
_ATTACHED = re.compile(r"[^\s<>]*")


@dataclass(frozen=True)
class EditSpace:
    """All the versions of one text that a threat offers. `GoalFunction` explains slots and choices."""

    attacked_text: AttackedText
    slots: list[Slot]
    budget: int

    @classmethod
    def of(cls, attacked_text: AttackedText, threat: Threat) -> Self:
        return cls(attacked_text, threat.slots(attacked_text), threat.budget(len(attacked_text.words)))

    def edits(self, choice: Ints) -> list[Edit]:
        changed = np.flatnonzero(choice)
        chosen = zip(map(self.slots.__getitem__, changed.tolist()), choice[changed].tolist(), strict=True)
        return [Edit(slot.start, slot.end, _written(slot, value)) for slot, value in chosen]

    def render(self, choice: Ints) -> Text:
        return with_body(self.attacked_text.text, splice(self.attacked_text.body, self.edits(choice)))


def _written(slot: Slot, value: int) -> str:
    if value == DELETED:
        return ""
    if value == BLANK:
        return _UNKNOWN_WORD if slot.start < slot.end else f" {_UNKNOWN_WORD} "
    return slot.options[value - 1]


class Target:
    """A model under attack, of which nothing is known but its answers."""

    def __init__(self, wrapper: ModelWrapper) -> None:
        self.wrapper = wrapper

    @staticmethod
    def of(wrapper: ModelWrapper) -> "Target":
        if isinstance(wrapper, ClassifierWrapper):
            return WordLevelTarget(wrapper)
        return Target(wrapper)

    def attacked_text(self, text: Text, trigger_words: TriggerWords | None = None) -> AttackedText:
        preprocessor = Preprocessor(self.wrapper.max_tokens or WHOLE)
        return AttackedText(text, preprocessor, None, trigger_words or TriggerWords())

    def unknown_share(self, words: list[str]) -> float | None:
        """Return the share of these words that the model ignores, or None if that is not known."""
        return None

    def scorer(self, space: EditSpace) -> "TextScorer | WordLevelScorer":
        return TextScorer(self.wrapper, space)


class WordLevelTarget(Target):
    """One of our own models, whose words can be edited without reading the whole text again."""

    def __init__(self, wrapper: ClassifierWrapper) -> None:
        super().__init__(wrapper)
        self.model = wrapper.model
        self.read = lru_cache(_REMEMBERED)(self._read)

    def attacked_text(self, text: Text, trigger_words: TriggerWords | None = None) -> AttackedText:
        return AttackedText(text, self.model.preprocessor, self.typo_key, trigger_words or TriggerWords())

    def unknown_share(self, words: list[str]) -> float | None:
        unknown = {word for word in set(words) if not any(map(self.model.word_key, self.read(word)))}
        return sum(map(unknown.__contains__, words)) / len(words) if words else None

    def typo_key(self, word: str) -> Hashable:
        """Return a key by which a threat drops the typos that the model reads alike.

        To ask a normalizer that corrects typos about each of a word's hundreds would take most of an attack's time,
        so behind one, all typos count as different.
        """
        if self.wrapper.normalizer and self.wrapper.normalizer.typos:
            return word.lower()
        return self.model.word_key(self.model.preprocessor.word(word.replace("’", "'").lower()))

    def scorer(self, space: EditSpace) -> "WordLevelScorer":
        return WordLevelScorer(self, space)

    def _read(self, written: str) -> Words:
        """Return the words that the model makes of a string, when nothing stands around it."""
        preprocessor = self.model.preprocessor
        tokens = preprocessor.tokens(preprocessor.normalised(self.wrapper.normalize([written])[0]))
        return tuple(map(preprocessor.word, tokens.body + tokens.joined))


@dataclass
class TextScorer:
    """Writes each version out, and so works with any model."""

    wrapper: ModelWrapper
    space: EditSpace

    def whole(self, choices: Ints) -> Answers:
        """Return the answers to these choices."""
        return self._answer(choices)

    def swaps(self, choices: Ints, owners: Ints, slots: Ints, values: Ints) -> Answers:
        """Return the answers after each one slot is set to its value in `choices[owner]`."""
        return self._answer(_swapped(choices, owners, slots, values))

    def _answer(self, choices: Iterable[Ints]) -> Answers:
        return self.wrapper.answer(map(self.space.render, choices), approximate=True)


class WordLevelScorer:
    """Has the methods of `TextScorer`, but reads each option only once, and lets the model take its shortcuts.

    The text is cut into pieces: the slots, and what lies between them. Each *variant* of a piece is a run of the
    scorer's words, and a version of the text is one variant of each piece. An option is read together with the
    punctuation that touches it, and with its neighbours only if it runs them together. That only guides the search: a
    success is confirmed on the final string.
    """

    def __init__(self, target: WordLevelTarget, space: EditSpace) -> None:
        text, self.max_tokens = space.attacked_text.text, target.model.preprocessor.max_tokens
        premise = () if isinstance(text, str) else target.read(text[0])[: self.max_tokens // 2]
        # Variant 0 fills a text that has no other word, and variant 1 is for a word that another has joined.
        variants: list[Words] = [("",), (), premise]
        original, joining = [2], []
        self.pieces = np.empty(len(space.slots), np.int64)
        for piece in _pieces(target, space):
            if piece.slot is None:
                original.append(len(variants))
            else:
                self.pieces[piece.slot] = len(original)
                original.append(len(variants) - DELETED)
                joining += [(original[-1] + value, neighbor) for value, neighbor in piece.joins]
            variants += piece.variants
        self.original, self.lengths = np.array(original), np.fromiter(map(len, variants), np.int64)
        self.starts = self.lengths.cumsum() - self.lengths
        self.own = self.original[self.pieces]
        # For each variant, the pieces before and after that it takes in. -1 stands for none.
        self.takes_in = np.full((2, len(variants)), -1)
        for variant, neighbor in joining:
            self.takes_in[int(self.own[neighbor] > variant), variant] = self.pieces[neighbor]
        self.one_word = (self.lengths == 1) & (self.takes_in < 0).all(axis=0)
        self.has_joins = bool(joining)
        self.scorer = target.model.scorer([word for variant in variants for word in variant], len(premise))
        self.classes = len(target.wrapper.labels)

    def whole(self, choices: Ints) -> Answers:
        return Answers.of(self._logits(choices))

    def swaps(self, choices: Ints, owners: Ints, slots: Ints, values: Ints) -> Answers:
        versions, new = self._versions(choices), self.own[slots] + values
        ends, pieces = self.lengths[versions].cumsum(axis=1), self.pieces[slots]
        positions = ends[owners, pieces] - 1
        one_for_one = self.one_word[versions[owners, pieces]] & self.one_word[new] & (positions < self.max_tokens)
        logits = np.empty((len(slots), self.classes))
        for rows, texts in self._by_length(versions):
            if (at := np.flatnonzero(one_for_one & (ends[owners, -1] == ends[rows[0], -1]))).size:
                logits[at] = self.scorer.swaps(
                    texts, rows.searchsorted(owners[at]), positions[at], self.starts[new[at]]
                )
        others = np.flatnonzero(~one_for_one)
        size = max(1, _WORDS_AT_ONCE // (1 + int(ends.max())))
        for start in range(0, len(others), size):
            at = others[start : start + size]
            changed = choices[owners[at]]
            changed[np.arange(len(at)), slots[at]] = values[at]
            logits[at] = self._logits(changed)
        return Answers.of(logits)

    def _versions(self, choices: Ints) -> Ints:
        versions = self.original[None].repeat(len(choices), axis=0)
        versions[:, self.pieces] += choices
        if self.has_joins:
            taken = self.takes_in[:, versions]
            versions[np.nonzero(taken >= 0)[1], taken[taken >= 0]] = 1
        return versions

    def _logits(self, choices: Ints) -> Logits:
        logits = np.empty((len(choices), self.classes))
        for rows, texts in self._by_length(self._versions(choices)):
            logits[rows] = self.scorer.texts(texts)
        return logits

    def _by_length(self, versions: Ints) -> Iterator[tuple[Ints, Ints]]:
        """Yield the rows of the versions that have one length, and their words shaped [rows, positions]."""
        totals = self.lengths[versions].sum(axis=1)
        for total in set(totals.tolist()):
            rows = np.flatnonzero(totals == total)
            variants = versions[rows].ravel()
            lengths = self.lengths[variants]
            words = (self.starts[variants] - lengths.cumsum() + lengths).repeat(lengths) + np.arange(lengths.sum())
            if total:
                yield rows, np.ascontiguousarray(words.reshape(len(rows), total)[:, : self.max_tokens])
            else:
                yield rows, np.zeros((len(rows), 1), np.int64)


def _swapped(choices: Ints, owners: Ints, slots: Ints, values: Ints) -> Iterator[Ints]:
    for owner, slot, value in zip(owners, slots, values, strict=True):
        choice = choices[owner].copy()
        choice[slot] = value
        yield choice


class _Piece(NamedTuple):
    """A slot or the text between two. `joins` has each value that runs into a neighbouring slot, with that slot."""

    variants: list[Words]
    slot: int | None = None
    joins: Sequence[tuple[int, int]] = ()


def _pieces(target: WordLevelTarget, space: EditSpace) -> Iterator[_Piece]:
    body, slots, read, done = space.attacked_text.body, space.slots, target.read, 0
    order = sorted(range(len(slots)), key=lambda n: slots[n][:2])
    for previous, n, following in zip([None, *order], order, [*order[1:], None], strict=False):
        start, end, options = slots[n][:3]
        before = after = ""
        if start < end:
            limit = len(body) if following is None else slots[following].start
            before, after = _attached(body[done:start][::-1])[::-1], _attached(body[end:limit])
        head, tail = read(before), read(after)
        variants = [read(before + option + after) for option in ("", body[start:end], *options)]
        variants.insert(1, (*head, "", *tail))
        joins = []
        if body[start:end].isspace():
            touching = [
                k for k in (previous, following) if k is not None and (slots[k].end == start or slots[k].start == end)
            ]
            left = body[min([start - len(before), *(slots[k].start for k in touching)]) : start]
            right = body[end : max([end + len(after), *(slots[k].end for k in touching)])]
            for value, option in enumerate(options, 1):
                variants[value - DELETED] = read(left + option + right)
                if variants[value - DELETED] == read(left + body[start:end] + right):
                    variants[value - DELETED] = variants[-DELETED]
                else:
                    joins += [(value, k) for k in touching]
        # Punctuation that all the variants share is no part of the slot, so that most swaps stay one word for one.
        if (head or tail) and all(each == head + each[len(head) : len(each) - len(tail)] + tail for each in variants):
            variants = [each[len(head) : len(each) - len(tail)] for each in variants]
        else:
            head = tail = ()
        if words := read(body[done : start - len(before)]) + head:
            yield _Piece([words])
        yield _Piece(variants, n, joins)
        if tail:
            yield _Piece([tail])
        done = end + len(after)
    yield _Piece([read(body[done:])])


def _attached(text: str) -> str:
    return _ATTACHED.match(text)[0]  # type: ignore[index]
