"""The words that a masked language model proposes in context, as in BERT-Attack (Li et al. 2020)."""

from collections.abc import Iterator, Sequence
from itertools import islice

import torch

from robustemb import synonyms as synonym_sets
from robustemb._utils import huggingface
from robustemb.text import is_word, match_case
from robustemb.threats.base import DEFAULT_SHARE, AttackedText, Slot, Threat, Word

_PROPOSED, _KEPT = 48, 12
_WINDOW = 128  # words that the model reads at a time
# To add or drop one of these turns a sentence round, and to swap one breaks its grammar.
_NEGATIONS = "no not never none nothing nobody nowhere neither nor without hardly barely scarcely cannot"
_FUNCTION_WORDS = (
    "a an the this that these those i me my you your he him his she her it its we us our they them their who which "
    "what am is are was were be been do does did has have had will would can could and or but if than as of to in on "
    "at by for with from"
)
_UNTOUCHED = frozenset(f"{_NEGATIONS} {_FUNCTION_WORDS}".split())


class MaskedLm(Threat):
    """The model reads the text unmasked, so that its proposals stay near each word. Opposites are left out."""

    name = "masked-lm"
    default_share = DEFAULT_SHARE

    def prepare(self) -> None:
        model, self._tokenizer = huggingface.load_masked(self.config.masked_lm)
        self._model = model.to(self.config.device).eval()
        self._opposites, self._alike = synonym_sets.antonyms().table, synonym_sets.load_synonyms("wordnet").table

    @property
    def allows(self) -> str:
        return f"swap {self.extent} for what {self.config.masked_lm} proposes in their place"

    def slots(self, attacked_text: AttackedText) -> list[Slot]:
        windows = (
            attacked_text.words[start : start + _WINDOW] for start in range(0, len(attacked_text.words), _WINDOW)
        )
        proposed = (each for words in windows for each in self._propose(attacked_text.body, words))
        return [word.slot(options) for word, others in proposed if (options := self._usable(word, others))]

    @torch.no_grad()
    def _propose(self, body: str, words: Sequence[Word]) -> Iterator[tuple[Word, Iterator[str]]]:
        """Yield the proposals for each of the words that is one piece to the model."""
        start, tokenizer = words[0].start, self._tokenizer
        text = body[start : words[-1].end].encode(errors="replace").decode()
        limit = huggingface.max_sequence_length(self._model, tokenizer)
        inputs = tokenizer(text, truncation=True, max_length=limit, return_offsets_mapping=True, return_tensors="pt")
        piece_at = {tuple(span): n for n, span in enumerate(inputs.pop("offset_mapping")[0].tolist())}
        logits = self._model(**inputs.to(self._model.device)).logits[0]
        likeliest = logits.topk(min(_PROPOSED, logits.shape[1])).indices.tolist()
        for word in words:
            if (piece := piece_at.get((word.start - start, word.end - start))) is not None:
                yield word, (tokenizer.decode([each]).strip().lower() for each in likeliest[piece])

    def _usable(self, word: Word, proposed: Iterator[str]) -> list[str]:
        if word.lower in _UNTOUCHED or not word.lower.isalpha():
            return []
        opposites = {other for each in self._with_synonyms(word.lower) for other in self._opposites.get(each, ())}
        barred = {word.lower, *(other for each in opposites for other in self._with_synonyms(each))}
        fit = (each for each in dict.fromkeys(proposed) if each.isalpha() and len(each) > 1 and is_word(each))
        allowed = (each for each in fit if each not in barred and each not in _UNTOUCHED)
        return [match_case(each, word.written) for each in islice(allowed, _KEPT)]

    def _with_synonyms(self, word: str) -> tuple[str, ...]:
        return word, *self._alike.get(word, ())
