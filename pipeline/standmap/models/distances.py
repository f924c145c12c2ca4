"""Kernels that compare cells with training rows: nearest neighbours, and sums of radial functions.

Cells go through in blocks of one size, each in a vector lane of its own, so that a cell's result cannot depend
on its company. All arrays are C-ordered; `cells` has one row per feature, and `centres` one column per feature.
"""

import numpy as np

from standmap.compiled import inlined, kernel

BLOCK = 128
# Standardised values are held within this, so that squares cannot overflow.
FAR = 1e6

single = np.float32


def standardised(X: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Rows of features as the kernels' `cells`."""
    return np.ascontiguousarray(((X - centre) * scale).clip(-FAR, FAR).T, single)


@kernel
def softened(cells: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Each feature clipped, centred and stretched by its column of `limits`, and then with its tails drawn in.

    The curve is x / (1 + x^2)^(3/8): straight near 0, and a fourth root far out.
    """
    result = np.empty(cells.shape, single)
    for feature in range(len(cells)):
        low, high, centre, stretch = limits[:, feature]
        values, target = cells[feature], result[feature]
        for cell in range(len(values)):
            value = single((min(max(values[cell], low), high) - centre) * stretch)
            fourth = np.sqrt(np.sqrt(single(1) + value * value))
            target[cell] = value / (fourth * np.sqrt(fourth))
    return result


@kernel
def along_axes(cells: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """`axes.T @ cells`, summed in one order however many cells there are."""
    result = np.zeros((axes.shape[1], cells.shape[1]), single)
    for start in range(0, cells.shape[1], 4 * BLOCK):
        for axis in range(axes.shape[1]):
            total = result[axis, start : start + 4 * BLOCK]
            for feature in range(len(axes)):
                weight, values = axes[feature, axis], cells[feature, start : start + 4 * BLOCK]
                if weight != 0:
                    for lane in range(len(total)):
                        total[lane] += weight * values[lane]
    return result


@inlined
def _load(cells: np.ndarray, start: int, block: np.ndarray) -> int:
    size = min(BLOCK, cells.shape[1] - start)
    for feature in range(len(cells)):
        source, target = cells[feature, start : start + size], block[feature]
        for lane in range(size):
            target[lane] = source[lane]
    return size


@inlined
def _squared_distances(block: np.ndarray, centre: np.ndarray, squares: np.ndarray) -> None:
    for lane in range(BLOCK):
        squares[lane] = 0
    whole = len(centre) // 4 * 4
    # Four features at a time, to pass over the sums less often.
    for at in range(0, whole, 4):
        first, second, third, fourth = block[at], block[at + 1], block[at + 2], block[at + 3]
        p, q, r, s = centre[at], centre[at + 1], centre[at + 2], centre[at + 3]
        for lane in range(BLOCK):
            a, b, c, d = first[lane] - p, second[lane] - q, third[lane] - r, fourth[lane] - s
            squares[lane] += (a * a + b * b) + (c * c + d * d)
    for at in range(whole, len(centre)):
        first, p = block[at], centre[at]
        for lane in range(BLOCK):
            a = first[lane] - p
            squares[lane] += a * a


@inlined
def _decay(x: np.float32) -> np.float32:
    """exp(-x) for x >= 0, to float32's precision, in a form that vectorises."""
    x = min(x, single(80))
    halvings = np.int32(x * single(1.4426950409) + single(0.5))
    rest = (single(halvings) * single(0.693359375) - x) - single(halvings) * single(2.12194440e-4)
    series = single(1 / 24) + rest * (single(1 / 120) + rest * single(1 / 720))
    series = single(1) + rest * (single(1) + rest * (single(1 / 2) + rest * (single(1 / 6) + rest * series)))
    return series * np.int32((127 - halvings) << 23).view(np.float32)


@kernel
def radial_sum(cells: np.ndarray, centres: np.ndarray, weights: np.ndarray, rough: bool) -> np.ndarray:
    """For each cell, the weighted sum over the centres of exp(-d^2), or of (1 + d) exp(-d) if `rough`."""
    result = np.empty(cells.shape[1])
    block, squares, total = np.zeros((len(cells), BLOCK), single), np.empty(BLOCK, single), np.empty(BLOCK)
    for start in range(0, len(result), BLOCK):
        size = _load(cells, start, block)
        total[:] = 0
        for row in range(len(centres)):
            _squared_distances(block, centres[row], squares)
            weight = weights[row]
            if rough:
                for lane in range(BLOCK):
                    distance = np.sqrt(squares[lane])
                    squares[lane] = (single(1) + distance) * _decay(distance)
            else:
                for lane in range(BLOCK):
                    squares[lane] = _decay(squares[lane])
            for lane in range(BLOCK):
                total[lane] += weight * squares[lane]
        for lane in range(size):
            result[start + lane] = total[lane]
    return result


@kernel
def nearest(cells: np.ndarray, centres: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's `count` nearest centres, nearest and then earliest first: squared distances and numbers."""
    found = np.full((cells.shape[1], count), np.inf, single)
    rows = np.zeros((cells.shape[1], count), np.int32)
    block, squares = np.zeros((len(cells), BLOCK), single), np.empty(BLOCK, single)
    limits, closer = np.empty(BLOCK, single), np.empty(BLOCK + 1, np.uint32)
    for start in range(0, len(found), BLOCK):
        size = _load(cells, start, block)
        limits[:size], limits[size:] = np.inf, -1
        for row in range(len(centres)):
            _squared_distances(block, centres[row], squares)
            hits = 0
            for lane in range(BLOCK):
                hits += squares[lane] < limits[lane]
            if hits == 0:
                continue
            place = np.uintp(0)
            for lane in range(BLOCK):
                closer[place] = lane
                place += np.uintp(squares[lane] < limits[lane])
            for lane in closer[:hits]:
                cell, square, at = start + lane, squares[lane], min(row, count - 1)
                while at > 0 and found[cell, at - 1] > square:
                    found[cell, at], rows[cell, at] = found[cell, at - 1], rows[cell, at - 1]
                    at -= 1
                found[cell, at], rows[cell, at] = square, row
                limits[lane] = found[cell, count - 1]
    return found, rows
