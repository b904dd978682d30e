"""Which texts `fit` trains on, and what it has to say of their words."""

import math
from typing import NamedTuple

import numpy as np

from robustemb._utils.progress import log
from robustemb.data import Dataset, DataSource, as_dataset
from robustemb.embeddings import Floats, Ints
from robustemb.errors import RobustembError, listing, warn
from robustemb.models.neural.corpus import Corpus
from robustemb.models.vocabulary import PAD_ID, Vocabulary
from robustemb.text import Text, is_word
from robustemb.threats import Synonyms


class Split(NamedTuple):
    """All texts with the index of their class, and which of them are for what."""

    texts: list[Text]
    targets: list[int]
    training: Ints
    validation: Ints


def split(dataset: Dataset, validation: DataSource | None, labels: list[str], share: float, seed: int) -> Split:
    targets, everything = dataset.targets(labels), np.arange(len(dataset))
    if validation is not None:
        other = as_dataset(validation, "dev")
        log.info("Validating on %s", other)
        held = len(dataset) + np.arange(len(other))
        return Split(dataset.texts + other.texts, targets + other.targets(labels), everything, held)
    # The same share of each class, leaving every class a text to train on.
    shuffled = np.random.default_rng(seed).permutation(everything)
    ordered = shuffled[np.argsort(np.array(targets)[shuffled], kind="stable")]
    classes = np.split(ordered, np.bincount(targets).cumsum()[:-1])
    held = np.concatenate([rows[1:][: math.ceil(share * len(rows))] for rows in classes])
    if not len(held):
        raise RobustembError("No label occurs twice, so there is nothing to validate on. Check `label_column=`.")
    return Split(dataset.texts, targets, np.setdiff1d(everything, held), held)


def class_weights(targets: Ints, classes: int, balance: float) -> Floats | None:
    """Whose mean over these texts is 1."""
    if not balance:
        return None
    weights = np.bincount(targets, minlength=classes).clip(min=1.0) ** -balance
    return (weights / weights[targets].mean()).astype(np.float32)


def report_coverage(corpus: Corpus, vocabulary: Vocabulary, synonyms: Synonyms) -> None:
    counts = {token: n for token, n in corpus.counts().items() if is_word(token)}
    total = max(1, sum(counts.values()))
    unknown = sorted(
        (word for word in counts if vocabulary.row(corpus.preprocessor.word(word)) == PAD_ID),
        key=lambda word: -counts[word],
    )
    missing, covered = (
        sum(counts[word] for word in words) / total for words in (unknown, filter(synonyms.replacements, counts))
    )
    examples = f" ({len(unknown):,} distinct: {listing(unknown)})" if unknown else ""
    log.info("Words without a vector: %.1f%%%s. Words with synonyms: %.1f%%", 100 * missing, examples, 100 * covered)
    if truncated := corpus.truncated.sum():
        log.info("%s text(s) are cut to their first %d tokens", f"{truncated:,}", corpus.preprocessor.max_tokens)
    if len(unknown) == len(counts):
        raise RobustembError("No word of the data has a vector. Check the language of the vectors, and `text_column=`.")
    if missing > 0.25:
        warn(f"{missing:.0%} of the data's words have no vector. Vectors with a larger vocabulary will do better.")
    if synonyms.config.sets and not covered:
        warn("No word of the data has a synonym, so there is nothing to defend against.")
