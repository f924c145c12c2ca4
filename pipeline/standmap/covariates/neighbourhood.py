"""The mean and standard deviation of a layer in a square around each pixel."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from standmap.compiled import kernel
from standmap.config.covariates.pixels import DefaultNeighbourhood, NeighbourhoodSection
from standmap.covariates.layers import Layer, choose_layers
from standmap.covariates.source import Context, Feature
from standmap.errors import ConfigError
from standmap.grid import Grid
from standmap.projection import metres_per_unit, parse_crs

logger = logging.getLogger(__name__)

# A tile is read with this many more pixels on every side, at most.
MOST_REACH = 1000
MOST_DEFAULT_REACH = 100
# Towards the poles a pixel in degrees shrinks to nothing; its width is taken as at 84 degrees.
NARROWEST = 0.1


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    layer: str
    metres: float
    features: dict[str, Feature]

    def reach(self, window: Grid) -> tuple[int, np.ndarray]:
        """The distance in pixels: up and down, and sideways for each row, as degrees narrow with latitude."""
        height, width = (step * metres_per_unit(window.crs) for step in window.steps)
        widths = np.full(window.height, width)
        if parse_crs(window.crs).is_geographic:
            _, latitudes = window.coordinates(window.row + np.arange(window.height) + 0.5, 0)
            widths *= np.maximum(np.cos(np.radians(latitudes)), NARROWEST)
        return int(self.metres / height + 0.5), (self.metres / widths + 0.5).astype(np.int64)

    def margin(self, window: Grid) -> int:
        down, across = self.reach(window)
        return int(across.max(initial=down))

    def measure(self, values: np.ndarray, window: Grid, measures: Sequence[str]) -> dict[str, np.ndarray]:
        """The measures on a window, from values that cover it and its margin. A hole stays a hole."""
        mean, deviation = np.empty((2, *window.shape), np.float32)
        _moments(
            np.ascontiguousarray(values), window.row, window.column, *self.reach(window), mean, deviation
        )
        return {measure: mean if measure == "mean" else deviation for measure in measures}


def plan_neighbourhoods(
    sections: Sequence[NeighbourhoodSection], layers: dict[str, Layer], context: Context, lattice: Grid
) -> list[Neighbourhood]:
    """A distance that does not reach the next pixel would repeat the layer, so it makes no feature."""
    planned = []
    key = f"{context.key}.neighbourhood"
    for section in sections:
        chosen = choose_layers(section.of, layers, context, key)
        for metres in dict.fromkeys(section.distances):
            reach, _ = Neighbourhood("", metres, {}).reach(lattice.at(lattice.row, lattice.column, 1, 1))
            if isinstance(section, DefaultNeighbourhood) and not 0 < reach <= MOST_DEFAULT_REACH:
                continue
            if reach > MOST_REACH:
                raise ConfigError(
                    f"{key}: {metres:g} m is {reach:,} pixels, and the limit is {MOST_REACH:,}. "
                    "Give a shorter distance, in metres, or a coarser raster."
                )
            if not reach:
                logger.warning("%s: %g m is within one pixel, so it adds no feature.", key, metres)
                continue
            distance = f"{metres:g}m".replace(".", "_")
            for name in chosen:
                features: dict[str, Feature] = {
                    measure: Feature(context.feature_name(name, measure, distance), layers[name].unit)
                    for measure in section.measures
                }
                planned.append(Neighbourhood(name, metres, features))
    return planned


@kernel
def _add_row(values: np.ndarray, before: np.ndarray, after: np.ndarray) -> None:
    """Add to each column's count, sum and sum of squares."""
    for column in range(len(values)):
        known = values[column] == values[column]
        value = np.float64(values[column]) if known else 0.0
        after[0, column] = before[0, column] + (1.0 if known else 0.0)
        after[1, column] = before[1, column] + value
        after[2, column] = before[2, column] + value * value


@kernel
def _moments(
    values: np.ndarray,
    top: int,
    left: int,
    down: int,
    across: np.ndarray,
    mean: np.ndarray,
    deviation: np.ndarray,
) -> None:
    """Box sums at a cost independent of the box, with the same rounding in every tile.

    Rows, then columns, are cut into blocks as long as the box and fixed to the lattice. A box is then the tail of
    one block and the head of the next, and neither sum holds a pixel from outside it.
    """
    height, width = mean.shape
    margin, span, side = (values.shape[0] - height) // 2, values.shape[1], 2 * down + 1
    tails, head = np.zeros((side + 1, 3, span)), np.zeros((3, span))
    rest, sums = np.empty((span, 3)), np.empty((3, width))
    for row in range(height):
        first, phase = margin + row - down, (top + row) % side
        if row == 0 or phase == 0:
            for place in range(side - 1, phase - 1, -1):
                _add_row(values[first - phase + place], tails[place + 1], tails[place])
            head[:] = 0
            for place in range(phase):
                _add_row(values[first - phase + side + place], head, head)
        else:
            _add_row(values[first + side - 1], head, head)
        _sum_across(tails[phase], head, margin - across[row], left, 2 * across[row] + 1, rest, sums)
        centres = values[margin + row, margin:]
        for column in range(width):
            average = sums[1, column] / sums[0, column]
            variance = sums[2, column] / sums[0, column] - average * average
            # What is left of a constant's variance is rounding.
            variance = variance if variance > 1e-13 * average * average else 0.0
            known = centres[column] == centres[column]
            mean[row, column] = average if known else np.nan
            deviation[row, column] = np.sqrt(variance) if known else np.nan


@kernel
def _sum_across(
    tail: np.ndarray, head: np.ndarray, first: int, left: int, side: int, rest: np.ndarray, sums: np.ndarray
) -> None:
    width = sums.shape[1]
    for start in range(-(left % side), width, side):
        count, total, squares = 0.0, 0.0, 0.0
        for column in range(start + side - 1, max(start, 0) - 1, -1):
            at = np.uint64(first + column)
            count += tail[0, at] + head[0, at]
            total += tail[1, at] + head[1, at]
            squares += tail[2, at] + head[2, at]
            rest[at, 0], rest[at, 1], rest[at, 2] = count, total, squares
        count, total, squares = 0.0, 0.0, 0.0
        for column in range(start, min(start + side, width)):
            if column > start:
                at = np.uint64(first + column + side - 1)
                count += tail[0, at] + head[0, at]
                total += tail[1, at] + head[1, at]
                squares += tail[2, at] + head[2, at]
            if column >= 0:
                at = np.uint64(first + column)
                sums[0, column] = rest[at, 0] + count
                sums[1, column] = rest[at, 1] + total
                sums[2, column] = rest[at, 2] + squares
