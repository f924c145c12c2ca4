"""A year's clear-sky sunshine, in kWh/m2.

The sun's positions are summed once into tables by latitude and height, so a pixel's work does not grow with them.
"""

from functools import lru_cache
from math import floor, gcd, isnan, sqrt

import numpy as np

from standmap.compiled import kernel

SOLAR_CONSTANT = 1.361
TRANSMITTANCE = 0.7
# The tables' nodes.
LATITUDE_STEP = 0.5
LOWEST, HEIGHT_STEP, HEIGHT_NODES = -500.0, 500.0, 21
HORIZON_BINS = 256
# Every fifth day, counted from the start of the year, and every 7.5 minutes.
DAYS, MOMENTS = np.arange(2.5, 365, 5), 192
# Horizons are searched along the 32 lines that pass through pixel centres within three rows and columns.
RAYS = np.array(
    [(down, across) for down in range(-3, 4) for across in range(-3, 4) if gcd(down, across) == 1]
)


@lru_cache(maxsize=16)
def _year(node: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At one latitude: unit vectors east, north and up to the risen sun, and its beam and diffuse energy by height."""
    day = 2 * np.pi * DAYS[:, None] / 365
    hour = 2 * np.pi * ((np.arange(MOMENTS) + 0.5) / MOMENTS - 0.5)
    # Spencer (1971), to its second harmonic.
    declination = 0.006918 - 0.399912 * np.cos(day) + 0.070257 * np.sin(day)
    declination += -0.006758 * np.cos(2 * day) + 0.000907 * np.sin(2 * day)
    nearness = 1.00011 + 0.034221 * np.cos(day) + 0.00128 * np.sin(day)
    latitude = np.radians(node * LATITUDE_STEP)
    polar, noonward = np.sin(declination), np.cos(declination) * np.cos(hour)
    east = -np.cos(declination) * np.sin(hour)
    north = polar * np.cos(latitude) - noonward * np.sin(latitude)
    up = polar * np.sin(latitude) + noonward * np.cos(latitude)
    risen = up > 0
    suns = np.stack([east[risen], north[risen], up[risen]])
    energy = np.broadcast_to(SOLAR_CONSTANT * nearness * 365.25 * 24 / up.size, up.shape)[risen]
    # Kasten and Young (1989), thinned with height.
    air = 1 / (suns[2] + 0.50572 * (np.degrees(np.arcsin(suns[2])) + 6.07995) ** -1.6364)
    pressure = 10 ** (-5.4667e-5 * (LOWEST + HEIGHT_STEP * np.arange(HEIGHT_NODES)))
    through = TRANSMITTANCE ** (pressure[:, None] * air)
    # Liu and Jordan (1960).
    return suns, energy * through, (energy * (0.271 - 0.294 * through) * suns[2]).sum(axis=1)


def _nodes(latitudes: np.ndarray) -> range:
    return range(floor(np.nanmin(latitudes) / LATITUDE_STEP), floor(np.nanmax(latitudes) / LATITUDE_STEP) + 2)


def diffuse_insolation(heights: np.ndarray, rises: np.ndarray, latitudes: np.ndarray) -> np.ndarray:
    """Light from the part of an even sky that the pixel's own slope leaves in view."""
    if np.isnan(latitudes).all():
        return latitudes.copy()
    nodes = _nodes(latitudes)
    table = np.array([_year(node)[2] for node in nodes])
    # Positions are found before the first node is taken off, so that they do not depend on the window.
    north = np.nan_to_num(latitudes / LATITUDE_STEP, nan=nodes.start)
    high = np.clip((np.nan_to_num(heights) - LOWEST) / HEIGHT_STEP, 0, HEIGHT_NODES - 1.001)
    row, column = np.floor(north).astype(int) - nodes.start, high.astype(int)
    north, high = north - np.floor(north), high - column
    south_side, north_side = (
        table[at, column] * (1 - high) + table[at, column + 1] * high for at in (row, row + 1)
    )
    sky = (1 + 1 / np.sqrt(1 + rises[0] ** 2 + rises[1] ** 2)) / 2
    return ((south_side * (1 - north) + north_side * north) * sky).astype(np.float32)


def direct_insolation(
    heights: np.ndarray, rises: np.ndarray, latitudes: np.ndarray, step: np.ndarray
) -> np.ndarray:
    """The beam on each pixel's slope while the sun is above its horizon. `step` is the middle pixel's."""
    rays = RAYS[:, [1]] * step[:2] + RAYS[:, [0]] * step[2:]
    lengths = np.hypot(*rays.T)
    bearings = rays / lengths[:, None]
    nodes = _nodes(latitudes)
    tables = np.stack([_beam_above_horizons(node, bearings) for node in nodes], axis=1)
    out = np.zeros(heights.shape, np.float32)
    ahead = np.empty(heights.shape, np.int32)
    for (down, across), length, (east, north), table in zip(RAYS, lengths, bearings, tables, strict=True):
        if table.any():
            ray = (int(down), int(across), float(length), float(east), float(north))
            _add_sector(heights, rises, latitudes, nodes.start, ray, table, ahead, out)
    out[np.isnan(heights)] = np.nan
    return out


def _beam_above_horizons(node: int, bearings: np.ndarray) -> np.ndarray:
    """By sector, height and horizon: the vector sum of the beams that clear that horizon."""
    suns, beams, _ = _year(node)
    sectors = (bearings[:, :1] * suns[0] + bearings[:, 1:] * suns[1]).argmax(axis=0)
    # A bin is the tangent t as t / (1 + t), which needs no arc tangent and is finest near the horizontal.
    bins = np.minimum(suns[2] / (suns[2] + np.hypot(suns[0], suns[1])) * HORIZON_BINS, HORIZON_BINS - 1)
    places, size = sectors * HORIZON_BINS + bins.astype(int), len(bearings) * HORIZON_BINS
    sums = np.array([[np.bincount(places, beam * axis, size) for axis in suns] for beam in beams])
    sums = sums.reshape(HEIGHT_NODES, 3, len(bearings), HORIZON_BINS).transpose(2, 0, 3, 1)
    return np.ascontiguousarray(sums[:, :, ::-1].cumsum(axis=2)[:, :, ::-1], np.float32)


@kernel
def _add_sector(
    heights: np.ndarray,
    rises: np.ndarray,
    latitudes: np.ndarray,
    first_node: int,
    ray: tuple[int, int, float, float, float],
    table: np.ndarray,
    ahead: np.ndarray,
    out: np.ndarray,
) -> None:
    """`ahead` counts the steps to each pixel's horizon, which lies on the chain of its neighbour's (Dozier 1981)."""
    down, across, length, east, north = ray
    height, width = heights.shape
    flat, chain, stride = heights.ravel(), ahead.ravel(), down * width + across
    tangents = np.empty(width, np.float32)
    for line in range(height):
        row = height - 1 - line if down > 0 else line
        for place in range(width):
            column = width - 1 - place if across > 0 else place
            pixel, steps, rise = row * width + column, 0, np.float32(0)
            if 0 <= row + down < height and 0 <= column + across < width:
                steps, rise = 1, flat[pixel + stride] - flat[pixel]
                while chain[pixel + steps * stride]:
                    further = chain[pixel + steps * stride]
                    beyond = flat[pixel + (steps + further) * stride] - flat[pixel]
                    # A pixel without a height is looked past, and itself points at the next one that has one.
                    if not (
                        isnan(flat[pixel + steps * stride]) or beyond * steps >= rise * (steps + further)
                    ):
                        break
                    steps, rise = steps + further, beyond
                if isnan(flat[pixel + steps * stride]):
                    steps = 0
            chain[pixel], tangents[column] = steps, rise / (steps * length) if steps else 0
        for column in range(width):
            x, y = rises[0, row, column], rises[1, row, column]
            if not isnan(x + y):
                horizon = max(tangents[column], x * east + y * north, 0.0)
                above = min(int(horizon / (1 + horizon) * HORIZON_BINS + 0.5), HORIZON_BINS - 1)
                position = latitudes[row, column] / LATITUDE_STEP - first_node
                high = min(max((heights[row, column] - LOWEST) / HEIGHT_STEP, 0.0), HEIGHT_NODES - 1.001)
                south, low, total = int(position), int(high), 0.0
                for node in range(south, south + 2):
                    for tier in range(low, low + 2):
                        beam = table[node, tier, above, 2] - x * table[node, tier, above, 0]
                        beam -= y * table[node, tier, above, 1]
                        total += (1 - abs(position - node)) * (1 - abs(high - tier)) * beam
                out[row, column] += max(total, 0.0) / sqrt(1 + x * x + y * y)
