"""Why the common words of a data set share a vector: a row of the source, a listed pair, or a chain of pairs.

python benchmarks/chains.py banking77/train.csv.gz glove.h5 robust-glove robust-glove-3
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations

from common import table

import robustemb
from robustemb.synonyms.table import union
from robustemb.text import is_word, tokenize

CAUSES = ["One row in the source", "A set lists them", "Only a chain joins them"]
FEWEST_TIMES = 10


def rows(data: str, source: str, names: list[str]) -> Iterator[list[object]]:
    counts = Counter(token for text in robustemb.read_dataset(data).texts for token in tokenize(text))
    common = [word for word, count in counts.items() if count >= FEWEST_TIMES and is_word(word)]
    original = robustemb.load(source)
    listed = union([robustemb.load_synonyms(name) for name in ("counter-fitted", "wordnet")])

    def cause(a: str, b: str) -> str:
        if a in original and b in original and (original[a] == original[b]).all():
            return CAUSES[0]
        return CAUSES[1] if b in listed.get(a, ()) or a in listed.get(b, ()) else CAUSES[2]

    for name in names:
        vectors, groups = robustemb.load(name), defaultdict(list)
        for word in filter(vectors.__contains__, common):
            groups[vectors[word].tobytes()].append(word)
        pairs = Counter(cause(*pair) for group in groups.values() for pair in combinations(group, 2))
        sharing = sum(len(group) for group in groups.values() if len(group) > 1)
        yield [name, f"{sharing} of {len(common)}", *(pairs[each] for each in CAUSES)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("source")
    parser.add_argument("names", nargs="+")
    table(["Vectors", "Words that share a vector", *CAUSES], rows(**vars(parser.parse_args())))
