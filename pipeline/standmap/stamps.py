"""Telling, without reading an input, whether it is still the one that a cached result was made from."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any
from uuid import uuid4

from standmap.threads import thread_map
from standmap.urls import is_url, without_secrets
from standmap.web import REQUESTS_AT_ONCE, is_http, once, probe

# Files beside a data file that change what it means, by what replaces its ending or is added to it.
SIDE_ENDINGS = (".dbf", ".shx", ".prj", ".cpg", ".tfw", ".wld", ".hdr")
ADDED_ENDINGS = (".aux.xml", ".msk", "-wal")


def stamp(location: str) -> list[Any]:
    if is_url(location):
        own = once(location, lambda: _remote(location))
        is_mosaic = without_secrets(location).lower().endswith(".vrt")
        return [*own, *map(stamp, _members(location))] if is_mosaic else own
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
        members = [name.removeprefix("/vsicurl/") for name in dataset.files[1:] if name != location]
    stamp_ahead(members)
    return members


def _remote(url: str) -> list[Any]:
    if is_http(url):
        headers = probe(url)
        marks = [headers.get(name) for name in ("ETag", "Last-Modified", "Content-Range", "Content-Length")]
        if any(marks[:2]):
            # With an ETag, a fresh signature on the same file is no change.
            return [without_secrets(url) if marks[0] else url, *marks]
    # What cannot be asked whether it has changed is trusted only while this run lasts.
    return [url, uuid4().hex]


def stamp_ahead(locations: Iterable[str]) -> None:
    """Ask about many URLs at once. Their stamps then cost nothing for the rest of the run."""
    urls = dict.fromkeys(filter(is_http, locations))
    thread_map(stamp, urls, REQUESTS_AT_ONCE)
