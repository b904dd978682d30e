"""Prints the lowest version of each dependency that pyproject.toml allows. PyTorch is too large to install twice."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["onnx"]:
    if not requirement.startswith("torch"):
        print(requirement.replace(">=", "==", 1))
