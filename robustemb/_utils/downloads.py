"""The cache, and the only way by which the library downloads into it."""

import os
from collections.abc import Iterator
from pathlib import Path

from robustemb._utils.files import atomic_write, sha256
from robustemb._utils.progress import progress_stage
from robustemb.errors import RobustembError

_TIMEOUT = 20  # This many seconds are allowed for silence, and for a wait that a server asks for.
_BUSY_STATUSES = (408, 429, 500, 502, 503, 504)
_RETRIES = 3
_BACKOFF = 0.5  # With this factor, urllib3 asks again at once, after 1 second, and after 2 seconds.


class DownloadError(RobustembError):
    """A file is not in the cache and could not be fetched."""


class UnreachableError(DownloadError):
    """The server was out of reach or stayed busy, or downloads are forbidden. A cached answer may then be used."""


def cache_folder() -> Path:
    """Return ROBUSTEMB_CACHE, or else the platform's usual cache folder."""
    import platformdirs

    return Path(os.environ.get("ROBUSTEMB_CACHE") or platformdirs.user_cache_dir("robustemb")).expanduser()


def is_offline() -> bool:
    """Return whether ROBUSTEMB_OFFLINE forbids downloads."""
    return os.environ.get("ROBUSTEMB_OFFLINE", "").lower() not in ("", "0", "false", "no")


def fetch(url: str, digest: str, name: str, size: int) -> Path:
    """Return the cached file `name`. Unless it is there with this SHA-256, download it, up to `size` bytes."""
    path = cache_folder() / name
    if path.is_file() and sha256(path) == digest:
        return path
    try:
        with atomic_write(path, parents=True) as new:
            with progress_stage(f"Downloading {url.rpartition('/')[2]}", size) as advance, new.open("wb") as file:
                for chunk in stream(url, size):
                    advance(file.write(chunk))
            if sha256(new) != digest:
                raise DownloadError(f"{url} does not have the expected SHA-256, so it was discarded")
    except DownloadError:
        raise
    except RobustembError as error:
        raise DownloadError(f"{path.parent} cannot be written ({error.__cause__}); ROBUSTEMB_CACHE moves it") from error
    return path


def stream(url: str, max_bytes: int) -> Iterator[bytes]:
    """Yield the body of a URL in pieces, up to `max_bytes`. A busy server is asked again."""
    import requests
    from urllib3 import Retry

    if is_offline():
        raise UnreachableError(f"ROBUSTEMB_OFFLINE forbids downloading {url}")
    retry = Retry(
        _RETRIES,
        connect=0,
        read=0,
        other=0,
        status_forcelist=_BUSY_STATUSES,
        backoff_factor=_BACKOFF,
        retry_after_max=_TIMEOUT,
        raise_on_status=False,
    )
    try:
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
            response = session.get(url, stream=True, timeout=_TIMEOUT)
            if not response.ok:
                error_type = UnreachableError if response.status_code in _BUSY_STATUSES else DownloadError
                raise error_type(f"{url} answered {response.status_code} {response.reason}")
            for chunk in response.iter_content(1 << 18):
                max_bytes -= len(chunk)
                if max_bytes < 0:
                    raise DownloadError(f"{url} is larger than it should be")
                yield chunk
    except requests.exceptions.ChunkedEncodingError as error:
        raise UnreachableError(f"the connection to {url} was cut") from error
    except requests.RequestException as error:
        raise UnreachableError(f"{url} could not be reached ({type(error).__name__})") from error
