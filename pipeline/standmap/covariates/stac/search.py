"""Gathering items from static catalogues and from APIs, within limits."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from standmap.config.covariates.imagery import ImagerySection
from standmap.config.covariates.raster import RasterSection
from standmap.config.covariates.stac import StacSection
from standmap.covariates.source import Context
from standmap.covariates.stac.documents import Document, well_formed
from standmap.covariates.stac.items import Item
from standmap.covariates.stac.query import Query, box_around
from standmap.errors import ConfigError, InputError, listing
from standmap.locations import find_files
from standmap.rasters.archives import plain_path
from standmap.threads import thread_map
from standmap.urls import is_url
from standmap.web import is_http, once, threads_for

MOST_ITEMS = 10_000
MOST_PAGES = 1_000
MOST_DOCUMENTS = 50_000
SUFFIXES = {".json", ".geojson"}


def uses_stac(settings: ImagerySection | RasterSection) -> bool:
    return bool(settings.stac) or all(plain_path(path).suffix.lower() in SUFFIXES for path in settings.path)


def find_items(settings: ImagerySection | RasterSection, context: Context) -> list[Item]:
    """The wanted items, at least one, in an order that does not depend on the server's."""
    stac = settings.stac or StacSection(url=settings.path[0])
    key = f"{context.key}.{'stac' if settings.stac else 'path'}"
    starts = find_files(map(_entrance, settings.path or [stac.url]), suffixes=SUFFIXES, key=key)
    spans = tuple(settings.windows.values()) or ((settings.dates,) if settings.dates else ())
    box = stac.bbox or box_around(context.grid)
    query = Query(tuple(stac.collections), box, spans, stac.cloud_cover, settings.kind == "imagery")
    return once((*starts, query), lambda: _gather(starts, query, key))


def _entrance(location: str) -> str:
    inside = (Path(location, name) for name in ("catalog.json", "collection.json"))
    return location if is_url(location) else str(next(filter(Path.is_file, inside), location))


def _gather(starts: Sequence[str], query: Query, key: str) -> list[Item]:
    items: dict[tuple[str, str], Item] = {}
    faults: Counter[str] = Counter()
    for item in _walk(starts, query, key):
        if fault := query.fault_of(item):
            faults[fault] += 1
        else:
            items.setdefault((item.id, item.collection), item)
        if len(items) > MOST_ITEMS:
            raise ConfigError(
                f"{key}: more than {MOST_ITEMS:,} items match, which is the limit. Narrow the dates, the area or "
                "`cloud_cover`."
            )
    if not items:
        others = listing(f"{count} {fault}" for fault, count in faults.most_common())
        raise InputError(
            f"{key}: {starts[0]} has no item for {query}. {f'Left out: {others}. ' if others else ''}"
            "Check the collections' names, or widen the dates, the area or `cloud_cover`."
        )
    return [items[name] for name in sorted(items)]


def _walk(starts: Sequence[str], query: Query, key: str) -> Iterator[Item]:
    # Each location, with the collection that it was reached through.
    waiting = [(start, "") for start in starts]
    seen = set(starts)
    while waiting:
        batch, waiting = waiting[:256], waiting[256:]
        locations = [location for location, _ in batch]
        documents = thread_map(_opened, locations, threads_for(locations))
        for document, (_, collection) in zip(documents, batch, strict=True):
            with well_formed(document.location):
                if document.content.get("type") == "Collection":
                    collection = document.content["id"]
                for item in _items_in(document, query, key):
                    yield item if item.collection else replace(item, collection=collection)
                for link in [] if _search_link(document) else document.links("child", "item"):
                    if (target := document.follow(link)) not in seen:
                        seen.add(target)
                        waiting.append((target, collection))
            if len(seen) > MOST_DOCUMENTS:
                raise InputError(
                    f"{key}: the catalogue links to more than {MOST_DOCUMENTS:,} documents, which is the limit. "
                    "Give one of its sub-catalogues, or an API."
                )


def _opened(location: str) -> Document:
    if is_http(location) and "?" not in location and plain_path(location).name in ("search", "items"):
        # Reading it as it stands would be a search for everything.
        return Document(location, {"links": [{"rel": plain_path(location).name, "href": location}]})
    return Document.read(location)


def _search_link(document: Document) -> dict[str, Any] | None:
    """A saved copy of an API's collection still has these links, but its own items are what is meant."""
    if not is_url(document.location) and document.links("child", "item"):
        return None
    links = document.links("items") or document.links("search")
    return max(links, key=lambda link: link.get("method") == "POST", default=None)


def _items_in(document: Document, query: Query, key: str) -> Iterator[Item]:
    if "features" in document.content:
        yield from _paged(document, {}, key)
    elif document.content.get("type") == "Feature":
        yield Item.of(document)
    elif link := _search_link(document):
        _refuse_unbounded(query, key, of_one_collection=link["rel"] == "items")
        url = document.follow(link)
        for search in query.searches():
            if link.get("method") == "POST":
                can_query = any(
                    "item-search#query" in name for name in document.content.get("conformsTo", ())
                )
                if can_query and query.cloud_cover is not None:
                    search["query"] = {"eo:cloud_cover": {"lte": query.cloud_cover}}
                first = Document.read(url, method="POST", json=search)
            else:
                if link["rel"] == "items":
                    del search["collections"]
                words = {
                    name: ",".join(map(str, value)) if isinstance(value, list) else value
                    for name, value in search.items()
                }
                first = Document.read(url, params=words)
            yield from _paged(first, search, key)


def _refuse_unbounded(query: Query, key: str, *, of_one_collection: bool) -> None:
    needs = {
        "`stac.collections`": query.collections or of_one_collection,
        "an area (`grid.area`, `grid.like` or `stac.bbox`)": query.box,
        "`dates` or `windows`": query.spans or not query.needs_dates,
    }
    if missing := [what for what, given in needs.items() if not given]:
        raise ConfigError(f"{key}: the search is unbounded. Give {', and '.join(missing)}.")


def _paged(page: Document, body: dict[str, Any], key: str) -> Iterator[Item]:
    asked: set[str] = set()
    while features := page.content["features"]:
        yield from (Item.of(Document(page.location, feature)) for feature in features)
        if not (links := page.links("next")):
            return
        link, url = links[0], page.follow(links[0])
        request: dict[str, Any] = {"headers": link.get("headers")}
        if link.get("method") == "POST":
            given = link.get("body", body)
            request |= {"method": "POST", "json": body | given if link.get("merge") else given}
        if (question := json.dumps([url, request], sort_keys=True)) in asked:
            raise InputError(
                f"{key}: the pages of {url} run in a circle, so items may be missing. Tell its keeper."
            )
        asked.add(question)
        if len(asked) >= MOST_PAGES:
            raise InputError(
                f"{key}: {url} has more than {MOST_PAGES:,} pages, which is the limit. Narrow the dates or the area."
            )
        page = Document.read(url, **request)
