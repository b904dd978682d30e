"""Generated vectors and a generated corpus. Nothing here is real language."""

import contextlib
import http.server
import threading
from pathlib import Path

import numpy as np
import pytest

from robustemb import Dataset, Embeddings

STORED = Path(__file__).parent / "data"
SHARED = Path(__file__).parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data is not beside this checkout")


def random_vectors(words, dim=16, seed=0):
    words = [f"w{n}" for n in range(words)] if isinstance(words, int) else words
    return Embeddings(words, np.random.default_rng(seed).normal(size=(len(words), dim)))


def triples(count):
    """Synonyms w0-w1-w2, w3-w4-w5, and so on."""
    return {f"w{n}": [f"w{n // 3 * 3 + k}" for k in range(3) if k != n % 3] for n in range(3 * count)}


def assert_same(a, b):
    assert a.words == b.words
    np.testing.assert_array_equal(a.vectors, b.vectors)


class Task:
    """A generated task in which synonyms mislead.

    Texts hold cues (`up3`, `down1`) among filler. Each cue has two synonyms that no text contains, and whose vectors
    lean towards the other class.
    """

    def __init__(self, seed=0, dim=16):
        random = np.random.default_rng(seed)
        self.filler = [f"x{n}" for n in range(60)]
        self.cues = {label: [f"{label}{n}" for n in range(4)] for label in ("down", "up")}
        self.synonyms = {cue: [f"{cue}a", f"{cue}b"] for cues in self.cues.values() for cue in cues}
        self.synonyms |= {word: [f"{word}a"] for word in self.filler[:10]}
        rows = {word: random.normal(size=dim) * 0.5 for word in self.filler}
        rows |= {f"{word}a": rows[word] + random.normal(size=dim) * 0.2 for word in self.filler[:10]}
        for sign, cues in zip((-1, 1), self.cues.values(), strict=True):
            for cue in cues:
                noise = random.normal(size=(3, dim)) * 0.1
                noise[:, 0] += sign * np.array([3, -3, -3])  # loud, and turned round by a swap
                noise[:, 1] += sign * 1.0  # quiet, and kept by a swap
                noise[:, 2] += 1.5
                rows |= dict(zip([cue, *self.synonyms[cue]], noise, strict=True))
        self.vectors = Embeddings(list(rows), np.array(list(rows.values())))

    def data(self, size, seed=0, length=10):
        random = np.random.default_rng(seed)
        labels = [("down", "up")[n % 2] for n in range(size)]
        texts = []
        for label in labels:
            words = [*random.choice(self.filler, length - 2), *random.choice(self.cues[label], 2)]
            texts.append(" ".join(random.permutation(words)).capitalize() + ".")
        return Dataset(texts, labels)


@contextlib.contextmanager
def serving(folder, respond=None):
    """A real web server on loopback. `respond(handler)` may answer in its place. Yields its URL and its requests."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=str(folder))

        def do_GET(self):
            asked.append(self.path)
            if not (respond and respond(self)):
                super().do_GET()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()
