import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import torch

import two_processes


def launch(launcher, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    two = {
        "torch.distributed.run": f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}",
        "accelerate.commands.launch": f"--multi_gpu --num_processes 2 --main_process_port {port}",
    }
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [sys.executable, "-m", launcher, *two[launcher].split(), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, env=os.environ | loopback)
    assert done.returncode == 0, done.stderr
    return done


def test_two_processes_get_the_gradients_and_the_evaluation_of_one():
    for name in ("one", "two"):
        Path(name).mkdir()
    alone = two_processes.work(Path("one"))
    launch("torch.distributed.run", two_processes.__file__, "two")
    # The same model, since the search takes other turns on one that is rounded otherwise.
    alone["result"] = two_processes.evaluation("two/model", "one/found.jsonl")
    assert alone["result"]["worst_case"]["success_rate"] > 0
    for rank in (0, 1):
        found = torch.load(f"two/{rank}.pt", weights_only=True)
        torch.testing.assert_close(found["gradients"], alone["gradients"], atol=2e-5, rtol=1e-3)
        torch.testing.assert_close(found["weights"], alone["weights"], atol=1e-3, rtol=1e-3)
        assert found["result"] == alone["result"]
    assert Path("two/found.jsonl").read_text() == Path("one/found.jsonl").read_text()
    assert sorted(path.name for path in Path("two").iterdir()) == ["0.pt", "1.pt", "found.jsonl", "model"]


def test_under_accelerate_the_command_prints_one_result(standard, task, run):
    standard.save("model")
    data = task.data(9, seed=1)
    Path("data.tsv").write_text("text\tlabel\n" + "".join(map("{}\t{}\n".format, data.texts, data.labels)))
    command = ["evaluate", "model", "--data", "data.tsv", "--no-held-out", "--json", "--device", "cpu"]
    done = launch("accelerate.commands.launch", "-m", "robustemb_cli", *command)
    assert json.loads(done.stdout) == json.loads(run(*command).stdout)
    assert done.stderr.count("Read 9 rows") == 1
