"""The download cache. A file enters it whole and checked, or not at all."""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from platformdirs import user_cache_path

from graphpath.errors import InputError
from graphpath.version import __version__

if TYPE_CHECKING:
    from requests import Response

Track = Callable[[Sequence[Any], str], Iterable[Any]]

_RETRY_WAITS = (0.5, 1, 2, 4)
_LONGEST_RETRY_AFTER = 60
_CONNECT_AND_READ_TIMEOUTS = (5, 60)
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
#: Zenodo refuses the default one of requests.
_HEADERS = {"User-Agent": f"graphpath/{__version__}"}
_CHUNK_BYTES = 1 << 20
_FEWEST_CHUNKS_FOR_PROGRESS = 16


def cache_folder() -> Path:
    return Path(os.environ.get("GRAPHPATH_CACHE") or user_cache_path("graphpath")).expanduser()


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def _reject_web_page(path: Path) -> None:
    """The default check: a proxy's login page or a server's error page is not data."""
    with path.open("rb") as file:
        start = file.read(1024)
    if not start or re.search(rb"<!doctype html|<html", start, re.IGNORECASE):
        raise ValueError("it is a web page" if start else "it is empty")


class _Failed(Exception):
    """One attempt failed. ``retries`` is how many further attempts such a failure deserves."""

    def __init__(self, reason: str, retries: int, wait: float = 0) -> None:
        super().__init__(reason)
        self.retries, self.wait = retries, wait


@dataclass(frozen=True)
class Download:
    """One address and what its reply must satisfy.

    ``check`` raises ``ValueError`` for a file that is not what was asked for. ``pause`` is the
    least time between calls to the host, kept across processes that share the cache. With
    ``missing_ok`` a 404 is cached as an empty file, which counts only while the server cannot be
    asked again; the same holds for a copy that is ``max_days`` old. ``local`` says how to pass a
    local copy.
    """

    url: str
    sha256: str | None = None
    check: Callable[[Path], object] = _reject_web_page
    max_bytes: int = 1 << 30
    pause: float = 0
    missing_ok: bool = False
    max_days: int | None = None
    local: str = "--pathways PATH"

    @cached_property
    def path(self) -> Path:
        try:
            address = urlsplit(self.url)
        except ValueError as error:
            raise InputError(f"{self.url} is not a valid address: {error}.") from error
        host = re.sub(r"[^\w.-]", "_", address.netloc.rpartition("@")[2]).strip(".")
        name = re.sub(r"[^\w.-]", "_", address.path.strip("/"))[-80:]
        key = hashlib.sha256(f"{self.url} {self.sha256}".encode()).hexdigest()[:12]
        return cache_folder() / host / f"{key}-{name}"

    @property
    def _receipt(self) -> Path:
        return self.path.with_name(f"{self.path.name}.receipt")

    def retrieved(self) -> str | None:
        """The date of the cached copy, or None if there is no whole one."""
        try:
            receipt = json.loads(self._receipt.read_bytes())
            return receipt["retrieved"] if receipt["bytes"] == self.path.stat().st_size else None
        except (OSError, ValueError):
            return None

    def ensure(self, track: Track) -> str:
        """Download unless cached, and return the date of retrieval. A hit writes nothing."""
        date = self.retrieved()
        if date and self.path.stat().st_size and not self._is_old(date):
            return date
        from filelock import FileLock

        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path.parent / ".lock"):
                return self._store(track) if date else self.retrieved() or self._store(track)
        except (_Failed, OSError) as error:
            if date:
                return date
            raise InputError(
                f"Could not download {self.url} into {cache_folder()}: {error}. On a machine with "
                "a network, `graphpath fetch` with the same --plugin, --pathways and --cohort "
                "fills the cache, and GRAPHPATH_CACHE says where that is. "
                f"Or pass a local copy with {self.local}."
            ) from error

    def _is_old(self, date: str) -> bool:
        age = datetime.now(UTC).date() - datetime.fromisoformat(date).date()
        return self.max_days is not None and age.days >= self.max_days

    def _store(self, track: Track) -> str:
        # The lock makes one fixed name safe, and a killed process leaves no pile of them.
        partial = self.path.with_name(f"partial-{self.path.name}")
        try:
            self._transfer_with_retries(partial, track)
            date = datetime.now(UTC).date().isoformat()
            receipt = {"url": self.url, "retrieved": date, "bytes": partial.stat().st_size}
            partial.replace(self.path)
            self._receipt.write_text(json.dumps(receipt))
        finally:
            partial.unlink(missing_ok=True)
        return date

    def _transfer_with_retries(self, partial: Path, track: Track) -> None:
        for attempt, wait in enumerate((*_RETRY_WAITS, 0)):
            time.sleep(self.pause)
            try:
                return self._transfer(partial, track)
            except _Failed as failure:
                if attempt >= failure.retries:
                    raise
                time.sleep(max(wait, failure.wait))

    def _transfer(self, partial: Path, track: Track) -> None:
        import requests
        from urllib3.exceptions import MaxRetryError

        try:
            with requests.get(
                self.url, headers=_HEADERS, stream=True, timeout=_CONNECT_AND_READ_TIMEOUTS
            ) as reply:
                if reply.status_code == 404 and self.missing_ok:
                    partial.write_bytes(b"")
                    return
                _require_success(reply)
                self._write(reply, partial, track)
        except ValueError as error:
            raise _Failed(f"the address is not valid ({error})", retries=0) from error
        except requests.exceptions.SSLError as error:
            raise _Failed(f"the secure connection failed ({error})", retries=1) from error
        except requests.RequestException as error:
            if error.args and isinstance(error.args[0], MaxRetryError):
                raise _Failed("the server cannot be reached", retries=1) from error
            raise _Failed("the reply stalled or was cut off", len(_RETRY_WAITS)) from error
        self._verify(partial)

    def _write(self, reply: "Response", partial: Path, track: Track) -> None:
        too_large = _Failed(f"it is larger than the limit of {self.max_bytes:,} bytes", retries=0)
        announced = int(reply.headers.get("Content-Length", 0))
        if announced > self.max_bytes:
            raise too_large
        steps = range(announced // _CHUNK_BYTES)
        is_long = len(steps) >= _FEWEST_CHUNKS_FOR_PROGRESS
        ticks = iter(track(steps, f"Downloading {self.url}") if is_long else ())
        with partial.open("wb") as file:
            for chunk in reply.iter_content(_CHUNK_BYTES):
                file.write(chunk)
                next(ticks, None)
                if file.tell() > self.max_bytes:
                    raise too_large
        list(ticks)

    def _verify(self, partial: Path) -> None:
        try:
            if self.sha256:
                with partial.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
                if digest != self.sha256.lower():
                    raise ValueError(f"its SHA-256 is {digest}, not {self.sha256}")
            self.check(partial)
        except ValueError as error:
            reason = f"the reply is not the expected file ({str(error).rstrip('.')})"
            raise _Failed(reason, retries=2) from error


def _require_success(reply: "Response") -> None:
    if reply.status_code != 200:
        retries = len(_RETRY_WAITS) if reply.status_code in _TRANSIENT_STATUSES else 0
        asked = reply.headers.get("Retry-After", "")
        wait = min(int(asked), _LONGEST_RETRY_AFTER) if asked.isdecimal() else 0
        raise _Failed(f"the server answered {reply.status_code} {reply.reason}", retries, wait)
