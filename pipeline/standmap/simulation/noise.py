"""Random fields that are functions of position, so any point can be evaluated alone and in any order."""

import zlib
from dataclasses import dataclass

import numpy as np

from standmap.compiled import inlined, kernel


@dataclass(frozen=True)
class Noise:
    """Independent fields, one for each name. Adding a field leaves the others as they were.

    Coordinates are float64 arrays of one shape, in metres.
    """

    seed: int

    def smooth(
        self, name: str, x: np.ndarray, y: np.ndarray, *, scale: float, octaves: int = 1
    ) -> np.ndarray:
        """Mean 0 and SD near 1, unrelated beyond about `scale`. Each octave adds detail half as large."""
        out = np.zeros(x.shape, np.float32)
        weights = 0.55 ** np.arange(octaves)
        weights /= _OCTAVE_SD * np.sqrt(np.sum(weights**2))
        for octave, weight in enumerate(weights):
            key = self.key(f"{name}/{octave}")
            # Each octave's lattice is turned its own way, which hides the axes.
            cos, sin = np.cos(key) * 2**octave / scale, np.sin(key) * 2**octave / scale
            _add_octave(x.ravel(), y.ravel(), cos, sin, key, weight, out.ravel())
        return out

    def uniform(self, name: str, column: np.ndarray, row: np.ndarray) -> np.ndarray:
        """A draw between 0 and 1 for each cell of a lattice, from its int32 indices."""
        return _uniform(column.ravel(), row.ravel(), self.key(name)).reshape(column.shape)

    def spread(self, name: str, column: np.ndarray, row: np.ndarray) -> np.ndarray:
        """The same draw, with mean 0 and SD 1."""
        return (self.uniform(name, column, row) - 0.5) * 12**0.5

    def parcels(
        self, name: str, x: np.ndarray, y: np.ndarray, *, size: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lattice column and row of the irregular polygon, about `size` across, around each point."""
        column, row = _nearest_site(x.ravel() / size, y.ravel() / size, self.key(name))
        return column.reshape(x.shape), row.reshape(x.shape)

    def key(self, name: str) -> int:
        """A 32-bit seed for the named field."""
        return zlib.crc32(f"{self.seed}/{name}".encode())


# Of `_add_octave` at weight 1, by measurement.
_OCTAVE_SD = 0.087


@inlined
def _hash(column: np.int32, row: np.int32, key: int) -> np.uint32:
    bits = np.uint32((column * 0x2C1B3C6D + row * 0x297A2D39) ^ key)
    bits = np.uint32((bits ^ (bits >> 16)) * 0x7FEB352D)
    bits = np.uint32(((bits ^ (bits >> 15)) + key) * 0x846CA68B)
    return np.uint32(bits ^ (bits >> 16))


@inlined
def _two_draws(column: np.int32, row: np.int32, key: int) -> tuple[np.float32, np.float32]:
    """Two numbers between -0.5 and 0.5."""
    bits = _hash(column, row, key)
    return np.float32(np.int32(bits)) * np.float32(2**-32.0), np.float32(np.int16(bits)) * np.float32(
        2**-16.0
    )


@kernel
def _uniform(column: np.ndarray, row: np.ndarray, key: int) -> np.ndarray:
    out = np.empty(len(column), np.float32)
    for index in range(len(out)):
        out[index] = _two_draws(column[index], row[index], key)[0] + np.float32(0.5)
    return out


@kernel
def _add_octave(
    x: np.ndarray, y: np.ndarray, cos: float, sin: float, key: int, weight: float, out: np.ndarray
) -> None:
    """Gradient noise: a random plane through each lattice corner, blended across the cell."""
    one, two, three = np.float32(1), np.float32(2), np.float32(3)
    for index in range(len(out)):
        u, v = cos * x[index] - sin * y[index], sin * x[index] + cos * y[index]
        left, top = np.floor(u), np.floor(v)
        across, down = np.float32(u - left), np.float32(v - top)
        blend_across, blend_down = (
            across * across * (three - two * across),
            down * down * (three - two * down),
        )
        value = np.float32(0)
        for corner in range(4):
            right, below = corner & 1, corner >> 1
            tilt_u, tilt_v = _two_draws(
                np.int32(np.int32(left) + right), np.int32(np.int32(top) + below), key
            )
            plane = tilt_u * (across - np.float32(right)) + tilt_v * (down - np.float32(below))
            share = (blend_across if right else one - blend_across) * (
                blend_down if below else one - blend_down
            )
            value += share * plane
        out[index] += np.float32(weight) * value


@kernel
def _nearest_site(x: np.ndarray, y: np.ndarray, key: int) -> tuple[np.ndarray, np.ndarray]:
    """Each lattice point is shifted at random, and claims what is nearest to it."""
    columns, rows = np.empty(len(x), np.int32), np.empty(len(x), np.int32)
    for index in range(len(x)):
        left, top = np.floor(x[index] + 0.5), np.floor(y[index] + 0.5)
        across, down = np.float32(x[index] - left), np.float32(y[index] - top)
        nearest, best_column, best_row = np.float32(np.inf), np.int32(0), np.int32(0)
        for below in range(-1, 2):
            for right in range(-1, 2):
                column, row = np.int32(np.int32(left) + right), np.int32(np.int32(top) + below)
                shift_x, shift_y = _two_draws(column, row, key)
                gap_x, gap_y = np.float32(right) + shift_x - across, np.float32(below) + shift_y - down
                distance = gap_x * gap_x + gap_y * gap_y
                if distance < nearest:
                    nearest, best_column, best_row = distance, column, row
        columns[index], rows[index] = best_column, best_row
    return columns, rows
