"""The exact share of each pixel that polygons cover."""

from math import ceil, floor
from typing import NamedTuple

import numpy as np
import shapely

from standmap.compiled import kernel
from standmap.grid import Grid

# Less than this share of a pixel is rounding left over from the running sum.
SLIVER = 1e-9


class Outlines(NamedTuple):
    """Polygons as closed rings of lattice positions. Holes wind against their outer ring."""

    rows: np.ndarray
    columns: np.ndarray
    ring_starts: np.ndarray
    polygon_starts: np.ndarray

    @classmethod
    def of_shapes(cls, shapes: np.ndarray, crs: str, pixels: Grid) -> "Outlines":
        parts, shape_of_part = shapely.get_parts(shapely.normalize(shapes), return_index=True)
        rings, part_of_ring = shapely.get_rings(parts, return_index=True)
        x, y = shapely.get_coordinates(rings).T
        return cls(
            *pixels.positions(x, y, crs),
            np.append(0, np.cumsum(shapely.get_num_coordinates(rings), dtype=np.int64)),
            np.searchsorted(shape_of_part[part_of_ring], np.arange(len(shapes) + 1)),
        )

    @classmethod
    def of_cells(cls, rows: np.ndarray, columns: np.ndarray) -> "Outlines":
        """From the positions of a grid's corners."""
        rings = [
            np.stack([at[:-1, :-1], at[:-1, 1:], at[1:, 1:], at[1:, :-1], at[:-1, :-1]], axis=-1).ravel()
            for at in (rows, columns)
        ]
        starts = np.arange(rings[0].size // 5 + 1)
        return cls(rings[0], rings[1], 5 * starts, starts)


def covered_share(shape: shapely.Geometry, window: Grid) -> np.ndarray:
    """The share of each cell inside a polygon given in the grid's CRS.

    >>> covered_share(shapely.box(0, 0, 125, 100), Grid.covering((0, 0, 300, 100), cell=100, crs="EPSG:32723"))
    array([[1.  , 0.25, 0.  ]])
    """
    share = np.zeros(window.size)
    box = shapely.box(*window.bounds)
    # The box goes first: a boundary may have been prepared, and threads must not share a prepared geometry.
    if shapely.covered_by(box, shape):
        share[:] = 1
    elif shapely.intersects(box, shape):
        outlines = Outlines.of_shapes(np.array([shapely.intersection(shape, box)]), window.crs, window)
        _, pixels, weights, _ = pixel_weights(*outlines, window.row, window.column, *window.shape)
        share[pixels] = np.round(weights, 9)
    return share.reshape(window.shape)


@kernel
def _add_edge(sums: np.ndarray, stride: int, y0: float, x0: float, y1: float, x1: float) -> None:
    """Add an edge's signed area to the pixels that it crosses; a running sum along a row then gives cover."""
    if y0 == y1:
        return
    sign = 1.0
    if y0 > y1:
        y0, x0, y1, x1, sign = y1, x1, y0, x0, -1.0
    slope = (x1 - x0) / (y1 - y0)
    least, most = min(x0, x1), max(x0, x1)
    for row in range(int(y0), ceil(y1)):
        top, bottom = max(y0, row), min(y1, row + 1)
        enters, leaves = x0 + (top - y0) * slope, x0 + (bottom - y0) * slope
        left, right = max(min(enters, leaves), least), min(max(enters, leaves), most)
        first = int(left)
        last = max(ceil(right) - 1, first)
        for column in range(first, last + 1):
            start, end = max(left, column), min(right, column + 1)
            rise = sign * (bottom - top) * (1.0 if first == last else (end - start) / (right - left))
            behind = (start + end) / 2 - column
            sums[row * stride + column] += rise * (1 - behind)
            sums[row * stride + column + 1] += rise * behind


@kernel
def _boxes(rows: np.ndarray, columns: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Top, left, height and width of each polygon's pixels; zeros where a corner is unknown."""
    boxes = np.zeros((len(starts) - 1, 4), np.int64)
    for polygon in range(len(boxes)):
        top, left, bottom, right, check = np.inf, np.inf, -np.inf, -np.inf, 0.0
        for vertex in range(starts[polygon], starts[polygon + 1]):
            top, bottom = min(top, rows[vertex]), max(bottom, rows[vertex])
            left, right = min(left, columns[vertex]), max(right, columns[vertex])
            check += rows[vertex] + columns[vertex]
        if top < bottom and not np.isnan(check):
            boxes[polygon, 0], boxes[polygon, 1] = floor(top), floor(left)
            boxes[polygon, 2], boxes[polygon, 3] = ceil(bottom) - floor(top), ceil(right) - floor(left)
    return boxes


@kernel
def _fill(
    rows: np.ndarray,
    columns: np.ndarray,
    ring_starts: np.ndarray,
    polygon_starts: np.ndarray,
    boxes: np.ndarray,
    window: tuple[int, int, int, int],
    sums: np.ndarray,
    starts: np.ndarray,
    pixels: np.ndarray,
    weights: np.ndarray,
    areas: np.ndarray,
) -> None:
    first_row, first_column, window_height, window_width = window
    count = 0
    for polygon in range(len(boxes)):
        top, left, height, width = boxes[polygon, 0], boxes[polygon, 1], boxes[polygon, 2], boxes[polygon, 3]
        stride = width + 2
        for place in range(height * stride):
            sums[place] = 0
        if height:
            for ring in range(polygon_starts[polygon], polygon_starts[polygon + 1]):
                for at in range(ring_starts[ring], ring_starts[ring + 1] - 1):
                    y0, x0 = rows[at] - top, columns[at] - left
                    _add_edge(sums, stride, y0, x0, rows[at + 1] - top, columns[at + 1] - left)
        for down in range(height):
            cover, row = 0.0, top + down - first_row
            for across in range(width):
                cover += sums[down * stride + across]
                column = left + across - first_column
                if abs(cover) > SLIVER and 0 <= row < window_height and 0 <= column < window_width:
                    pixels[count], weights[count] = row * window_width + column, abs(cover)
                    areas[polygon] += abs(cover)
                    count += 1
        starts[polygon + 1] = count


def pixel_weights(
    rows: np.ndarray, columns: np.ndarray, ring_starts: np.ndarray, polygon_starts: np.ndarray, *window: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each polygon's pixels in a window (row, column, height, width) as sparse rows, and its area there.

    Returns where each polygon's entries start, their flat pixel numbers and covered shares, and the areas.
    """
    rows, columns = np.ascontiguousarray(rows), np.ascontiguousarray(columns)
    boxes = _boxes(rows, columns, ring_starts[polygon_starts])
    room = int(boxes[:, 2] @ boxes[:, 3])
    sums = np.empty(int((boxes[:, 2] * (boxes[:, 3] + 2)).max(initial=0)))
    starts, areas = np.zeros(len(boxes) + 1, np.int64), np.zeros(len(boxes))
    pixels, weights = np.empty(room, np.int32), np.empty(room)
    top, left, height, width = window
    place = (top, left, height, width)
    _fill(rows, columns, ring_starts, polygon_starts, boxes, place, sums, starts, pixels, weights, areas)
    return starts, pixels[: starts[-1]], weights[: starts[-1]], areas
