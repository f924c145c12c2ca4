"""The places where features are computed: the cells of a grid, or the footprints of plots."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil, floor, hypot, sqrt
from typing import Any

import numpy as np
import shapely
from affine import Affine

from standmap.projection import Bounds, metres_per_unit, parse_crs, reproject, same_crs

# Positions closer than a millionth of a cell are the same position.
SNAP_DIGITS = 6


def snap(position: Any) -> Any:
    return np.round(position, SNAP_DIGITS)


@dataclass(frozen=True)
class Grid:
    """A rectangle of cells on an endless lattice.

    A window keeps its parent's `lattice` and differs only in whole-number offsets, so every coordinate
    comes out the same to the last bit however the grid is cut.

    >>> grid = Grid.covering((130, 20, 480, 290), cell=100, crs="EPSG:32723")
    >>> grid.shape, grid.bounds
    ((3, 4), (100.0, 0.0, 500.0, 300.0))
    >>> [tile.shape for tile in grid.tiles(3)]
    [(3, 3), (3, 1)]
    """

    crs: str
    lattice: Affine
    height: int
    width: int
    row: int = 0
    column: int = 0

    @classmethod
    def covering(cls, bounds: Bounds, *, cell: float, crs: str) -> "Grid":
        """The smallest north-up grid over a box with edges on multiples of `cell`."""
        return cls(crs, Affine(cell, 0, 0, 0, -cell, 0), 0, 0).around(bounds)

    @classmethod
    def of_box(cls, bounds: Bounds, crs: str) -> "Grid":
        """One cell that is the box: the extent of something that has no pixels."""
        west, south, east, north = bounds
        return cls(crs, Affine(max(east - west, 1e-6), 0, west, 0, min(south - north, -1e-6), north), 1, 1)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def size(self) -> int:
        return self.height * self.width

    @property
    def transform(self) -> Affine:
        """The transform of this window, as a raster file holds it."""
        x, y = self.coordinates(self.row, self.column)
        return Affine(self.lattice.a, self.lattice.b, x, self.lattice.d, self.lattice.e, y)

    @property
    def is_upright(self) -> bool:
        return bool(self.lattice.b == 0 and self.lattice.d == 0)

    @property
    def steps(self) -> tuple[float, float]:
        """The length of a cell's sides from row to row and from column to column, in CRS units."""
        return hypot(self.lattice.b, self.lattice.e), hypot(self.lattice.a, self.lattice.d)

    @property
    def cell_metres(self) -> float:
        """The nominal side of a square cell of the same area."""
        return sqrt(abs(self.lattice.determinant)) * metres_per_unit(self.crs)

    @property
    def bounds(self) -> Bounds:
        x, y = self._corners()
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    @property
    def middle(self) -> tuple[float, float]:
        return self.coordinates(self.row + self.height / 2, self.column + self.width / 2)

    def coordinates(self, rows: Any, columns: Any) -> tuple[Any, Any]:
        """x and y of lattice positions; whole numbers are cell corners."""
        a, b, c, d, e, f = self.lattice[:6]
        return c + a * columns + b * rows, f + d * columns + e * rows

    def positions(self, x: Any, y: Any, crs: str | None = None) -> tuple[Any, Any]:
        """Lattice rows and columns, with their fractions, of points in this CRS or another."""
        if crs is not None:
            x, y = reproject(x, y, crs, self.crs)
            if parse_crs(self.crs).is_geographic:
                # Rasters may count longitude from 0 to 360.
                x = x - 360 * np.round((x - self.middle[0]) / 360)
        a, b, c, d, e, f = self.lattice[:6]
        x, y, determinant = x - c, y - f, a * e - b * d
        return snap((a * y - d * x) / determinant), snap((e * x - b * y) / determinant)

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """x and y of every cell's centre."""
        rows, columns = self.row + np.arange(self.height), self.column + np.arange(self.width)
        return self.coordinates(rows[:, None] + 0.5, columns[None, :] + 0.5)

    def at(self, row: int, column: int, height: int, width: int) -> "Grid":
        """Another rectangle of the same lattice."""
        return replace(self, row=int(row), column=int(column), height=int(height), width=int(width))

    def spanning(self, rows: np.ndarray, columns: np.ndarray) -> "Grid":
        """The smallest rectangle that holds these lattice positions; empty if none is known."""
        if np.isnan(rows).all():
            return self.at(self.row, self.column, 0, 0)
        top, left = floor(np.nanmin(rows)), floor(np.nanmin(columns))
        return self.at(top, left, ceil(np.nanmax(rows)) - top, ceil(np.nanmax(columns)) - left)

    def around(self, bounds: Bounds, crs: str | None = None) -> "Grid":
        """The smallest rectangle of this lattice that holds a box, which may be in another CRS."""
        west, south, east, north = bounds
        points = 2 if crs is None or same_crs(crs, self.crs) else 21
        x, y = np.meshgrid(np.linspace(west, east, points), np.linspace(south, north, points))
        return self.spanning(*self.positions(x, y, crs))

    def padded(self, cells: int) -> "Grid":
        return self.at(self.row - cells, self.column - cells, self.height + 2 * cells, self.width + 2 * cells)

    def __and__(self, other: "Grid") -> "Grid":
        """The cells shared with another rectangle of the same lattice."""
        top, left = max(self.row, other.row), max(self.column, other.column)
        bottom = min(self.row + self.height, other.row + other.height)
        right = min(self.column + self.width, other.column + other.width)
        return self.at(top, left, max(bottom - top, 0), max(right - left, 0))

    def __or__(self, other: "Grid") -> "Grid":
        """The smallest rectangle that holds this one and another of the same lattice."""
        rows = [self.row, other.row, self.row + self.height, other.row + other.height]
        columns = [self.column, other.column, self.column + self.width, other.column + other.width]
        return self.spanning(np.array(rows), np.array(columns))

    def slices(self, within: "Grid") -> tuple[slice, slice]:
        """Where this window lies in an array that covers a larger one."""
        top, left = self.row - within.row, self.column - within.column
        return slice(top, top + self.height), slice(left, left + self.width)

    def on_lattice_of(self, other: "Grid") -> "Grid | None":
        """These same cells as a rectangle of another grid's lattice, or None if they do not line up."""
        if not same_crs(self.crs, other.crs):
            return None
        down, across = np.array([0, self.height, 0]), np.array([0, 0, self.width])
        rows, columns = other.positions(*self.coordinates(self.row + down, self.column + across))
        top, left = round(rows[0]), round(columns[0])
        # Files in degrees round their pixel size, which adds up along a row.
        if max(np.abs(rows - top - down).max(), np.abs(columns - left - across).max()) > 1e-3:
            return None
        return other.at(top, left, self.height, self.width)

    def tiles(self, side: int, *, anchored: bool = False) -> Iterator["Grid"]:
        """From this grid's corner or, if `anchored`, on the lattice's multiples, so that they stay as it grows."""
        top, left = (at - at % side if anchored else at for at in (self.row, self.column))
        for row in range(top, self.row + self.height, side):
            for column in range(left, self.column + self.width, side):
                yield self.at(row, column, side, side) & self

    def outline(self) -> shapely.Polygon:
        return shapely.Polygon(np.column_stack(self._corners()))

    def _corners(self) -> tuple[np.ndarray, np.ndarray]:
        rows = self.row + np.array([0, 0, self.height, self.height])
        return self.coordinates(rows, self.column + np.array([0, self.width, self.width, 0]))


@dataclass(frozen=True, eq=False)
class Footprints:
    """Plots' outlines, as shapely polygons in the CRS of the grid that they will train a map of."""

    polygons: np.ndarray
    grid: Grid
    # Given where the polygons stand for circles of this radius, in the units of the CRS.
    radius: float | None = None

    @property
    def crs(self) -> str:
        return self.grid.crs

    @property
    def shape(self) -> tuple[int]:
        return (len(self.polygons),)

    @property
    def size(self) -> int:
        return len(self.polygons)

    @property
    def bounds(self) -> Bounds:
        west, south, east, north = shapely.total_bounds(self.polygons)
        return west, south, east, north

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        points = shapely.centroid(self.polygons)
        return shapely.get_x(points), shapely.get_y(points)


# What a feature is averaged over.
Support = Grid | Footprints


def reproject_shapes(shapes: Any, source: str, target: str) -> Any:
    """Shapely geometries in another CRS. Long edges get extra vertices first, as they will bend."""
    if same_crs(source, target):
        return shapes
    dense = shapely.segmentize(shapes, 1000 / metres_per_unit(source))
    return shapely.transform(dense, lambda xy: np.column_stack(reproject(xy[:, 0], xy[:, 1], source, target)))
