"""Vectors for English contractions. GloVe's tokenizer split most of them, so it has `i` and `'m`, but no `i'm`."""

import numpy as np

from robustemb.embeddings import Embeddings

_HOSTS = {
    "n't": "is are was were has have had do does did could would should must might need ai wo ca sha",
    "'m": "i",
    "'re": "you we they who what there",
    "'ve": "i you we they who could would should must might",
    "'ll": "i you he she it we they who that there this",
    "'d": "i you he she it we they who that there",
}
_MEANT = {"ai": "is", "wo": "will", "ca": "can", "sha": "shall"}


def added_to(glove: Embeddings) -> Embeddings:
    """With each missing one, plain and capitalised, after its ending's row: its parts' sum, at their mean length."""
    places, new = [], {}
    for ending, hosts in _HOSTS.items():
        for host in hosts.split():
            parts = np.stack([glove[_MEANT.get(host, host)], glove[ending]])
            made = parts.sum(axis=0) * (np.linalg.norm(parts, axis=1).mean() / np.linalg.norm(parts.sum(axis=0)))
            word = host + ending
            for spelling in (each for each in (word, word.capitalize()) if each not in glove):
                places.append(glove.index[ending] + 1)
                new[spelling] = glove[word] if word in glove.index else made
    spellings = np.insert(np.array(glove.words, object), places, list(new)).tolist()
    return Embeddings(spellings, np.insert(glove.vectors, places, list(new.values()), axis=0), glove.record)
