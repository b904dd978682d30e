"""Collect the figures for the pretrained vectors' cards, from docs/results/ and from `diagnose`.

python benchmarks/cards.py robust-glove-4 --similarity simlex999.tsv men3000.tsv && python -m scripts cards
"""

import argparse
import json
from pathlib import Path

import robustemb
from robustemb._utils.files import sha256
from robustemb.embeddings import sources as vector_sources

RESULTS = Path(__file__).parents[1] / "docs" / "results" / "cpu"
METHOD = """\
A standard CNN on the frozen file, trained on IMDB (Maas et al. 2011) by `robustemb reproduce pretrained`
({machine}).
Clean accuracy is on all 25,000 test reviews, and the certificate on {certified:,}. The attack is `greedy`, on 1,000
(seed 0), changing up to 25% of the words with no query limit. Ranges are 95% intervals.
"""


def figure(result: dict, key: str) -> str:
    return "{:.1f} ({:.1f}–{:.1f})".format(*(100 * share for share in (result[key], *result[f"{key}_interval"])))


def lines(name: str, similarity: list[str]) -> list[str]:
    path = RESULTS / f"ours-imdb-cnn-standard-vectors={name}-seed=0.json"
    run = json.loads(path.read_text())
    if run["vectors"]["sha256"] != sha256(vector_sources.locate(name)):
        raise SystemExit(f"{path} was measured on another file. Delete it, and run `reproduce pretrained` again.")
    found = robustemb.diagnose(name, similarity=similarity, synonyms=list(run["evaluations"]))
    rows = [
        f"| `{each['name']}` | {'yes' if each['seen'] else 'no'} | {figure(result, 'clean')} | "
        f"{figure(result['attacks']['greedy'], 'accuracy')} | {figure(result, 'certified')} |"
        for each, result in zip(found["synonyms"], run["evaluations"].values(), strict=True)
    ]
    meaning = " and ".join(f"{each['after']:.3f} on {Path(each['name']).stem}" for each in found["similarity"])
    return [
        *METHOD.format(**run, certified=run["evaluations"]["counter-fitted"]["proofs"]["texts"]).splitlines(),
        "",
        "| Synonyms | Refined on | Clean | After attack | Certified |",
        "|---|---|---|---|---|",
        *rows,
        "",
        f"Spearman's correlation with human ratings (Hill et al. 2015; Bruni et al. 2014) is {meaning}.",
        f"The largest group of fused words has {found['damage']['largest_groups'][0]['size']:,}.",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--similarity", nargs="+", required=True)
    given = parser.parse_args()
    path = vector_sources.shipped_file("figures.json")
    figures = {sha256(vector_sources.locate(name)): lines(name, given.similarity) for name in given.names}
    path.write_text(json.dumps(json.loads(path.read_bytes()) | figures, indent=1) + "\n")
