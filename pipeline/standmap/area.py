"""The part of a grid that is mapped: inside the boundary and on the mask."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import shapely

from standmap.grid import Grid, reproject_shapes
from standmap.rasters.bands import Band
from standmap.rasters.files import RasterFile, reading
from standmap.rasters.mosaic import read_anywhere
from standmap.rasters.resample import resampler

MASK_PIXELS_AT_ONCE = 2048
SLIVER = 1e-4


@dataclass(frozen=True)
class Area:
    # In the grid's CRS.
    boundary: shapely.Geometry
    mask: RasterFile | None = None

    def touches(self, window: Grid) -> bool:
        """A quick test that reads nothing: False means that no cell of the window is mapped."""
        return bool(self.boundary.intersects(shapely.box(*window.bounds)))

    def mask_share(self, window: Grid) -> np.ndarray:
        """The share of each cell that is on the mask."""
        share = np.ones(window.shape)
        if self.mask:
            side = max(1, int(MASK_PIXELS_AT_ONCE * self.mask.grid.cell_metres / window.cell_metres))
            for part in window.tiles(side):
                move = resampler(part, self.mask.grid, "average")
                share[part.slices(window)] = move(_is_on(self.mask, move.window))
        return np.where(share > SLIVER, share, 0)

    def on_mask(self, x: np.ndarray, y: np.ndarray, crs: str) -> np.ndarray:
        if not self.mask:
            return np.ones(len(x), bool)
        pixels = self.mask.grid
        with reading():
            places = np.floor(pixels.positions(x, y, crs)).T
            return np.array(
                [_is_on(self.mask, pixels.at(row, column, 1, 1)).item() for row, column in places], bool
            )


def _is_on(mask: RasterFile, window: Grid) -> np.ndarray:
    # Any number will do in a mask, so none is suspected of being a fill.
    pixels = read_anywhere(Band(mask, valid=(-1e30, 1e30)), window)
    return (pixels != 0) & ~np.isnan(pixels)


def outline_of(extents: Iterable[Grid], grid: Grid) -> shapely.Geometry:
    """The ground that these rectangles cover on and around a grid, in its CRS."""
    near, shapes = grid.padded(2), []
    for extent in extents:
        part = extent.around(near.bounds, near.crs).padded(1) & extent
        if part.size:
            shape = reproject_shapes(part.outline(), part.crs, grid.crs)
            # A global layer whose seam crosses the grid has no outline in a local CRS.
            shapes.append(shape if shape.is_valid else near.outline())
    return shapely.union_all(shapes)


def narrowed(boundary: shapely.Geometry, outlines: Iterable[shapely.Geometry]) -> shapely.Geometry:
    """The part inside all the outlines: the very same object if that is all of it."""
    for outline in outlines:
        if not outline.covers(boundary):
            boundary = boundary.intersection(outline).buffer(0)
    return boundary
