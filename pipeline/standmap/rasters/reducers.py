"""Kernels that turn pixels into one value per cell. NaN is nodata and never enters a sum."""

from math import floor

import numpy as np

from standmap.compiled import kernel

# A cell needs data on half its area. The margin lets exactly half pass despite rounding.
ENOUGH = 0.5 - 1e-6


@kernel
def separable_mean(
    values: np.ndarray,
    first_rows: np.ndarray,
    row_weights: np.ndarray,
    first_columns: np.ndarray,
    column_weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Area-weighted means where cell and pixel edges are parallel. Each cell's weights add up to 1."""
    width = values.shape[1]
    sums, shares = np.empty(width), np.empty(width)
    for row in range(out.shape[0]):
        for pixel in range(width):
            sums[pixel], shares[pixel] = 0.0, 0.0
        for step in range(row_weights.shape[1]):
            weight = row_weights[row, step]
            if weight > 0:
                line = values[first_rows[row] + step]
                for pixel in range(width):
                    known = line[pixel] == line[pixel]
                    sums[pixel] += weight * line[pixel] if known else 0.0
                    shares[pixel] += weight if known else 0.0
        for column in range(out.shape[1]):
            total, share, first = 0.0, 0.0, first_columns[column]
            for step in range(min(column_weights.shape[1], width - first)):
                total += column_weights[column, step] * sums[first + step]
                share += column_weights[column, step] * shares[first + step]
            out[row, column] = total / share if share >= ENOUGH else np.nan


@kernel
def weighted_mean(
    values: np.ndarray,
    starts: np.ndarray,
    pixels: np.ndarray,
    weights: np.ndarray,
    areas: np.ndarray,
    out: np.ndarray,
) -> None:
    for cell in range(len(out)):
        total, area = 0.0, 0.0
        for entry in range(starts[cell], starts[cell + 1]):
            value = values[pixels[entry]]
            if value == value:
                total += weights[entry] * value
                area += weights[entry]
        out[cell] = total / area if area and area >= ENOUGH * areas[cell] else np.nan


@kernel
def weighted_majority(
    values: np.ndarray,
    starts: np.ndarray,
    pixels: np.ndarray,
    weights: np.ndarray,
    areas: np.ndarray,
    out: np.ndarray,
) -> None:
    """The class that covers most of each cell; of equals, the lowest code."""
    most = 0
    for cell in range(len(out)):
        most = max(most, starts[cell + 1] - starts[cell])
    classes, covers = np.empty(most, np.float32), np.empty(most)
    for cell in range(len(out)):
        seen, area = 0, 0.0
        for entry in range(starts[cell], starts[cell + 1]):
            value = values[pixels[entry]]
            if value == value:
                slot = 0
                while slot < seen and classes[slot] != value:
                    slot += 1
                if slot == seen:
                    classes[slot], covers[slot], seen = value, 0.0, seen + 1
                covers[slot] += weights[entry]
                area += weights[entry]
        best = 0
        for slot in range(1, seen):
            lead = (covers[slot] - covers[best]) / area
            if lead > 1e-6 or (lead > -1e-6 and classes[slot] < classes[best]):
                best = slot
        out[cell] = classes[best] if seen and area >= ENOUGH * areas[cell] else np.nan


@kernel
def at_points(
    values: np.ndarray,
    top: int,
    left: int,
    rows: np.ndarray,
    columns: np.ndarray,
    smooth: bool,
    out: np.ndarray,
) -> None:
    """The pixel under each point or, if `smooth`, a bilinear blend. A hole keeps its pixel's outline."""
    for point in range(len(out)):
        row, column = rows[point], columns[point]
        out[point] = np.nan if np.isnan(row + column) else values[floor(row) - top, floor(column) - left]
        if smooth and not np.isnan(out[point]):
            above, before = floor(row - 0.5), floor(column - 0.5)
            total, share = 0.0, 0.0
            for down in range(above, above + 2):
                for across in range(before, before + 2):
                    value = values[down - top, across - left]
                    if value == value:
                        weight = (1 - abs(row - 0.5 - down)) * (1 - abs(column - 0.5 - across))
                        total += weight * value
                        share += weight
            out[point] = total / share
