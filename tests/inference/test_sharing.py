"""One classifier in several threads and processes."""

import json
import multiprocessing
import os
import pickle
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import pytest

from releases.version_2 import FOLDER, load, odd_texts
from robustemb import Classifier
from robustemb.models import word_level
from robustemb.models.neural import numpy_model
from serving_page import code_under

BATCHES = [odd_texts(120)[start::12] for start in range(12)]
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")


def in_full(batches):
    return [[each.as_dict() for each in batch] for batch in batches]


@pytest.fixture
def restless(monkeypatch):
    """Threads take turns at every chance, and clear away each other's remembered words."""
    monkeypatch.setattr(numpy_model, "_CACHE_BYTES", 1000)
    monkeypatch.setattr(word_level, "_CACHED_TOKENS", 5)
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.parametrize("method", ["predict", "certify"])
@pytest.mark.parametrize("name", ["cnn", "votes", "evidence"])
def test_threads(restless, name, method):
    with ThreadPoolExecutor(4) as pool:
        found = in_full(pool.map(getattr(load(name), method), BATCHES))
    assert found == in_full(map(getattr(load(name), method), BATCHES))


@pytest.mark.parametrize("start", [pytest.param("fork", marks=needs_fork), "spawn"])
def test_workers_get_it_by_pickle_and_need_no_folder(start):
    models = [Classifier.load(shutil.copytree(FOLDER / name, f"models/{name}")) for name in ("cnn-pruned", "evidence")]
    shutil.rmtree("models")
    expected = [in_full(map(model.predict, BATCHES)) for model in models]
    with ProcessPoolExecutor(2, multiprocessing.get_context(start)) as pool:
        assert [in_full(pool.map(model.predict, BATCHES, timeout=120)) for model in models] == expected


@pytest.mark.parametrize("name", ["cnn", "bilstm", "bert"])
def test_a_model_that_was_just_trained_can_be_pickled(fit_task, task, name):
    model, texts = fit_task(model=name, defense="standard", epochs=1), task.data(9).texts
    assert pickle.loads(pickle.dumps(model)).predict(texts) == model.predict(texts)


@needs_fork
@pytest.mark.parametrize("name", ["cnn", "evidence"])
def test_the_server_of_the_docs(name):
    shutil.copytree(FOLDER / name, "model")
    Path("server.py").write_text(code_under("A server") + "\nmodel.predict(['used before the fork'])")
    with socket.create_server(("127.0.0.1", 0)) as listening:
        options = f"--preload --workers 2 --threads 4 --bind fd://{listening.fileno()} --no-control-socket server:app"
        server = subprocess.Popen([sys.executable, "-m", "gunicorn", *options.split()], pass_fds=[listening.fileno()])
        address = listening.getsockname()

    def post(body):
        connection = HTTPConnection(*address, timeout=60)
        connection.request("POST", "/", body, {"Connection": "close"})
        return connection.getresponse()

    def ask(texts):
        return json.load(post(json.dumps(texts)))

    try:
        with ThreadPoolExecutor(8) as clients:
            assert list(clients.map(ask, BATCHES * 5)) == in_full(map(load(name).predict, BATCHES)) * 5
        for bad in '{"text": "free cash"}', '"free cash"', "[1]", "null", "[", b"\xff", "", "[" * 100_000:
            assert post(bad).status == 400, bad
    finally:
        server.terminate()
        server.wait(60)
