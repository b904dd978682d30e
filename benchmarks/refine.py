"""Refinement against the paper's schedule written plainly in torch. On CUDA it needs only torch, SciPy and NumPy.

python benchmarks/refine.py glove.100k.txt --reviews imdb/train.csv.gz [--device cuda] [--synonyms FILE]
"""

import argparse

import numpy as np
import torch
from common import ratio, seconds, table

import robustemb
from robustemb.text import tokenize

PAPER_STEPS = 15_640  # 20 epochs of 25,000 reviews in batches of 32
WORDS, BATCH, TOKENS, SYNONYMS, NEGATIVES, ALPHA = 50_000, 32, 512, 8, 8, 6.0


def paper_step(
    vectors: robustemb.Embeddings, synonyms: dict[str, tuple[str, ...]], texts: list[str], device: str
) -> float:
    """Seconds for the triplet loss of one padded batch, its gradient, and Adam's step on the whole matrix."""
    index = {word: row for row, word in enumerate(vectors.words[:WORDS])}

    def padded(words: list[str] | tuple[str, ...], length: int) -> list[int]:
        return ([index[word] for word in words if word in index] + [0] * length)[:length]

    related = torch.tensor([padded(synonyms.get(word, ()), SYNONYMS) for word in index], device=device)
    batch = torch.tensor([padded(tokenize(text), TOKENS) for text in texts[:BATCH]], device=device)
    embedding = torch.nn.Embedding.from_pretrained(torch.tensor(vectors.vectors[:WORDS]), freeze=False).to(device)
    adam = torch.optim.Adam(embedding.parameters(), 5e-4)

    def step() -> float:
        words, real = embedding(batch)[:, :, None], related[batch] > 0
        near = ((words - embedding(related[batch])).norm(dim=3) * real).sum(dim=2) / real.sum(dim=2).clamp(min=1)
        negatives = torch.randint(len(index), (*batch.shape, NEGATIVES), device=device)
        far = (words - embedding(negatives)).norm(dim=3).clamp(max=ALPHA).mean(dim=2)
        loss = (near - far + ALPHA)[batch > 0].mean()
        adam.zero_grad()
        loss.backward()
        adam.step()
        return embedding.weight[0, 0].item()  # waits for a GPU

    return seconds(step, 4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("glove", help="a vector file, or a .npz with `words` and `vectors`")
    parser.add_argument("--reviews", required=True)
    parser.add_argument("--synonyms", default="counter-fitted")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    if arguments.glove.endswith(".npz"):
        arrays = np.load(arguments.glove)
        vectors = robustemb.Embeddings(arrays["words"].tolist(), arrays["vectors"])
    else:
        vectors = robustemb.load(arguments.glove)
    synonyms = robustemb.load_synonyms(arguments.synonyms)
    ours = seconds(lambda: robustemb.train(vectors, synonyms=synonyms, device=arguments.device), 2)
    step = paper_step(vectors, synonyms.table, robustemb.read_dataset(arguments.reviews).texts, arguments.device)
    work = f"Refine on {arguments.device}; a plain step takes {step:.2f} s"
    table(["Work", "Ours", "The paper's schedule", "Ratio"], [ratio(work, ours, step * PAPER_STEPS)])
