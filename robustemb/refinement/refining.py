"""`train`: word vectors in, robust word vectors out."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from robustemb import synonyms as synonym_sets
from robustemb._utils.devices import pick_device
from robustemb._utils.files import StrPath, digest, sha256
from robustemb._utils.progress import stage
from robustemb._utils.version import __version__
from robustemb.data import Dataset, DataSource, as_dataset
from robustemb.data.word_labels import Distinction, WordLabels, parts_of
from robustemb.embeddings import Embeddings, Floats, formats
from robustemb.embeddings import sources as vector_sources
from robustemb.embeddings.excerpts import excerpt
from robustemb.embeddings.geometry import typical_distance
from robustemb.embeddings.patch import Patch, provenance, replace_vectors
from robustemb.errors import RobustembError, warn
from robustemb.refinement.by_labels import ToldApart
from robustemb.refinement.by_meaning import Contrasts, Unrelated, with_kinds_opposed
from robustemb.refinement.corpus import count_words
from robustemb.refinement.grouping import Rule, regroup
from robustemb.refinement.optimise import minimise
from robustemb.refinement.problem import Problem, words_needed
from robustemb.refinement.settings import TrainSettings
from robustemb.refinement.summary import summarise, warn_if_alphabetical, warn_of_result
from robustemb.synonyms.language import warn_of_foreign
from robustemb.synonyms.table import SynonymSet
from robustemb.text.normalising import lower_case

# A model learns longer vectors sooner, and with shorter ones leans more on the words that cannot be swapped.
_LENGTH_WITHOUT_LABELS = 0.55


def train(
    vectors: vector_sources.VectorSource,
    output: StrPath | None = None,
    *,
    synonyms: synonym_sets.SynonymSources | None = None,
    antonyms: synonym_sets.SynonymSource | None = None,
    data: DataSource | None = None,
    keep_meaning: bool = False,
    corpus: StrPath | Iterable[str] | None = None,
    protect: Iterable[str] = (),
    format: str | None = None,
    encoding: str = "utf-8",
    **settings: Any,
) -> Embeddings:
    """Refine word vectors so that synonyms fuse, and write them to `output` if one is given.

    Labelled `data` keeps apart the words that its labels tell apart, and serves as the corpus if there is none.
    `keep_meaning` keeps apart negations, numbers, opposites, and words that only a chain of synonyms joins.
    `settings` are the options of `robustemb train`, with underscores. Vectors passed in memory are left as they are.
    """
    chosen = TrainSettings.of(settings)
    chosen = replace(chosen, device=pick_device(chosen.device))
    path = vector_sources.locate(vectors) if isinstance(vectors, str | os.PathLike) else None
    if output is not None:
        formats.check_target(Path(output), format, path, data, corpus, antonyms, *synonym_sets.as_list(synonyms))
    sets = synonym_sets.load_all(synonyms, encoding)
    sets, shortfall = (sets, None) if sets else _default_sets(vectors)
    opposites = synonym_sets.load_antonyms(antonyms or synonym_sets.antonyms(), encoding=encoding)
    protected = {lower_case(word) for word in ([protect] if isinstance(protect, str) else protect)}
    dataset = None if data is None else as_dataset(data, "train")
    if dataset and corpus is None:
        corpus = (part for text in dataset.texts for part in parts_of(text))
    counts, corpus_hash = ({}, None) if corpus is None else count_words(corpus, encoding)

    source = excerpt(vectors, partial(words_needed, sets), output, format, encoding)
    embeddings = source.embeddings
    if dataset and (vectors if isinstance(vectors, Embeddings) else embeddings).record.get("synonyms"):
        warn("These vectors were refined before, and `data=` cannot part words that fused then. Pass the originals.")
    inputs: dict[str, Any] = {
        "vectors": {
            "name": path and Path(str(vectors)).name,
            "sha256": _hash(embeddings, path),
            "record": provenance(embeddings),
        },
        "antonyms": opposites.identity(),
        "corpus_sha256": corpus_hash,
        "protect": sorted(protected),
    }
    if dataset or keep_meaning:
        inputs |= {"data_sha256": dataset and digest(dataset.texts, dataset.labels), "keep_meaning": keep_meaning}
    if not counts:
        warn_if_alphabetical(embeddings)
    warn_of_foreign(sets, embeddings)
    problem = Problem.of(source, sets, opposites.table, protected, counts)
    unit = _unit(embeddings)
    chosen = chosen.resolved(
        typical_distance(embeddings.vectors, chosen.p), for_task=bool(dataset), keep_meaning=keep_meaning
    )
    refined, kept_apart = _refine(problem, chosen, unit, dataset, keep_meaning)

    summary = summarise(problem, refined, source.size, unit)
    warn_of_result(summary)
    patch = Patch.of(embeddings, problem.ranks[: problem.moving])
    rows = dict(zip(problem.words[: problem.moving], problem.rows.tolist(), strict=False))
    followed = replace_vectors(embeddings, rows, refined, chosen.case_variants)
    record = {
        "package": __version__,
        "synonyms": [each.identity() for each in sets],
        "inputs": inputs,
        "settings": asdict(chosen),
        "summary": replace(summary, case_variants=followed, shortfall=shortfall, kept_apart=kept_apart).to_record(),
        "patch": patch.to_record(),
    }
    return source.finish(record)


def _refine(
    problem: Problem, settings: TrainSettings, unit: float, dataset: Dataset | None, keep_meaning: bool
) -> tuple[Floats, list[Distinction] | None]:
    """The new vectors of the words that move, and what the labels kept apart."""
    from robustemb.refinement.smoothing import fused_pairs, smooth  # SciPy takes longer to import than all the rest

    rules: list[Rule] = []
    if keep_meaning:
        problem = with_kinds_opposed(problem)
        rules += Contrasts(problem), Unrelated(problem)
    if labels := dataset and ToldApart(problem, WordLabels(dataset)):
        rules.append(labels)
    with stage(f"Refining {problem.moving:,} words on {settings.device}", settings.steps) as advance:
        vectors = minimise(problem, settings, unit, advance)
        fused = fused_pairs(problem, vectors, unit)
        parts = regroup(problem, fused, rules) if rules else None
        refined = smooth(
            problem, vectors, problem.synonyms[fused], parts, settings, 1 if labels else _LENGTH_WITHOUT_LABELS
        )
    if not labels or parts is None:
        return refined, None
    # Words that came with one vector still have it, whatever the labels say.
    parted = fused & ~fused_pairs(problem, problem.after(refined), unit)
    return refined, labels.distinctions(problem.synonyms[parted], parts)


def _unit(embeddings: Embeddings) -> float:
    unit = typical_distance(embeddings.vectors)
    if not 0 < unit < float("inf"):
        raise RobustembError(f"The mean distance between these vectors is {unit}, so there is nothing to refine.")
    return unit


def _default_sets(vectors: object) -> tuple[list[SynonymSet], str | None]:
    named = vector_sources.PRETRAINED.get(vectors) if isinstance(vectors, str) else None
    if named and named.refine_on:
        return synonym_sets.load_all(named.refine_on), None
    return synonym_sets.default_sets()


def _hash(embeddings: Embeddings, path: Path | None) -> str:
    if path is not None and not path.is_dir():
        return sha256(path)
    running = hashlib.sha256("\n".join(embeddings.words).encode(errors="replace"))
    running.update(embeddings.vectors.data)
    return running.hexdigest()
