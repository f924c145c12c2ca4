"""Reading STAC's JSON documents, and following their links safely."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import url2pathname

from standmap.errors import InputError
from standmap.urls import is_url, scrubbed
from standmap.web import fetch, is_http

MOST_DOCUMENT_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Document:
    location: str
    content: dict[str, Any]

    @classmethod
    def read(cls, location: str, **request: Any) -> "Document":
        try:
            if is_http(location):
                text, location = fetch(location, most_bytes=MOST_DOCUMENT_BYTES, **request)
            elif is_url(location):
                raise InputError(f"{location}: a catalogue is read from disk or over https or http.")
            elif Path(location).stat().st_size > MOST_DOCUMENT_BYTES:
                raise InputError(f"{location} is larger than the limit of {MOST_DOCUMENT_BYTES:,} bytes.")
            else:
                text = Path(location).read_bytes()
            content = json.loads(text)
        except OSError as error:
            raise InputError(f"{location} cannot be read: {error.strerror}.") from None
        except (ValueError, RecursionError):
            content = None
        if not isinstance(content, dict) or not content.keys() & {
            "stac_version",
            "features",
            "assets",
            "links",
        }:
            raise InputError(
                f"{location} is not STAC. Give the JSON of an API, catalogue, collection or item, not a web page."
            )
        return cls(location, content)

    def links(self, *relations: str) -> list[dict[str, Any]]:
        links = self.content.get("links") or ()
        return [link for link in links if link.get("rel") in relations and link.get("type") != "text/html"]

    def follow(self, link: dict[str, Any]) -> str:
        if target := resolve(link["href"], self.location):
            return target
        raise InputError(
            f"{self.location} links to {link['href']}, which is not on the web. It was not followed."
        )


def resolve(href: str, base: str, *, schemes: tuple[str, ...] = ()) -> str | None:
    """Where a link leads, or None if it is barred: what came from the web may only point at the web."""
    if is_url(base):
        target = urljoin(base, href)
        return target if is_http(target) or target.startswith(schemes) else None
    if href.startswith("file://"):
        return url2pathname(urlsplit(href).path)
    if is_url(href):
        return href
    path = Path(base).parent / href
    return str((path if path.exists() else Path(base).parent / unquote(href)).resolve())


@contextmanager
def well_formed(location: str) -> Iterator[None]:
    """Documents are not validated, so one of the wrong shape shows only when it is used."""
    try:
        yield
    except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
        raise InputError(
            scrubbed(f"{location} is not valid STAC: {type(error).__name__}: {error}.")
        ) from None
