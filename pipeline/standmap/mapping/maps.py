"""Mapping every target in one pass, from only the features that their models use."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from standmap.cache import Cache, digest
from standmap.covariates.cached import CachedStack
from standmap.covariates.stack import Stack
from standmap.grid import Grid
from standmap.mapping.cog import write_rasters
from standmap.mapping.job import MapJob, Mapped, features_of
from standmap.mapping.tiles import TileFiles, compute_tiles, read_layers
from standmap.resources import Resources
from standmap.stamps import stamp
from standmap.totals.tally import Tally, merge_tallies
from standmap.totals.zones import Zones


@dataclass(frozen=True)
class Maps:
    """Finished tiles."""

    grid: Grid
    targets: list[Mapped]
    zones: Zones
    files: TileFiles
    computed: int

    def tally(self, target: Mapped) -> Tally:
        def tiles() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            names = f"{target.name} sums", f"{target.name} sample"
            for file in self.files.values():
                if layers := read_layers(file, *names):
                    yield layers[names[0]], layers[names[1]]

        return merge_tallies(tiles(), target.model.features, target.classes, len(self.zones))

    def write(self, folder: Path, scratch: Path, *, workers: int) -> None:
        rasters = [raster for target in self.targets for raster in target.rasters.values()]
        write_rasters(rasters, self.grid, self.files, folder, scratch, workers=workers)


def compute_maps(
    stack: Stack,
    targets: list[Mapped],
    zones: Zones,
    *,
    models_key: str,
    cache: Cache,
    limit: int,
    resources: Resources,
) -> Maps:
    """`models_key` stands for the fitted models. A tile is computed only if something that reaches it changed."""
    names = features_of(targets)
    side = resources.tile_side(stack.grid, len(names) + 3 * len(targets))
    tiles = [tile for tile in stack.grid.tiles(side, anchored=True) if stack.area.touches(tile)]
    # Features that would crowd everything else out of the cache are not worth writing.
    fits = 4 * len(names) * sum(tile.size for tile in tiles) < limit / 2
    reaches = {target.name: stack.reach(target.model.features) for target in targets}
    job = MapJob(CachedStack(stack, cache if fits else None), targets, reaches, zones)

    mask = stamp(stack.area.mask.path) if stack.area.mask else None
    common = digest(
        models_key,
        [(target.name, target.breaks) for target in targets],
        mask,
        shapely.to_wkb(zones.shapes).tolist(),
    )
    outlines = [stack.area.boundary, *reaches.values()]

    def key(tile: Grid) -> list[object]:
        nearby = shapely.normalize(shapely.clip_by_rect(outlines, *tile.bounds))
        return [common, job.features.keys(tile, names), shapely.to_wkb(nearby).tolist()]

    files = {tile: cache.file("tile", key(tile)) for tile in tiles}
    return Maps(stack.grid, targets, zones, files, compute_tiles(job, files, resources, step="Mapping"))
