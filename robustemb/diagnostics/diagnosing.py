"""`diagnose`: what is fused in a vector file, what is still open, and what it cost."""

import os
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from robustemb import synonyms as synonym_sets
from robustemb._utils.files import StrPath, check_output
from robustemb._utils.progress import stage
from robustemb.data import DataSource, as_dataset
from robustemb.data.word_labels import WordLabels
from robustemb.diagnostics import damage, measures, probe, report, verdict
from robustemb.diagnostics import words as single
from robustemb.diagnostics.diagnosis import Diagnosis, VectorFile
from robustemb.diagnostics.similarity import Ratings
from robustemb.diagnostics.study import Study, View
from robustemb.embeddings import Embeddings
from robustemb.embeddings import sources as vector_sources
from robustemb.errors import RobustembError, listing, warn
from robustemb.synonyms.language import is_foreign, warn_of_foreign
from robustemb.synonyms.table import SynonymSet, edges, union, words_of
from robustemb.text.normalising import lower_case


def diagnose(
    vectors: vector_sources.VectorSource,
    before: "vector_sources.VectorSource | None" = None,
    *,
    synonyms: synonym_sets.SynonymSources | None = None,
    data: DataSource | None = None,
    words: Iterable[str] = (),
    similarity: StrPath | Iterable[StrPath] = (),
    html: StrPath | None = None,
    encoding: str = "utf-8",
) -> dict[str, Any]:
    """Measure any vectors, alone or against their original, and give what `robustemb diagnose --json` prints.

    With labelled `data`, it also measures what the fused words cost that task, and the verdict follows from that.
    """
    return asdict(examine(vectors, before, synonyms, data, words, similarity, html, encoding))


def examine(
    vectors: vector_sources.VectorSource,
    before: "vector_sources.VectorSource | None",
    synonyms: synonym_sets.SynonymSources | None,
    data: DataSource | None,
    words: Iterable[str],
    similarity: StrPath | Iterable[StrPath],
    html: StrPath | None,
    encoding: str,
) -> Diagnosis:
    files = [similarity] if isinstance(similarity, str | os.PathLike) else list(similarity)
    if html is not None:
        check_output(Path(html), [vectors, before, data, *files, *synonym_sets.as_list(synonyms)])
    ratings = [Ratings.read(Path(file), encoding) for file in files]
    dataset = None if data is None else probe.sample(as_dataset(data, "train"))
    sets = synonym_sets.load_all(synonyms, encoding)
    now = vector_sources.load(vectors, encoding=encoding)
    earlier = None if before is None else vector_sources.load(before, encoding=encoding)
    sets = sets or _default_sets(now)
    warn_of_foreign(sets, now)
    asked = list(dict.fromkeys(lower_case(word) for word in ([words] if isinstance(words, str) else words)))

    with stage("Measuring"):
        table, opposites, labels = union(sets), synonym_sets.antonyms().table, dataset and WordLabels(dataset)
        wanted = words_of(table).union(words_of(opposites), damage.WORDS, asked, *(each.words() for each in ratings))
        study = Study.of(now, earlier, wanted.union(labels.tallies if labels else ()))
        if unknown := [word for word in asked if word not in study.index]:
            raise RobustembError(f"There is no vector for {listing(unknown)}, in any letter case.")
        pairs, antonyms = edges(table, study.index), edges(opposites, study.index)
        apart = measures.contrasts(study, pairs, antonyms)
        contrasts = {kind: study.compare(partial(measures.spread, study, rows)) for kind, rows in apart.items()}
        closeness = [measures.closeness(study, each, apart["near"], _seen(each, now)) for each in sets]
        harm = damage.assess(study, pairs, antonyms)
        task = probe.assess(study, pairs, dataset, labels) if dataset and labels else None
        cost = verdict.of_task(task) if task else verdict.of_meaning(harm, contrasts["antonyms"].after)
        result = Diagnosis(
            verdict=[*map(verdict.of_set, closeness), cost],
            vectors=_describe(vectors, now, study.after),
            before=_describe(before, earlier, study.original) if earlier else None,
            task=task,
            synonyms=closeness,
            contrasts=contrasts,
            damage=harm,
            similarity=[each.correlate(study) for each in ratings],
            neighbors_kept=damage.surviving_neighbors(study),
            words=[single.describe(study, word, table) for word in asked],
            map=single.chart(study, asked, sets[0].table),
        )
    if html is not None:
        report.write(result, Path(html))
    return result


def _default_sets(embeddings: Embeddings) -> list[SynonymSet]:
    """The sets in the record, else `train`'s default; and in English the widest, which most were not trained on."""
    sets = {}
    for identity in embeddings.record.get("synonyms") or synonym_sets.DEFAULT:
        try:
            found = synonym_sets.find_again(identity)
            sets[found.sha256] = found
        except RobustembError as error:
            warn(f"Leaving out {identity['name']}. {error}")
    widest = synonym_sets.load_synonyms(synonym_sets.WIDEST_FIRST[0])
    if not (sets and is_foreign(widest, embeddings)):
        sets[widest.sha256] = widest
    return list(sets.values())


def _seen(synonyms: SynonymSet, embeddings: Embeddings) -> bool | None:
    recorded = embeddings.record.get("synonyms")
    return any(synonyms.sha256 == each["sha256"] for each in recorded) if recorded else None


def _describe(source: object, embeddings: Embeddings, view: View) -> VectorFile:
    name = Path(source).name if isinstance(source, str | os.PathLike) else "Vectors"
    return VectorFile(name, len(embeddings), embeddings.dim, view.scale)
