"""Generated vectors, stored files and a web server."""

import contextlib
import http.server
import threading
from pathlib import Path

import numpy as np
import pytest

from robustemb import Embeddings, load_synonyms
from robustemb.models.neural.loader import TokenizedCorpus
from robustemb.text import Preprocessor
from robustemb.threats import Synonyms, ThreatConfig, Threats
from robustemb.training import presets
from robustemb.training.neural import make_defense
from robustemb.training.presets import FitSettings

STORED = Path(__file__).parent / "stored"
SHARED = Path(__file__).parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data is not beside this checkout")


def random_vectors(words, dim=16, seed=0):
    words = [f"w{n}" for n in range(words)] if isinstance(words, int) else words
    return Embeddings(words, np.random.default_rng(seed).normal(size=(len(words), dim)))


def triples(count):
    """Synonyms w0-w1-w2, w3-w4-w5, and so on."""
    return {f"w{n}": [f"w{n // 3 * 3 + k}" for k in range(3) if k != n % 3] for n in range(3 * count)}


def swapping(table, share=None):
    return Synonyms(ThreatConfig([load_synonyms(table)] if table else [], share))


def defense_of(name, **options):
    """A defense with its usual settings, or with those of `options` that it takes."""
    model = "bert" if name == "readings" else "bilstm"
    return make_defense(FitSettings(defense=name, **presets.defaults(model, name) | options))


def batcher_of(texts, vocabulary, synonyms=None, labels=0):
    corpus = TokenizedCorpus(texts, Preprocessor(9999))
    return corpus.loader(vocabulary, synonyms and Threats([swapping(synonyms)]), labels)


def assert_same(a, b):
    assert a.words == b.words
    np.testing.assert_array_equal(a.vectors, b.vectors)


def contents(folder):
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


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
