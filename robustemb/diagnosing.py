"""`diagnose`: measures word vectors, and reports what was found."""

import os
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from robustemb import synonyms as synonym_sets
from robustemb._utils.files import StrPath, check_output
from robustemb._utils.stored import Json
from robustemb.data import DataSource
from robustemb.diagnostics.diagnosis import Diagnosis, measure
from robustemb.embeddings.sources import VectorSource
from robustemb.reporting import diagnosis as report


def diagnose(
    vectors: VectorSource,
    before: "VectorSource | None" = None,
    *,
    synonyms: synonym_sets.SynonymSources | None = None,
    data: DataSource | None = None,
    words: Iterable[str] = (),
    similarity: StrPath | Iterable[StrPath] = (),
    html: StrPath | None = None,
    encoding: str = "utf-8",
) -> Json:
    """Measure which synonyms are fused in any vectors, which are still open to a swap, and what that cost.

    Args:
        vectors: Whatever `load` takes.
        before: The original vectors. Each figure then has a `before` beside its `after`.
        synonyms: The synonym sets. The default is those in the vectors' record, and wordnet-all.
        data: Labelled texts, on which a linear probe measures what the fused words cost that task.
        words: Words whose synonyms and neighbours are shown.
        similarity: Files of word pairs with human ratings, such as SimLex-999.
        html: A self-contained page to write.
        encoding: That of the text files.

    Returns:
        What `robustemb diagnose --json` prints. Its keys are the fields of `Diagnosis`: `verdict`, `vectors`,
        `before`, `task`, `synonyms`, `contrasts`, `damage`, `similarity`, `neighbors_kept`, `words`, `map`.

    Example:
        >>> found = robustemb.diagnose("robust.h5", before="glove.txt", html="vectors.html")
        >>> [finding["title"] for finding in found["verdict"]]
    """
    return asdict(
        examine(vectors, before, similarity, html, synonyms=synonyms, data=data, words=words, encoding=encoding)
    )


def examine(vectors: Any, before: Any, similarity: Any, html: StrPath | None, **options: Any) -> Diagnosis:
    """Measure, and write the page if `html` names one."""
    files = [similarity] if isinstance(similarity, str | os.PathLike) else list(similarity)
    if html is not None:
        check_output(Path(html), [vectors, before, options["data"], *files], signature=report.SIGNATURE)
    result = measure(vectors, before, similarity=files, **options)
    if html is not None:
        report.write(result, Path(html))
    return result
