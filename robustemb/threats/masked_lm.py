"""The words that a masked language model proposes in context, as in BERT-Attack (Li et al. 2020)."""

from collections.abc import Iterator, Sequence

import torch

from robustemb import synonyms as synonym_sets
from robustemb._utils import huggingface
from robustemb.text import is_word, match_case
from robustemb.threats.base import DEFAULT_SHARE, AttackedText, Slot, Threat, Word

_TOP_K = 48  # The model proposes this many pieces for each word.
_MAX_OPTIONS = 12  # An attack tries this many of those that pass the filters.
_WINDOW = 128  # The model reads this many words at a time.

# These words are neither replaced nor put in, since that would reverse a sentence or break its grammar.
_NEGATIONS = "no not never none nothing nobody nowhere neither nor without hardly barely scarcely cannot"
_FUNCTION_WORDS = (
    "a an the this that these those i me my you your he him his she her it its we us our they them their who which "
    "what am is are was were be been do does did has have had will would can could and or but if than as of to in on "
    "at by for with from"
)
_STOP_WORDS = frozenset(f"{_NEGATIONS} {_FUNCTION_WORDS}".split())


class MaskedLm(Threat):
    """The attacker may swap words for what a masked language model proposes, other than their opposites.

    The model reads the text unmasked, so that its proposals stay near each word.
    """

    name = "masked-lm"
    default_share = DEFAULT_SHARE

    def prepare(self) -> None:
        model, self._tokenizer = huggingface.load_masked(self.config.masked_lm)
        self._model = model.to(self.config.device).eval()
        self._antonyms = synonym_sets.antonyms().table
        self._synonyms = synonym_sets.load_synonyms("wordnet").table

    @property
    def allows(self) -> str:
        return f"swap {self.extent} for what {self.config.masked_lm} proposes in their place"

    def slots(self, attacked_text: AttackedText) -> list[Slot]:
        slots = []
        for start in range(0, len(attacked_text.words), _WINDOW):
            for word, proposals in self._propose(attacked_text.body, attacked_text.words[start : start + _WINDOW]):
                if options := self._filter(word, proposals):
                    slots.append(word.slot(options))
        return slots

    @torch.no_grad()
    def _propose(self, body: str, words: Sequence[Word]) -> Iterator[tuple[Word, Iterator[str]]]:
        """Yield the proposals for each of the words that is one piece to the model."""
        start, tokenizer = words[0].start, self._tokenizer
        text = body[start : words[-1].end].encode(errors="replace").decode()
        limit = huggingface.max_sequence_length(self._model, tokenizer)
        inputs = tokenizer(text, truncation=True, max_length=limit, return_offsets_mapping=True, return_tensors="pt")
        piece_at = {tuple(span): index for index, span in enumerate(inputs.pop("offset_mapping")[0].tolist())}
        logits = self._model(**inputs.to(self._model.device)).logits[0]
        likeliest = logits.topk(min(_TOP_K, logits.shape[1])).indices.tolist()
        for word in words:
            if (piece := piece_at.get((word.start - start, word.end - start))) is not None:
                yield word, (tokenizer.decode([piece_id]).strip().lower() for piece_id in likeliest[piece])

    def _filter(self, word: Word, proposals: Iterator[str]) -> list[str]:
        """Return the first proposals that are whole words, and are neither stop words nor near this word's antonyms."""
        if word.lower in _STOP_WORDS or not word.lower.isalpha():
            return []
        excluded = {word.lower, *_STOP_WORDS}
        for synonym in self._with_synonyms(word.lower):
            for antonym in self._antonyms.get(synonym, ()):
                excluded.update(self._with_synonyms(antonym))
        words = [new for new in dict.fromkeys(proposals) if new.isalpha() and len(new) > 1 and is_word(new)]
        return [match_case(new, word.written) for new in words if new not in excluded][:_MAX_OPTIONS]

    def _with_synonyms(self, word: str) -> tuple[str, ...]:
        return word, *self._synonyms.get(word, ())
