"""Progressive morphological opening, after Pingel et al. 2013 (doi:10.1016/j.isprsjprs.2012.12.002).

Empty cells are skipped instead of filled in, so that no height is invented and any point density will do.
Rasters here are float32, with inf in empty cells, and have a margin of empty cells.
"""

import numpy as np

from standmap.compiled import inlined, kernel

# A window must have its centre within this many cells of a point, or a tree at a shore would fill one alone.
CENTRE_REACH = 2


@kernel
def object_drops(heights: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """For each cell, the largest drop that marks it as an object, or 0.

    An octagon is pushed up under the surface, and widened cell by cell. Terrain sinks gradually; an object
    drops at once when the octagon no longer fits into it. `limits` has the drop allowed at each radius from 1.
    """
    eroded, last, drops = heights.copy(), heights.copy().ravel(), np.zeros(heights.size, np.float32)
    spare, opened = heights.copy(), heights.copy()
    centres = np.empty(heights.size, np.bool_)
    for radius in range(1, len(limits) + 1):
        _erode(eroded, spare, radius)
        eroded, spare = spare, eroded
        lows, negated = eroded.ravel(), opened.ravel()
        if radius <= CENTRE_REACH:
            for k in range(len(lows)):
                centres[k] = lows[k] < np.inf
        # Eroding the negated surface dilates it.
        for k in range(len(lows)):
            low = lows[k]
            negated[k] = -low if centres[k] else np.float32(np.inf)
        for step in range(1, radius + 1):
            _erode(opened, spare, step)
            opened, spare = spare, opened
        limit, negated = limits[radius - 1], opened.ravel()
        for k in range(len(last)):
            drop, largest = last[k] + negated[k], drops[k]
            drops[k] = drop if drop > limit and drop > largest else largest
            last[k] = -negated[k]
    return drops


@kernel
def lowest_around(heights: np.ndarray, radius: int) -> np.ndarray:
    """The lowest height in an octagon about each cell."""
    eroded, spare = heights.copy(), heights.copy()
    for step in range(1, radius + 1):
        _erode(eroded, spare, step)
        eroded, spare = spare, eroded
    return eroded.ravel()


@inlined
def _lowest(a: float, b: float, c: float) -> float:
    low = a if a < b else b
    return low if low < c else c


@kernel
def _erode(source: np.ndarray, target: np.ndarray, step: int) -> None:
    """The lowest of a 3x3 square on odd steps and of a cross on even ones, which add up to an octagon."""
    for i in range(1, len(source) - 1):
        below, here, above, line = source[i - 1], source[i], source[i + 1], target[i]
        if step % 2:
            for j in range(len(line) - 2):
                line[j + 1] = _lowest(
                    _lowest(below[j], below[j + 1], below[j + 2]),
                    _lowest(here[j], here[j + 1], here[j + 2]),
                    _lowest(above[j], above[j + 1], above[j + 2]),
                )
        else:
            for j in range(len(line) - 2):
                line[j + 1] = _lowest(_lowest(here[j], here[j + 1], here[j + 2]), below[j + 1], above[j + 1])
