"""Results kept between runs, each under a hash of everything that it was made from."""

import hashlib
import json
import os
import re
import shutil
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from filelock import FileLock

from standmap.errors import ConfigError

# The cache may be a folder that holds other files too; only names like these are ever deleted.
ENTRY = re.compile(r"[\w-]+-[0-9a-f]{32}(\.[\w.]+)?")


@cache
def _code() -> str:
    """Any change to standmap itself may change a result."""
    sources = sorted(
        path for path in Path(__file__).parent.rglob("*") if path.suffix in (".py", ".html", ".css")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _plain(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.dtype != object:
        return f"{value.dtype}{value.shape}{_plain(value.tobytes())}"
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    return repr(value.tolist() if isinstance(value, np.ndarray) else value)


def digest(*parts: Any) -> str:
    """A name for a result, from JSON values, arrays, bytes, or objects whose `repr` says all about them."""
    return hashlib.sha256(json.dumps([_code(), *parts], default=_plain).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Cache:
    """A key holds the settings, and `stamps.stamp` of each file read."""

    folder: Path

    def entry(self, kind: str, key: Any, build: Callable[[Path], None]) -> Path:
        """The folder that `build` fills for this key. It is built once, whoever asks, and exists only when whole."""
        path = self.folder / f"{kind}-{digest(key)}"
        if not path.exists():
            self._create()
            with FileLock(path.with_suffix(".lock")):
                if not path.exists():
                    draft = path.with_suffix(".draft")
                    shutil.rmtree(draft, ignore_errors=True)
                    draft.mkdir()
                    build(draft)
                    draft.rename(path)
        _mark_used(path)
        return path

    def file(self, kind: str, key: Any) -> "Arrays":
        return Arrays(self, self.folder / f"{kind}-{digest(key)}.npz")

    def _create(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigError(
                f"cache: cannot write to {self.folder}: {error.strerror}. Set `cache`."
            ) from None

    def trim(self, limit: int) -> int:
        """Delete what was used longest ago until `limit` bytes are left, and return the bytes freed."""
        entries = []
        for path in self.folder.glob("*"):
            with suppress(OSError):
                if ENTRY.fullmatch(path.name):
                    files = [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]
                    entries.append(
                        (path.stat().st_mtime_ns, sum(file.stat().st_size for file in files), path)
                    )
        kept = freed = 0
        for _, size, path in sorted(entries, reverse=True):
            kept += size
            if kept > limit or not limit:
                freed += size
                _remove(path)
        return freed


@dataclass(frozen=True)
class Arrays:
    """One cached file of named arrays. A file that exists may still be damaged, so its checksums decide."""

    cache: Cache
    path: Path

    def save(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.cache._create()
        draft = self.path.with_suffix(f".{uuid4().hex}.npz")
        named: dict[str, Any] = {f"#{name}": array for name, array in arrays.items()}
        try:
            np.savez(draft, **named)
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)

    def load(self, *names: str) -> dict[str, np.ndarray] | None:
        """Those of the named arrays that it holds, or all; None if it is missing or damaged."""
        try:
            with self.path.open("rb") as file, np.load(file) as stored:
                found = {key[1:]: stored[key] for key in stored if not names or key[1:] in names}
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None
        _mark_used(self.path)
        return found


def _mark_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)


def _remove(path: Path) -> None:
    with suppress(OSError):
        if not path.is_dir():
            return path.unlink()
        # Renamed first, so that half an entry is never taken for a whole one.
        shutil.rmtree(path.rename(path.with_suffix(f".{uuid4().hex}")))
