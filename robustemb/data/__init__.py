"""Labelled texts."""

from robustemb.data.dataset import Dataset, DataSource, as_texts
from robustemb.data.reading import as_dataset, read_dataset, read_texts

__all__ = ["DataSource", "Dataset", "as_dataset", "as_texts", "read_dataset", "read_texts"]
