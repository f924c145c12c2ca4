"""A smooth surface stretched between channels, or between ridges."""

import numpy as np

from standmap.compiled import kernel

# On the finest grid. Coarser ones are cheap and carry the broad shape, so they get more.
SWEEPS, MOST_SWEEPS = 4, 32


def base_level(heights: np.ndarray, channels: np.ndarray, *, aspect_ratio: float = 1.0) -> np.ndarray:
    """A membrane that is fixed to the channels' heights and nowhere rises above the ground.

    It is relaxed on ever finer grids, each starting from the one before, so the time is linear in the size.
    `aspect_ratio` is a pixel's height over its width.

    >>> heights = np.array([[10, 50, 12, 50, 14]], np.float32)
    >>> base_level(heights, heights < 50).round()
    array([[10., 11., 12., 13., 14.]], dtype=float32)
    """
    fixed = np.where(channels, heights, np.float32(np.nan))
    level = _stretched(fixed, heights, aspect_ratio, SWEEPS)
    level[np.isnan(heights)] = np.nan
    return level


def _stretched(fixed: np.ndarray, heights: np.ndarray, aspect_ratio: float, sweeps: int) -> np.ndarray:
    if fixed.size == 1:
        return fixed
    coarse = _stretched(_halved(fixed), _halved(heights), aspect_ratio, min(2 * sweeps, MOST_SWEEPS))
    level = np.empty_like(fixed)
    _relax(coarse, fixed, heights, 0.5 / (1 + aspect_ratio**2), sweeps, level)
    return level


@kernel
def _halved(values: np.ndarray) -> np.ndarray:
    """The mean of the known values in each square of four."""
    height, width = values.shape
    out = np.empty(((height + 1) // 2, (width + 1) // 2), np.float32)
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            total, count = 0.0, 0.0
            for down in range(2 * row, min(2 * row + 2, height)):
                for across in range(2 * column, min(2 * column + 2, width)):
                    known = values[down, across] == values[down, across]
                    total += values[down, across] if known else 0.0
                    count += known
            out[row, column] = total / count
    return out


@kernel
def _relax(
    coarse: np.ndarray, fixed: np.ndarray, heights: np.ndarray, upright: float, sweeps: int, level: np.ndarray
) -> None:
    """Red-black sweeps. `upright` is the weight of the pixel above, and of the one below."""
    height, width = level.shape
    for row in range(height):
        for column in range(width):
            level[row, column] = coarse[row // 2, column // 2]
    sideways = 0.5 - upright
    for sweep in range(2 * sweeps):
        for row in range(height):
            above, line, below = level[max(row - 1, 0)], level[row], level[min(row + 1, height - 1)]
            for column in range((row + sweep) % 2, width, 2):
                beside = line[max(column - 1, 0)] + line[min(column + 1, width - 1)]
                mean = sideways * beside + upright * (above[column] + below[column])
                mean = heights[row, column] if heights[row, column] < mean else mean
                line[column] = mean if np.isnan(fixed[row, column]) else fixed[row, column]
