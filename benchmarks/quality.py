"""What `train` fuses and what meaning it keeps, for each synonym set and strength.

python benchmarks/quality.py glove.100k.txt --similarity simlex999.tsv men3000.tsv
"""

import argparse
from collections.abc import Iterator

import numpy as np
from common import table

import robustemb
from robustemb.embeddings.geometry import typical_distance
from robustemb.synonyms.table import edges, undirected, union

BOTH = ["counter-fitted", "wordnet"]
RUNS = [
    ([], {}),
    (["counter-fitted"], {}),
    (["wordnet"], {}),
    (BOTH, {}),
    (BOTH, {"strength": 0}),
    (BOTH, {"strength": 1}),
]
OPPOSITES = [("good", "bad"), ("love", "hate"), ("best", "worst")]


def measure(glove: robustemb.Embeddings, similarity: list[str]) -> Iterator[list[object]]:
    for names, settings in RUNS:
        sets = [robustemb.load_synonyms(name) for name in names or BOTH]
        vectors = robustemb.train(glove, synonyms=sets, **settings) if names else glove
        found = robustemb.diagnose(vectors, synonyms=sets, similarity=similarity)
        scale = typical_distance(vectors.vectors)
        a, b = undirected(edges(union(sets), vectors.index)).T
        fused = np.linalg.norm(vectors.vectors[a] - vectors.vectors[b], axis=1) < 0.05 * scale
        yield [
            (" + ".join(names) or "None: GloVe itself")
            + "".join(f", {key} {value}" for key, value in settings.items()),
            f"{fused.mean():.1%}",
            max((group["size"] for group in found["damage"]["largest_groups"]), default=1),
            *(f"{each['after']:.3f}" for each in found["similarity"]),
            *(f"{np.linalg.norm(vectors[a] - vectors[b]) / scale:.2f}" for a, b in OPPOSITES),
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("glove")
    parser.add_argument("--similarity", nargs="+", required=True)
    arguments = parser.parse_args()
    headings = ["Synonyms", "Pairs fused", "Largest group", *arguments.similarity, *map("–".join, OPPOSITES)]
    table(headings, measure(robustemb.load(arguments.glove), arguments.similarity))
