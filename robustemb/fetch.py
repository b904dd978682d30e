"""The cache, and the only way by which the library downloads into it."""

import os
from pathlib import Path

from robustemb.errors import RobustembError
from robustemb.files import sha256
from robustemb.progress import stage


class DownloadError(RobustembError):
    """A file is not in the cache and could not be fetched."""


def cache_folder() -> Path:
    import pooch

    return Path(os.environ.get("ROBUSTEMB_CACHE") or pooch.os_cache("robustemb")).expanduser()


def is_offline() -> bool:
    return os.environ.get("ROBUSTEMB_OFFLINE", "").lower() not in ("", "0", "false", "no")


def fetch(url: str, digest: str, name: str) -> Path:
    """The cached file `name`, downloaded first unless it is there with this SHA-256."""
    import pooch

    path = cache_folder() / name
    if path.is_file() and sha256(path) == digest:
        return path
    if is_offline():
        raise DownloadError(f"ROBUSTEMB_OFFLINE forbids downloading {url}")
    pooch.get_logger().setLevel("WARNING")
    try:
        with stage(f"Downloading {path.name}"):
            pooch.retrieve(url, f"sha256:{digest}", path.name, path.parent, downloader=pooch.HTTPDownloader(timeout=20))
    except ValueError as error:
        raise DownloadError(f"{url} does not have the expected SHA-256, so it was discarded") from error
    except OSError as error:
        raise DownloadError(f"{url} could not be downloaded ({type(error).__name__})") from error
    return path
