"""Builds the data that ships in the package. For maintainers: `python -m scripts --help`."""
