"""The lowest point of every square metre, and planes through neighbouring ones.

Cells are numbered row by row, and a set of cells is a flat boolean array. Each low keeps its true position:
on a slope it lies at the downhill side of its cell, and moving it to the centre would sink the surface.
"""

from typing import NamedTuple

import numpy as np

from standmap.compiled import inlined, kernel

# How far neighbours are sought, in metres. The raster's empty margin is wider, so searches stay inside it.
SEARCH = 12
# The corner lies on a multiple of this many metres, so that coarser rasters are anchored too.
ANCHOR = 4
# Added to the variance of positions, in m2, so that points in a line give a plane that is level across it.
STEADYING = 0.01

_rows, _columns = np.mgrid[-SEARCH : SEARCH + 1, -SEARCH : SEARCH + 1].reshape(2, -1)
_distances = np.hypot(_rows, _columns)
_NEAREST_FIRST = np.argsort(_distances, kind="stable")[1 : np.count_nonzero(_distances <= SEARCH)]


class Planes(NamedTuple):
    """For each of some cells, a plane through other cells' lows. NaN where fewer than three are near."""

    height: np.ndarray
    """Of the cell's own low above the plane."""
    east: np.ndarray
    north: np.ndarray
    """The plane's rise per metre."""
    scatter: np.ndarray
    """Of the neighbours about the plane."""
    nearest: np.ndarray
    farthest: np.ndarray
    """Distances to the neighbours."""


