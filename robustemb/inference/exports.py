"""A classifier, or its vectors, in the form that another library takes."""

from pathlib import Path

from robustemb._utils import huggingface
from robustemb._utils.files import check_output, replacing
from robustemb.errors import RobustembError
from robustemb.models import MODELS
from robustemb.models.neural.base import NeuralModel
from robustemb.text import Preprocessor


def check_has_word_vectors(model: type[NeuralModel]) -> None:
    if model.default_encoder:
        raise RobustembError(
            "An encoder has vectors of word pieces, which are no use alone. Export it for transformers."
        )
    if not model.needs_vectors:
        raise RobustembError("This model has votes in place of word vectors.")


def save_transformers(model: NeuralModel, preprocessor: Preprocessor, folder: Path) -> None:
    check_is_transformer(type(model), recodes_words=bool(model.vocabulary.stored() or preprocessor.lexicon))
    check_output(folder, marker=huggingface.CONFIG)
    with replacing(folder) as new:
        model.save_transformers(new, preprocessor)


def check_is_transformer(model: type[NeuralModel], *, recodes_words: bool) -> None:
    if not model.default_encoder:
        able = ", ".join(name for name, kind in MODELS.items() if kind.default_encoder)
        raise RobustembError(f"Only {able} can be saved as a transformers model.")
    if recodes_words:
        raise RobustembError("This model replaces words before the tokenizer sees them, which transformers cannot do.")
