"""Features kept between runs, by source and tile, so that a new model or one new scene recomputes little."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from standmap.cache import Arrays, Cache
from standmap.covariates.stack import Stack
from standmap.grid import Grid
from standmap.rasters.files import reading

Values = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class CachedStack:
    stack: Stack
    # None: compute everything afresh.
    cache: Cache | None

    def keys(self, tile: Grid, names: Sequence[str]) -> dict[str, Any]:
        """By source, everything that its features on this tile are made from."""
        place = [tile.crs, tile.transform[:6], tile.shape]
        sources = self.stack.sources
        return {
            key: [
                place,
                self.stack.made_from(
                    key, sources[key].inputs(tile, [one.name for one in sources[key].features])
                ),
            ]
            for key in self.stack.by_source(names)
        }

    def compute(self, tile: Grid, names: Sequence[str]) -> Values:
        if self.cache is None:
            return self.stack.compute(tile, names)
        values: Values = {}
        keys = self.keys(tile, names)
        with reading():
            for key, own in self.stack.by_source(names).items():
                file = self.cache.file("features", keys[key])
                values |= topped_up(file, own, lambda missing: self.stack.compute(tile, missing))
        return {name: values[name] for name in names}


def topped_up(file: Arrays, names: Sequence[str], compute: Callable[[list[str]], Values]) -> Values:
    """The named features from a cached file, after computing and adding those that it lacks."""
    values = file.load() or {}
    if missing := [name for name in names if name not in values]:
        values |= compute(missing)
        file.save(values)
    return {name: values[name] for name in names}
