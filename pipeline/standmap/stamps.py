"""Telling, without reading an input, whether it is still the one that a cached result was made from."""

from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen
from uuid import uuid4

from standmap.config.base import is_url
from standmap.locations import without_secrets

# Files beside a data file that change what it means, by what replaces its ending or is added to it.
SIDE_ENDINGS = (".dbf", ".shx", ".prj", ".cpg", ".tfw", ".wld", ".hdr")
ADDED_ENDINGS = (".aux.xml", ".msk", "-wal")
# What cannot be asked whether it has changed is trusted only while this process lasts.
UNKNOWN = uuid4().hex


def stamp(location: str) -> list[Any]:
    if is_url(location):
        return _remote(location)
    path = Path(location)
    if not path.is_file():
        return [location]
    others = [*map(path.with_suffix, SIDE_ENDINGS), *(Path(location + ending) for ending in ADDED_ENDINGS)]
    states = [file.stat() for file in (path, *others) if file.is_file()]
    # The change time catches a replacement that keeps the old size and date.
    own = [location, *((state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states)]
    return [*own, *map(stamp, _members(location))] if path.suffix.lower() == ".vrt" else own


def _members(location: str) -> list[str]:
    from standmap.rasters.files import opened

    with opened(location) as dataset:
        return [name.removeprefix("/vsicurl/") for name in dataset.files[1:] if name != location]


def _remote(url: str) -> list[Any]:
    if url.startswith(("http://", "https://")):
        try:
            # A signed link allows GET but not HEAD.
            with urlopen(Request(url, headers={"Range": "bytes=0-0"}), timeout=30) as answer:
                marks = [
                    answer.headers[name]
                    for name in ("ETag", "Last-Modified", "Content-Range", "Content-Length")
                ]
        except (OSError, ValueError):
            marks = []
        if any(marks[:2]):
            # With an ETag, a fresh signature on the same file is no change.
            return [without_secrets(url) if marks[0] else url, *marks]
    return [url, UNKNOWN]
