"""Mapping every target in one pass, from only the features that their models use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from standmap.covariates.stack import Stack
from standmap.grid import Grid
from standmap.mapping.cog import Raster, write_rasters
from standmap.mapping.tiles import Layers, TileStore, compute_tiles
from standmap.models.fitted import TargetModel
from standmap.resources import Resources


@dataclass(frozen=True, eq=False)
class MapJob:
    stack: Stack
    models: dict[str, TargetModel]

    def __call__(self, tile: Grid) -> Layers:
        inside = self.stack.area.share(tile) > 0
        if not inside.any():
            return {}
        models = {
            name: model for name, model in self.models.items() if self.stack.covers(tile, model.features)
        }
        layers = {"#cells": np.array(inside.sum())}
        values = self.stack.compute(tile, features_of(models))
        if not inside.all():
            values = {name: array[inside] for name, array in values.items()}
        for name, model in models.items():
            layers[name] = np.full(tile.shape, np.nan, np.float32)
            layers[name][inside] = model.predict(values).ravel()
            layers[f"#cells {name}"] = np.array(np.isfinite(layers[name]).sum())
        return layers


def features_of(models: dict[str, TargetModel]) -> list[str]:
    return list(dict.fromkeys(name for model in models.values() for name in model.features))


def write_maps(
    stack: Stack, models: dict[str, TargetModel], folder: Path, scratch: Path, resources: Resources
) -> dict[str, dict[str, Any]]:
    """Write `<target>.tif` for each model, and return what the summary says of each map."""
    side = resources.tile_side(stack.grid, len(features_of(models)) + len(models))
    tiles = [tile for tile in stack.grid.tiles(side) if stack.area.touches(tile)]
    store = TileStore(scratch / "tiles")
    compute_tiles(MapJob(stack, models), tiles, store, resources, step="Mapping")
    rasters = [Raster(name, name, model.unit) for name, model in models.items()]
    write_rasters(rasters, stack.grid, tiles, store, folder, workers=resources.workers)

    def count(layer: str) -> int:
        return sum(int(store.load(tile, layer) or 0) for tile in tiles)

    cells, mapped = count("#cells"), {name: count(f"#cells {name}") for name in models}
    return {
        name: {"file": f"{name}.tif", "cells": mapped[name], "unmapped_cells": cells - mapped[name]}
        for name in models
    }
