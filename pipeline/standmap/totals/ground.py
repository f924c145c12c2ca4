"""Areas on the ground, whatever the CRS."""

import numpy as np
import shapely

from standmap.grid import Grid, reproject_shapes
from standmap.projection import GEOCENTRIC_RADIUS, reproject
from standmap.rasters.resample import between_anchors

EQUAL_AREA = "+proj=cea +datum=WGS84 +units=m"
EQUATOR = 2 * np.pi * GEOCENTRIC_RADIUS


def cell_hectares(cells: Grid) -> np.ndarray:
    """Each cell's area on the WGS 84 ellipsoid.

    >>> cell_hectares(Grid.covering((0, 8.4e6, 100, 8.4001e6), cell=100, crs="EPSG:3857")).round(2)
    array([[0.25]])
    """

    def exact(rows: np.ndarray, columns: np.ndarray) -> list[np.ndarray]:
        def diagonal(start: int) -> tuple[np.ndarray, np.ndarray]:
            x0, y0 = reproject(*cells.coordinates(rows, columns + start), cells.crs, EQUAL_AREA)
            x1, y1 = reproject(*cells.coordinates(rows + 1, columns + 1 - start), cells.crs, EQUAL_AREA)
            return (x1 - x0 + EQUATOR / 2) % EQUATOR - EQUATOR / 2, y1 - y0

        (a, b), (c, d) = diagonal(0), diagonal(1)
        return [np.abs(a * d - b * c) / 2 / 10_000]

    return between_anchors(cells, exact)[0]


def shape_hectares(shapes: np.ndarray, crs: str) -> np.ndarray:
    return np.asarray(shapely.area(reproject_shapes(shapes, crs, EQUAL_AREA)) / 10_000)
