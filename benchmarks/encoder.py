"""A training step on a random encoder of BERT's size, in float32 and in mixed precision. It needs no download.

python benchmarks/encoder.py [--device cuda] [--texts 32] [--length 128]
"""

import argparse
import itertools

import numpy as np
import torch
import transformers
from common import seconds, table

from robustemb import load_synonyms
from robustemb._utils.devices import pick_device
from robustemb.models.neural.batcher import Batcher
from robustemb.models.neural.corpus import Corpus
from robustemb.models.transformer.bert import Bert
from robustemb.text import Preprocessor
from robustemb.threats import Synonyms, ThreatConfig, Threats
from robustemb.training.loop import Trainer
from robustemb.training.recipe import resolve
from robustemb.training.settings import FitSettings

WORDS = [f"w{n}" for n in range(30_000)]
SWAPS = Synonyms(ThreatConfig([load_synonyms({word: WORDS[n + 1 : n + 5] for n, word in enumerate(WORDS) if n % 2})]))


def step(name: str, precision: str, device: str, texts: list[str]) -> tuple[float, float, torch.Tensor]:
    """Its seconds, its loss, and the gradient of the encoder."""
    torch.manual_seed(0)
    pieces = {piece: n for n, piece in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])}
    encoder = transformers.BertForSequenceClassification(transformers.BertConfig())
    model = Bert(encoder, transformers.BertTokenizer(pieces), 0, {}).eval()  # no dropout, so that the two compare
    recipe, defense, _ = resolve(FitSettings(model="bert", defense=name, precision=precision), len(texts))
    corpus, every = Corpus(texts, Preprocessor(recipe.max_tokens)), np.arange(len(texts))
    defense.prepare(model, SWAPS, corpus.counts())
    trainer = Trainer(model.to(device), defense, recipe)
    batch = Batcher(corpus, model.vocabulary, Threats([SWAPS]), every % 2).batch(every).to(model.device)
    loss = trainer.backpropagate(batch, 0).item()
    gradient = torch.cat([each.grad.flatten() for each in encoder.parameters() if each.grad is not None]).double()
    return seconds(lambda: trainer.backpropagate(batch, 0).item(), 1 if device == "cpu" else 5), loss, gradient


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--texts", type=int, default=32)
    parser.add_argument("--length", type=int, default=128)
    arguments = parser.parse_args()
    device = pick_device(arguments.device)
    texts = list(map(" ".join, np.random.default_rng(0).choice(WORDS, (arguments.texts, arguments.length))))

    def rows(name: str) -> list[list[str]]:
        found = {precision: step(name, precision, device, texts) for precision in ("float32", "bfloat16")}
        cosines = {key: torch.cosine_similarity(each[2], found["float32"][2], dim=0) for key, each in found.items()}
        return [[name, key, f"{each[0]:.3g} s", f"{each[1]:.4f}", f"{cosines[key]:.4f}"] for key, each in found.items()]

    print("On", device if device == "cpu" else torch.cuda.get_device_name(device))
    headings = ["Defense", "Precision", "Forward and backward", "Loss", "Cosine of the gradient to float32's"]
    table(headings, itertools.chain.from_iterable(map(rows, ["standard", "ftml", "ascl"])))