class Lows:
    def __init__(self, x: np.ndarray, y: np.ndarray, z: np.ndarray, candidate: np.ndarray) -> None:
        self.x, self.y = (along - (along.min() - SEARCH - 1) // ANCHOR * ANCHOR for along in (x, y))
        self.shape = int(self.y.max()) + SEARCH + 2, int(self.x.max()) + SEARCH + 2
        self.cell, self.points, self.top = _gather(self.x, self.y, z, candidate, *self.shape)
        self.z = self.points[:, 2].astype(np.float32)
        self.occupied = self.z < np.inf
        self._steps = (_rows * self.shape[1] + _columns)[_NEAREST_FIRST]

    def raster(self, values: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The values of some cells, and inf in the rest."""
        return np.where(cells, values, np.float32(np.inf)).reshape(self.shape)

    def planes(self, at: np.ndarray, *, through: np.ndarray, count: int, level: bool = False) -> Planes:
        """Planes through the `count` nearest cells of a set, the nearer weighing more.

        `level` favours those at the cell's own level: at the edge of a terrace, the ones on the terrace.
        """
        return Planes(*_planes(self.points, at, through, self._steps, count, level))

    def planes_aside(self, at: np.ndarray, *, through: np.ndarray, count: int, towards: float) -> Planes:
        """Planes through the nearest cells within 60 degrees of a direction, which is in radians."""
        ahead = _columns * np.cos(towards) + _rows * np.sin(towards) > _distances / 2
        return Planes(*_planes(self.points, at, through, self._steps[ahead[_NEAREST_FIRST]], count, False))

    def sheets(self, at: np.ndarray, *, through: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Heights above planes that ignore stray neighbours, and how closely four in five lie to them."""
        return _sheets(self.points, at, through, self._steps, count)


@kernel
def _gather(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, candidate: np.ndarray, rows: int, columns: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's cell, and each cell's lowest candidate and greatest height. Position breaks ties."""
    cells = np.empty(len(z), np.int32)
    points, top = np.full((rows * columns, 3), np.inf), np.full(rows * columns, -np.inf, np.float32)
    for point in range(len(z)):
        cells[point] = cell = int(y[point]) * columns + int(x[point])
        top[cell] = max(top[cell], z[point])
        low = points[cell, 2], points[cell, 0], points[cell, 1]
        if candidate[point] and (z[point], x[point], y[point]) < low:
            points[cell, 0], points[cell, 1], points[cell, 2] = x[point], y[point], z[point]
    return cells, points, top


@inlined
def _neighbours(
    points: np.ndarray, cell: int, among: np.ndarray, steps: np.ndarray, found: np.ndarray
) -> int:
    """Fills the first three columns of `found` with offsets from the cell's low, and counts them."""
    count = 0
    # Without a branch on membership, which could not be predicted.
    for step in steps:
        found[count, 3] = cell + step
        count += among[np.uint64(cell + step)]
        if count == len(found):
            break
    for k in range(count):
        other = np.uint64(found[k, 3])
        for axis in range(3):
            found[k, axis] = points[other, axis] - points[cell, axis]
    return count


@inlined
def _fit(found: np.ndarray, count: int) -> tuple[float, float, float, float]:
    """Weighted least squares on rows of x, y, z and weight: the origin's height, two slopes and the scatter."""
    total = x = y = z = xx = xy = yy = xz = yz = zz = 0.0
    for k in range(count):
        a, b, c, weight = found[k, 0], found[k, 1], found[k, 2], found[k, 3]
        wa, wb, wc = weight * a, weight * b, weight * c
        total, x, y, z = total + weight, x + wa, y + wb, z + wc
        xx, xy, yy, xz, yz, zz = xx + wa * a, xy + wa * b, yy + wb * b, xz + wa * c, yz + wb * c, zz + wc * c
    share = 1 / total
    x, y, z = x * share, y * share, z * share
    xx, xy, yy = xx * share - x * x + STEADYING, xy * share - x * y, yy * share - y * y + STEADYING
    xz, yz, zz = xz * share - x * z, yz * share - y * z, zz * share - z * z
    inverse = 1 / (xx * yy - xy * xy)
    east, north = (xz * yy - yz * xy) * inverse, (yz * xx - xz * xy) * inverse
    return east * x + north * y - z, east, north, np.sqrt(max(zz - east * xz - north * yz, 0.0))


@kernel
def _planes(
    points: np.ndarray, cells: np.ndarray, among: np.ndarray, steps: np.ndarray, most: int, level: bool
) -> np.ndarray:
    planes, found = np.full((6, len(cells)), np.nan, np.float32), np.empty((most, 4))
    for k in range(len(cells)):
        count = _neighbours(points, cells[k], among, steps, found)
        if count < 3:
            continue
        nearest, farthest = np.inf, 0.0
        for m in range(count):
            squared = found[m, 0] ** 2 + found[m, 1] ** 2
            nearest, farthest = min(nearest, squared), max(farthest, squared)
            found[m, 3] = 1 / ((1 + squared + 4 * found[m, 2] ** 2) ** 2 if level else 1 + squared)
        planes[0, k], planes[1, k], planes[2, k], planes[3, k] = _fit(found, count)
        planes[4, k], planes[5, k] = np.sqrt(nearest), np.sqrt(farthest)
    return planes


@kernel
def _sheets(
    points: np.ndarray, cells: np.ndarray, among: np.ndarray, steps: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    heights, scatter = np.full(len(cells), np.nan), np.full(len(cells), np.nan)
    found, misses = np.empty((most, 4)), np.empty(most)
    for k in range(len(cells)):
        if _neighbours(points, cells[k], among, steps, found) < most:
            continue
        height, east, north = -_ranked(found[:, 2], most // 2), 0.0, 0.0
        for refits_left in range(4, -1, -1):
            for m in range(most):
                misses[m] = abs(found[m, 2] + height - east * found[m, 0] - north * found[m, 1])
                found[m, 3] = 1 / (0.1 + misses[m] ** 2)
            if refits_left:
                height, east, north, _ = _fit(found, most)
        heights[k], scatter[k] = height, _ranked(misses, most * 4 // 5)
    return heights, scatter


@inlined
def _ranked(values: np.ndarray, rank: int) -> float:
    """`sorted(values)[rank]` for a handful of values, which compiles much sooner than a sort."""
    best = -np.inf
    for value in values:
        below = 0
        for other in values:
            below += other < value
        if below <= rank:
            best = max(best, value)
    return best
