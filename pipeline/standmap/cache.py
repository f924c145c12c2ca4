"""Results kept between runs, each under a hash of everything that it was made from."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from standmap import __version__
from standmap.errors import ConfigError


def digest(*parts: Any) -> str:
    """A name for a result, from JSON values or objects whose `repr` says all about them."""
    text = json.dumps([__version__, *parts], sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Cache:
    folder: Path

    def entry(self, kind: str, key: Any, build: Callable[[Path], None]) -> Path:
        """The folder that `build` fills for this key. It is built once, whoever asks, and exists only when whole.

        A key holds the settings, and `locations.stamp` of each file read.
        """
        path = self.folder / f"{kind}-{digest(key)}"
        if not path.exists():
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise ConfigError(
                    f"cache: cannot write to {self.folder}: {error.strerror}. Set `cache`."
                ) from None
            with FileLock(path.with_suffix(".lock")):
                if not path.exists():
                    draft = path.with_suffix(".draft")
                    shutil.rmtree(draft, ignore_errors=True)
                    draft.mkdir()
                    build(draft)
                    draft.rename(path)
        path.touch()
        return path
