"""Saves a `bert` model as a folder that transformers loads, and that gives the same answers with no code of ours.

We cut a text into lower-case tokens, and spell each after a space. So the exported tokenizer first rewrites a text as
those tokens, and then works as the encoder's own. Each word of a synonym group is an added token with its group's row.
"""

import copy
import json
from pathlib import Path
from typing import Any

from robustemb._utils import huggingface
from robustemb._utils.files import atomic_write, check_output
from robustemb._utils.versions import __version__
from robustemb.errors import RobustembError, preview
from robustemb.models.transformer.bert import Bert
from robustemb.models.transformer.pieces import MAX_REPEATS, PieceVocabulary
from robustemb.text import Preprocessor, Text
from robustemb.text.tokenizer import TOKEN

MARKER = "robustemb-export.json"  # Only a folder with this file is ever replaced.
RECODES_WORDS = (
    "Under `sem` or the typos threat, words are replaced before the tokenizer sees them, which transformers cannot "
    "do. Serve such a model with `Classifier.load`."
)

# These are in Oniguruma's dialect, where \w would take ² and ½ for letters, and \K keeps what was matched before it.
_TOKEN = "(?>{})".format(TOKEN.pattern.replace(r"\w", r"[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}]"))
_LONE_INVISIBLE = r"(?<!\S)[\p{Cc}\p{Cf}\p{Co}\x{FFFD}&&\S](?!\S)"
_UNKNOWN = "\N{UNCERTAINTY SIGN}"  # No vocabulary has this character.
_FINAL_SIGMA = r"(?<=\p{Cased})Σ(?!\p{Cased})"

_PROBES: list[Text] = [
    "Dreadful!! It WASN’T Bob's best (7/10), and well-meant............<br /><br />See www.example.com at 5 o'clock.",
    '  "Café" [SEP] </s>\tnaïve\n\n$4.50 ',
    ("A man, asleep.", "He's awake?"),
]


def save_transformers(model: object, preprocessor: Preprocessor, folder: Path) -> None:
    """Write the model and its tokenizer, and check that the written tokenizer reads a few texts as we do."""
    if not isinstance(model, Bert):
        raise RobustembError("Only bert can be saved as a transformers model. Train one with `encoder=`.")
    vocabulary = model.vocabulary.fresh_copy()
    if vocabulary.codes or preprocessor.lexicon:
        raise RobustembError(RECODES_WORDS)
    check_output(folder, marker=MARKER)
    if not vocabulary.tokenizer.is_fast:
        raise _refusal("its tokenizer is written in Python, and takes no rules")
    backend = _backend_tokenizer(vocabulary, preprocessor)
    rows = list(range(1, backend.get_vocab_size() + 1))
    for word, row in vocabulary.word_rows.items():
        rows[backend.token_to_id(f" {word}")] = row

    with atomic_write(folder) as new, huggingface.quiet_transformers() as transformers:
        model.to_transformers(rows).save_pretrained(new)
        backend.save(str(new / "tokenizer.json"), pretty=False)
        settings = {
            "tokenizer_class": "PreTrainedTokenizerFast",  # Every version of transformers knows it by this name.
            "model_max_length": vocabulary.limit,
            "model_input_names": vocabulary.tokenizer.model_input_names,
            "split_special_tokens": True,  # A text that holds [SEP] is only a text.
        }
        (new / "tokenizer_config.json").write_text(json.dumps(settings | vocabulary.tokenizer.special_tokens_map))
        (new / MARKER).write_text(json.dumps({"robustemb": __version__, "transformers": transformers.__version__}))
        _check_tokenizer(huggingface.load_tokenizer(new), rows, vocabulary, preprocessor)


def _backend_tokenizer(vocabulary: PieceVocabulary, preprocessor: Preprocessor) -> Any:
    """Return the encoder's `tokenizers.Tokenizer` with our rules around its normalizer."""
    from tokenizers import AddedToken, Regex, models, normalizers, pre_tokenizers

    def replace(pattern: str, by: str) -> Any:
        return normalizers.Replace(Regex(pattern), by)

    backend = copy.deepcopy(vocabulary.tokenizer.backend_tokenizer)
    forms = {"raw": [], "composed": [replace(r"\p{Variation_Selector}", ""), normalizers.NFC(), replace("İ", "I")]}
    rules = [*forms[preprocessor.form], replace("’", "'")]
    if not preprocessor.reads_whole_text and preprocessor.max_tokens < vocabulary.limit:
        rules.append(replace(rf"\A(?:\s*+{_TOKEN}){{{preprocessor.max_tokens}}}\K[\s\S]+", ""))
    rules += [replace(rf"{_TOKEN}\K\s*", " "), replace(r"\A\s+", " ")]
    if not vocabulary.truncates:
        rules.append(replace(rf"(?<!\S)([!-/:-@\[-`{{-~] )\1{{{MAX_REPEATS - 1}}}\K\1+", ""))
    rules += [replace(r" \z", ""), replace(_FINAL_SIGMA, "ς"), normalizers.Lowercase()]
    if isinstance(backend.model, models.WordPiece):  # It would drop these, and we read them as unknown.
        rules.append(replace(_LONE_INVISIBLE, _UNKNOWN))
    rules += filter(None, [backend.normalizer])

    # The first space comes after the rules, since they would also add it to the added tokens of a stored model.
    spacing: Any = pre_tokenizers.Metaspace(" ", prepend_scheme="first", split=False)
    if vocabulary.word_rows:
        # Each token gets a space of its own on both sides, so an added token matches nothing but a whole word.
        rules += [normalizers.Strip(), replace(r"\s+", "  "), normalizers.Prepend(" "), replace(r"\S\K\z", " ")]
        spacing = pre_tokenizers.Split(Regex(r" (?!\S)"), "removed")
    backend.normalizer = normalizers.Sequence(rules)
    backend.pre_tokenizer = pre_tokenizers.Sequence([spacing, *filter(None, [backend.pre_tokenizer])])
    backend.add_tokens([AddedToken(f" {word}", normalized=True) for word in vocabulary.word_rows])
    backend.no_truncation()
    backend.no_padding()
    return backend


def _check_tokenizer(exported: Any, rows: list[int], vocabulary: PieceVocabulary, preprocessor: Preprocessor) -> None:
    words = [*list(vocabulary.tokenizer.get_added_vocab())[-3:], *list(vocabulary.word_rows)[-3:]]
    for text in (*_PROBES, " ".join(f"{word.title()}," for word in words), "A long one. " * vocabulary.limit):
        premise, body, _, truncated = preprocessor.tokens(text)
        token_ids = [vocabulary.row(preprocessor.word(token)) for token in premise + body]
        ours, *more_windows = vocabulary.windows_of(token_ids, len(premise))
        theirs = exported([text], truncation=True)["input_ids"][0]
        is_comparable = not (more_windows or (premise and truncated))
        if is_comparable and [rows[piece] for piece in theirs] != [row for row, *_ in ours]:
            raise _refusal(f"its tokenizer cannot be made to read {preview([text])} as robustemb does")


def _refusal(reason: str) -> RobustembError:
    return RobustembError(
        f"In transformers this model would give other answers: {reason}. Serve it with `Classifier.load`, or train "
        "on an encoder of the BERT or RoBERTa families."
    )
