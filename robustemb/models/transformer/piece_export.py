"""A Hugging Face tokenizer that reads a string as robustemb does, with no code of ours.

We cut a text into lower-case tokens, and have the encoder's tokenizer spell each after a space. So the exported
tokenizer first rewrites the text as those tokens with a space between them, and then is the encoder's own.
"""

import copy
import json
from pathlib import Path
from typing import Any

from robustemb._utils import huggingface
from robustemb.errors import RobustembError, listing
from robustemb.models.transformer.pieces import Pieces
from robustemb.text import Preprocessor, Text
from robustemb.text.tokenizer import TOKEN

# In Oniguruma's dialect, where \w would take ² and ½ for letters. \K keeps what was matched before it.
_TOKEN = "(?>{})".format(TOKEN.pattern.replace(r"\w", r"[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}]"))
_LONE_INVISIBLE = r"(?<!\S)[\p{Cc}\p{Cf}\p{Co}\x{FFFD}&&\S](?!\S)"
_UNKNOWN = "\N{UNCERTAINTY SIGN}"  # which no vocabulary has
_FINAL_SIGMA = r"(?<=\p{Cased})Σ(?!\p{Cased})"

_PROBES: list[Text] = [
    "Dreadful!! It WASN’T Bob's best (7/10), and well-meant...<br /><br />See www.example.com at 5 o'clock.",
    '  "Café" [SEP] </s>\tnaïve\n\n$4.50 ',
    ("A man, asleep.", "He's awake?"),
]


def save_tokenizer(pieces: Pieces, preprocessor: Preprocessor, folder: Path) -> None:
    """Write it, and check that what transformers opens there gives the pieces that the model was measured on."""
    if not pieces.tokenizer.is_fast:
        raise _refusal("its tokenizer is written in Python, and takes no rules")
    with huggingface.quiet() as transformers:
        transformers.PreTrainedTokenizerFast(
            tokenizer_object=_with_our_rules(pieces, preprocessor),
            model_max_length=pieces.limit,
            model_input_names=pieces.tokenizer.model_input_names,
            split_special_tokens=True,  # a text that holds [SEP] is only a text
            **pieces.tokenizer.special_tokens_map,
        ).save_pretrained(folder)
    settings = folder / "tokenizer_config.json"
    # The name by which every version of transformers knows that class.
    settings.write_text(json.dumps(json.loads(settings.read_bytes()) | {"tokenizer_class": "PreTrainedTokenizerFast"}))
    _check(huggingface.load_tokenizer(folder), pieces.afresh(), preprocessor)


def _with_our_rules(pieces: Pieces, preprocessor: Preprocessor) -> Any:
    from tokenizers import Regex, models, normalizers, pre_tokenizers

    def replace(pattern: str, by: str) -> Any:
        return normalizers.Replace(Regex(pattern), by)

    backend = copy.deepcopy(pieces.tokenizer.backend_tokenizer)
    forms = {"raw": [], "composed": [replace(r"\p{Variation_Selector}", ""), normalizers.NFC(), replace("İ", "I")]}
    rules = [*forms[preprocessor.form], replace("’", "'")]
    if preprocessor.max_tokens < pieces.limit:
        rules.append(replace(rf"\A(?:\s*+{_TOKEN}){{{preprocessor.max_tokens}}}\K[\s\S]+", ""))
    rules += [replace(rf"{_TOKEN}\K\s*", " "), replace(r"\A\s+", " "), replace(r" \z", "")]
    rules += [replace(_FINAL_SIGMA, "ς"), normalizers.Lowercase()]
    if isinstance(backend.model, models.WordPiece):  # it would drop these, and we read them as unknown
        rules.append(replace(_LONE_INVISIBLE, _UNKNOWN))
    backend.normalizer = normalizers.Sequence([*rules, *filter(None, [backend.normalizer])])
    # No rule above may add the first space, since the rules also rewrite the words that `ftml` made tokens of.
    first_space = pre_tokenizers.Metaspace(" ", prepend_scheme="first", split=False)
    backend.pre_tokenizer = pre_tokenizers.Sequence([first_space, *filter(None, [backend.pre_tokenizer])])
    backend.no_truncation()
    backend.no_padding()
    return type(backend).from_str(backend.to_str())  # so that those words are rewritten now


def _check(exported: Any, pieces: Pieces, preprocessor: Preprocessor) -> None:
    added = " ".join(f"{word.title()}," for word in list(pieces.tokenizer.get_added_vocab())[-3:])
    for text in (*_PROBES, added, "A long one. " * pieces.limit):
        premise, body, _, truncated = preprocessor.tokens(preprocessor.normalised(text))
        rows = [pieces.row(preprocessor.word(token)) for token in premise + body]
        ours = [row - 1 for row, _, _ in pieces.spell_text(rows, len(rows), len(premise))]
        if not (premise and truncated) and exported([text], truncation=True)["input_ids"] != [ours]:
            raise _refusal(f"its tokenizer cannot be made to read {listing([text])} as robustemb does")


def _refusal(reason: str) -> RobustembError:
    return RobustembError(
        f"In transformers this model would give other answers: {reason}. Serve it with `Classifier.load`, or train "
        "on an encoder of the BERT or RoBERTa families."
    )
