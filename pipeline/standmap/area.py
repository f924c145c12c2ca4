"""The part of a grid that is mapped: inside the boundary and on the mask."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import shapely

from standmap.grid import Grid, reproject_shapes
from standmap.rasters.bands import Band
from standmap.rasters.coverage import covered_share
from standmap.rasters.files import RasterFile, reading
from standmap.rasters.mosaic import read_anywhere
from standmap.rasters.resample import resampler

MASK_PIXELS_AT_ONCE = 2048


@dataclass(frozen=True)
class Area:
    # In the grid's CRS.
    boundary: shapely.Geometry
    mask: RasterFile | None = None

    def touches(self, window: Grid) -> bool:
        """A quick test that reads nothing: False means that no cell of the window is mapped."""
        return bool(self.boundary.intersects(shapely.box(*window.bounds)))

    def share(self, window: Grid) -> np.ndarray:
        """The share of each cell inside the boundary, or 0 where less than half of it is on the mask."""
        share = covered_share(self.boundary, window)
        return share * self.on_mask(window) if self.mask and share.any() else share

    def on_mask(self, window: Grid) -> np.ndarray:
        inside = np.ones(window.shape, bool)
        if self.mask:
            side = max(1, int(MASK_PIXELS_AT_ONCE * self.mask.grid.cell_metres / window.cell_metres))
            for part in window.tiles(side):
                move = resampler(part, self.mask.grid, "average")
                # Any number will do in a mask, so none is suspected of being a fill.
                pixels = read_anywhere(Band(self.mask, valid=(-1e30, 1e30)), move.window)
                inside[part.slices(window)] = move((pixels != 0) & ~np.isnan(pixels)) >= 0.5
        return inside

    def on_mask_at(self, grid: Grid, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if not self.mask:
            return np.ones(len(rows), bool)
        with reading():
            return np.array(
                [self.on_mask(grid.at(*cell, 1, 1)).item() for cell in zip(rows, columns, strict=True)], bool
            )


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
