"""The landscape as a value: a seed and a size that fix the truth at every point."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from rasterio.transform import Affine
from rasterio.windows import Window, subdivide

from standmap.errors import ConfigError
from standmap.simulation.forest import Truth, fell, grow
from standmap.simulation.noise import Noise
from standmap.simulation.terrain import Terrain

# Each target's unit.
TARGETS = {"carbon": "Mg C/ha", "volume": "m3/ha", "height": "m"}
BLOCK = 256


@dataclass(frozen=True)
class Landscape:
    """A square of forest and farmland, 1 to 500 km across, whose truth is known everywhere.

    Use it to check a method against the right answer. It needs no files, and a point's truth does not
    depend on which other points are asked for. The side is rounded to whole 30 m pixels.

    >>> landscape = Landscape(seed=1, size_km=3)
    >>> landscape.bounds
    (480000.0, 7647000.0, 483000.0, 7650000.0)
    >>> landscape.at([481_000, 482_000], 7_648_000).carbon.shape
    (2,)
    """

    seed: int = 0
    size_km: float = 12.0
    # West, south, east and north of a clear-cut.
    felled: tuple[float, float, float, float] | None = None

    crs: ClassVar[str] = "EPSG:32723"
    pixel: ClassVar[float] = 30.0
    west: ClassVar[float] = 480_000.0
    north: ClassVar[float] = 7_650_000.0
    transform: ClassVar[Affine] = Affine(pixel, 0, west, 0, -pixel, north)

    def __post_init__(self) -> None:
        if not 1 <= self.size_km <= 500:
            raise ConfigError(f"A simulated landscape is 1 to 500 km across, not {self.size_km}.")

    @property
    def pixels(self) -> int:
        """The number of pixels along a side."""
        return round(self.size_km * 1000 / self.pixel)

    @property
    def side(self) -> float:
        """The length of a side in metres."""
        return self.pixels * self.pixel

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north."""
        return self.west, self.north - self.side, self.west + self.side, self.north

    @property
    def area_ha(self) -> float:
        """The area on the map. On the ground it differs by the projection's scale, 0.5% at most."""
        return self.side**2 / 10_000

    @property
    def noise(self) -> Noise:
        """The random fields, for whatever else should follow from the seed."""
        return Noise(self.seed)

    @cached_property
    def _terrain(self) -> Terrain:
        return Terrain(self.noise, self.side)

    def offsets(self, easting: ArrayLike, northing: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Metres east and south of the north-west corner: the coordinates of the random fields."""
        x, y = np.broadcast_arrays(
            np.asarray(easting, float) - self.west, self.north - np.asarray(northing, float)
        )
        if not (np.isfinite(x).all() and np.isfinite(y).all()):
            raise ValueError("Eastings and northings must be finite.")
        return x.copy(), y.copy()

    def at(self, easting: ArrayLike, northing: ArrayLike) -> Truth:
        """The truth at any points. The two arguments are broadcast together."""
        x, y = self.offsets(easting, northing)
        truth = grow(self.noise, x.ravel(), y.ravel(), self._terrain.at(x.ravel(), y.ravel()))
        if self.felled:
            (left, right), (bottom, top) = self.offsets(self.felled[::2], self.felled[1::2])
            truth = fell(truth, ((left <= x) & (x < right) & (top <= y) & (y < bottom)).ravel())
        return Truth(*(values.reshape(x.shape) for values in truth))

    def centres(self, window: Window | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The eastings and northings of a window's pixels, or of them all: `at(*centres())` is a map."""
        window = window or Window(0, 0, self.pixels, self.pixels)
        row, column = np.indices((window.height, window.width)) + 0.5
        return self.west + (column + window.col_off) * self.pixel, self.north - (
            row + window.row_off
        ) * self.pixel

    def blocks(self) -> list[Window]:
        """Windows that cover the landscape row by row, each small enough to evaluate at once."""
        return subdivide(Window(0, 0, self.pixels, self.pixels), BLOCK, BLOCK)

    def true_means(self) -> dict[str, float]:
        """Carbon, volume and height averaged over every pixel. A mean times `area_ha` is a total."""
        sums = dict.fromkeys(TARGETS, 0.0)
        for window in self.blocks():
            truth = self.at(*self.centres(window))
            for name in sums:
                sums[name] += float(getattr(truth, name).sum(dtype=float))
        return {name: total / self.pixels**2 for name, total in sums.items()}
