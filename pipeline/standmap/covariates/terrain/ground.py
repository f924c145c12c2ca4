"""What a step from pixel to pixel is on the ground, in any CRS and orientation."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from pyproj import Geod

from standmap.compiled import kernel
from standmap.grid import Grid
from standmap.projection import LONGITUDE_LATITUDE, metres_per_unit, parse_crs, reproject

# Between points this far apart, scale and bearing change linearly to within float32's precision.
ANCHOR_METRES = 4000
# A map metre this close to a true one, as within a UTM zone, is taken at its word, as every GIS takes it.
TRUE_ENOUGH = 0.002
EARTH = Geod(ellps="WGS84")


@dataclass(frozen=True)
class Ground:
    """The geometry of a DEM's pixels. `dem` is its whole extent, to which the anchors are fixed."""

    dem: Grid

    def steps(self, window: Grid) -> np.ndarray:
        """By row and column: metres east and true north to the next column, and then to the next row."""
        return self._interpolated(window, slice(0, 4))

    def latitudes(self, window: Grid) -> np.ndarray:
        return self._interpolated(window, slice(4, 5))[..., 0]

    def _interpolated(self, window: Grid, fields: slice) -> np.ndarray:
        spacing = max(1, round(ANCHOR_METRES / self.dem.cell_metres))
        top, left = window.row - self.dem.row, window.column - self.dem.column
        rows, columns = (
            range(start // spacing * spacing, start + length + spacing, spacing)
            for start, length in ((top, window.height), (left, window.width))
        )
        anchors = _measure(self.dem, rows, columns)[..., fields].copy()
        out = np.empty((*window.shape, anchors.shape[2]), np.float32)
        _between_anchors(anchors, spacing, top % spacing, left % spacing, out)
        return out


@lru_cache(maxsize=16)
def _measure(dem: Grid, rows: range, columns: range) -> np.ndarray:
    down, across = np.meshgrid(
        dem.row + 0.5 + np.array(rows), dem.column + 0.5 + np.array(columns), indexing="ij"
    )

    def place(row: float, column: float) -> tuple[np.ndarray, np.ndarray]:
        x, y = reproject(*dem.coordinates(down + row, across + column), dem.crs, LONGITUDE_LATITUDE)
        return x, np.clip(y, -89.999, 89.999)

    # Over a stretch of about 100 m the ground is flat, and yet rounding is slight.
    half = 50 / dem.cell_metres
    _, latitudes = place(0, 0)
    radians = np.radians(latitudes)
    squash = 1 - EARTH.es * np.sin(radians) ** 2
    east, north = EARTH.a * np.cos(radians) / squash**0.5, EARTH.a * (1 - EARTH.es) / squash**1.5
    parts = []
    for row, column in ((0, half), (half, 0)):
        (x0, y0), (x1, y1) = place(-row, -column), place(row, column)
        parts += [np.radians((x1 - x0 + 180) % 360 - 180) * east, np.radians(y1 - y0) * north]
    steps = np.stack(parts, axis=-1) / (2 * half)
    if not parse_crs(dem.crs).is_geographic:
        scale = np.sqrt(pixel_areas(steps) / abs(dem.lattice.determinant)) / metres_per_unit(dem.crs)
        steps /= np.where(np.abs(scale - 1) < TRUE_ENOUGH, scale, 1)[..., None]
    return np.concatenate([steps, latitudes[..., None]], axis=-1)


def pixel_areas(steps: np.ndarray) -> np.ndarray:
    return np.abs(steps[..., 0] * steps[..., 3] - steps[..., 1] * steps[..., 2])


@kernel
def _between_anchors(anchors: np.ndarray, spacing: int, top: int, left: int, out: np.ndarray) -> None:
    for row in range(out.shape[0]):
        above, down = (top + row) // spacing, (top + row) % spacing / spacing
        for before in range(anchors.shape[1] - 1):
            first = before * spacing - left
            for field in range(out.shape[2]):
                start = anchors[above, before, field] * (1 - down) + anchors[above + 1, before, field] * down
                end = (
                    anchors[above, before + 1, field] * (1 - down)
                    + anchors[above + 1, before + 1, field] * down
                )
                change = (end - start) / spacing
                for column in range(max(first, 0), min(first + spacing, out.shape[1])):
                    out[row, column, field] = start + change * (column - first)
