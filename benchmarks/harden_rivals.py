"""Other ways to harden an encoder, which benchmarks/harden.py measures beside ours. Each gives the words' vectors."""

import numpy as np
import torch
from torch.nn.functional import cosine_similarity
from torch.nn.utils.rnn import pad_sequence

import robustemb
from robustemb.embeddings.geometry import unit
from robustemb.hardening.fusing import settle
from robustemb.hardening.measuring import Twins
from robustemb.synonyms.table import union

STEPS, BATCH, RATE = 50, 32, 0.01


def ftml(words, sets):
    """Whole words refined by `train`, as word vectors are. Words that fuse get the mean of their old lengths."""
    first = {number: word for word, number in words.numbers.items()}
    order = np.argsort(-words.graph.frequency, kind="stable")
    directions = robustemb.Embeddings([first[n] for n in order], unit(words.graph.vectors[order]))
    refined = unit(robustemb.train(directions, synonyms=sets).vectors[order.argsort()])
    group = np.unique(refined.round(3), axis=0, return_inverse=True)[1]
    return refined * np.linalg.norm(settle(words.graph, group, tension=0), axis=1, keepdims=True)


def canonical(words, group):
    """What the layers get from a normaliser that writes each word as the commonest of its group."""
    order = np.argsort(-words.graph.frequency, kind="stable")
    heads = order[np.unique(group[order], return_index=True)[1]]
    return words.graph.vectors[heads[group]]


def distilled(words, group, encoder, texts, sets):
    """Our rows, still shared, then trained so that a text and its twin both get the original's vector for the text."""
    start = torch.from_numpy(words.filled(settle(words.graph, group)))
    shared = np.arange(len(start))
    shared[words.rows] = words.rows[np.unique(group, return_index=True)[1]][group]
    change = torch.nn.Embedding.from_pretrained(torch.zeros_like(start), freeze=False, sparse=True)
    optimiser = torch.optim.SparseAdam(change.parameters(), RATE)
    scale = start.std(dim=1, keepdim=True)
    layers = None if encoder.static else encoder.model[0].auto_model.eval().requires_grad_(False)

    def embed(batch):
        read = words.tokenizer.encode_batch(batch, add_special_tokens=not encoder.static)
        ids = pad_sequence([torch.from_numpy(shared[each.ids]) for each in read], batch_first=True, padding_value=-1)
        mask, ids = ids >= 0, ids.clamp(min=0)
        rows = start[ids] + scale[ids] * change(ids)
        rows = layers(inputs_embeds=rows, attention_mask=mask).last_hidden_state if layers else rows
        return (rows * mask[..., None]).sum(dim=1)

    random, swaps, texts = np.random.default_rng(0), union(sets), sorted(texts, key=len)
    for step in range(STEPS):
        first = random.integers(len(texts) - BATCH // 2)
        twins = Twins.of(texts[first : first + BATCH // 2], swaps, step)
        wanted = torch.from_numpy(encoder.encode(twins.plain)).repeat(2, 1)
        optimiser.zero_grad()
        (-cosine_similarity(embed(twins.plain + twins.swapped), wanted).mean()).backward()
        optimiser.step()
    return (start + scale * change.weight.detach()).numpy()[shared[words.rows]]
