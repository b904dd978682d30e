"""Builds the data that ships in the package. For maintainers: `python -m robustemb.bundle --help`."""
