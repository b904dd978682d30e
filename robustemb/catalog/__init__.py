"""Publishing vectors, and getting published ones. The shipped vectors are such a folder too."""

from robustemb.catalog.downloading import available, download
from robustemb.catalog.publishing import publish

__all__ = ["available", "download", "publish"]
