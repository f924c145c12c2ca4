"""The shape of the ground around each pixel.

Heights come with a margin, and NaN where there are none. `steps` are as `Ground.steps` gives them.
A missing neighbour is taken to continue the slope, so a plane stays a plane up to its last pixel.
"""

from math import acos, isnan, pi, sqrt

import numpy as np

from standmap.compiled import inlined, kernel

# Curvature and convergence are measured on heights smoothed over a disc of this radius, in pixels.
SMOOTHING = 3


@inlined
def _rise(before: float, middle: float, after: float) -> float:
    if isnan(before):
        return 0.0 * middle if isnan(after) else after - middle
    return middle - before if isnan(after) else (after - before) / 2 + 0.0 * middle


@inlined
def _on_ground(across: float, down: float, steps: np.ndarray, row: int, column: int) -> tuple[float, float]:
    """Rises per column and per row, as rises per metre east and north."""
    a, b, c, d = steps[row, column, 0], steps[row, column, 1], steps[row, column, 2], steps[row, column, 3]
    scale = 1 / (np.float64(a) * d - np.float64(b) * c)
    return (d * across - b * down) * scale, (a * down - c * across) * scale


@kernel
def gradient(heights: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The rise per metre east and north, by central differences. Float64 heights have a margin of 1."""
    out = np.empty((2, steps.shape[0], steps.shape[1]), np.float32)
    for row in range(steps.shape[0]):
        for column in range(steps.shape[1]):
            middle = heights[row + 1, column + 1]
            across = _rise(heights[row + 1, column], middle, heights[row + 1, column + 2])
            down = _rise(heights[row, column + 1], middle, heights[row + 2, column + 1])
            out[0, row, column], out[1, row, column] = _on_ground(across, down, steps, row, column)
    return out


@kernel
def smoothed(heights: np.ndarray) -> np.ndarray:
    """Means over a disc, with a margin smaller by `SMOOTHING`. Opposite pixels count only as a pair."""
    height, width = heights.shape[0] - 2 * SMOOTHING, heights.shape[1] - 2 * SMOOTHING
    out, counts = np.empty((height, width)), np.empty(width)
    for row in range(height):
        sums = out[row]
        for column in range(width):
            sums[column], counts[column] = heights[row + SMOOTHING, column + SMOOTHING], 1.0
        for down in range(SMOOTHING + 1):
            for across in range(-SMOOTHING if down else 1, SMOOTHING + 1):
                if down**2 + across**2 <= SMOOTHING**2:
                    one = heights[row + SMOOTHING + down, SMOOTHING + across :]
                    other = heights[row + SMOOTHING - down, SMOOTHING - across :]
                    for column in range(width):
                        pair = one[column] + other[column]
                        sums[column] += pair if pair == pair else 0.0
                        counts[column] += 2.0 if pair == pair else 0.0
        for column in range(width):
            sums[column] /= counts[column]
    return out


@inlined
def _or_zero(value: float) -> float:
    return 0.0 if isnan(value) else value


@kernel
def curvatures(heights: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Curvature across and along the slope, in 1/m, positive where convex. Heights have a margin of 1."""
    out = np.empty((2, steps.shape[0], steps.shape[1]), np.float32)
    for row in range(steps.shape[0]):
        above, level, below = heights[row], heights[row + 1], heights[row + 2]
        for column in range(steps.shape[1]):
            left, middle, right = level[column], level[column + 1], level[column + 2]
            up, down = above[column + 1], below[column + 1]
            east, north = _on_ground(_rise(left, middle, right), _rise(up, middle, down), steps, row, column)
            bend_across, bend_down = _or_zero(left + right - 2 * middle), _or_zero(up + down - 2 * middle)
            twist = _or_zero((above[column] + below[column + 2]) - (above[column + 2] + below[column])) / 4
            # The change of coordinates applies to each of the two differentiations in turn.
            across_east, across_north = _on_ground(bend_across, twist, steps, row, column)
            down_east, down_north = _on_ground(twist, bend_down, steps, row, column)
            xx, xy = _on_ground(across_east, down_east, steps, row, column)
            _, yy = _on_ground(across_north, down_north, steps, row, column)
            steepness = east**2 + north**2
            along = (xx * east**2 + 2 * xy * east * north + yy * north**2) / steepness
            if steepness < 1e-20:
                # Level ground has no direction, so both take the mean over all directions.
                along = (xx + yy) / 2
            out[0, row, column], out[1, row, column] = along - xx - yy, -along
    return out


@kernel
def convergence(heights: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """From -100 where all four 2x2 corners slope towards a pixel to 100 where all slope away from it."""
    out = np.empty((steps.shape[0], steps.shape[1]), np.float32)
    for row in range(steps.shape[0]):
        for column in range(steps.shape[1]):
            middle, total, count = heights[row + 1, column + 1], 0.0, 0
            for across in (-1, 1):
                # Opposite corners count only as a pair.
                pair = 0.0
                for down in (-1, 1):
                    side = across * down
                    beside, below = heights[row + 1, column + 1 + side], heights[row + 1 + down, column + 1]
                    outward = (heights[row + 1 + down, column + 1 + side] - middle) / 2
                    skew = (beside - below) / 2
                    east, north = _on_ground(
                        side * (outward + skew), down * (outward - skew), steps, row, column
                    )
                    x = np.float64(side * steps[row, column, 0]) + down * steps[row, column, 2]
                    y = np.float64(side * steps[row, column, 1]) + down * steps[row, column, 3]
                    steepness = east**2 + north**2
                    if isnan(steepness):
                        pair = np.nan
                    elif steepness > 1e-20:
                        cosine = (east * x + north * y) / sqrt(steepness * (x**2 + y**2))
                        pair += acos(min(max(cosine, -1.0), 1.0)) - pi / 2
                if not isnan(pair):
                    total, count = total + pair, count + 2
            out[row, column] = total / max(count, 1) * (200 / pi) + 0.0 * middle
    return out
