"""`cli/` and `vectors/` install under other names, which pyproject.toml cannot combine with finding packages."""

from setuptools import find_packages, setup

FOLDERS = {"robustemb": "robustemb", "robustemb_cli": "cli", "robustemb_vectors": "vectors"}

packages = list(FOLDERS)
for name, folder in FOLDERS.items():
    packages += [f"{name}.{subpackage}" for subpackage in find_packages(folder)]

setup(packages=packages, package_dir=FOLDERS)
