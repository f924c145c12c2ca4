"""Dark-object subtraction for haze and the C-correction for slopes, each fitted once per scene."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from math import cos, radians, sin
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pyproj import Geod

from standmap.cache import Cache
from standmap.compiled import inlined, kernel
from standmap.grid import Grid
from standmap.projection import LONGITUDE_LATITUDE, reproject
from standmap.rasters.bands import Band, sample_windows
from standmap.rasters.files import open_rasters, reading
from standmap.rasters.mosaic import Mosaic, common_lattice
from standmap.rasters.resample import resampler

if TYPE_CHECKING:
    from standmap.covariates.imagery.scenes import Scene, View

# Typical centres, in micrometres.
WAVELENGTHS = {"blue": 0.48, "green": 0.56, "red": 0.66, "nir": 0.84, "swir1": 1.63, "swir2": 2.2}
# The darkest hundredth of a scene is taken to reflect this much.
DARK_REFLECTANCE = 0.01
FEWEST_PIXELS = 100
# Slopes in full shade are brightened no more than this.
MOST_GAIN = 5.0


@dataclass(frozen=True)
class Correction:
    haze: float = 0.0
    # Diffuse light relative to direct light; None where the band is not brighter on sunlit slopes.
    c: float | None = None
    # The cosine of the sun's zenith angle: the lighting of level ground.
    level: float = 1.0

    def apply(self, values: np.ndarray, lighting: np.ndarray | None) -> None:
        if self.haze:
            values -= np.float32(self.haze)
        if self.c is not None and lighting is not None:
            flat = np.float32(self.level + self.c)
            values *= flat / np.maximum(lighting + np.float32(self.c), flat / np.float32(MOST_GAIN))


def fit_corrections(scene: "Scene", cache: Cache, key: Any) -> dict[str, Correction]:
    def build(folder: Path) -> None:
        with reading():
            fitted = {role: asdict(correction) for role, correction in _fit(scene).items()}
        (folder / "fit.json").write_text(json.dumps(fitted))

    saved = json.loads((cache.entry("scene", key, build) / "fit.json").read_text())
    return {role: Correction(**numbers) for role, numbers in saved.items()}


def _fit(scene: "Scene") -> dict[str, Correction]:
    roles = [role for role in scene.fitted_roles if role != "thermal"]
    hazes = dict.fromkeys(roles, 0.0)
    if scene.removes_haze:
        views = _samples(scene, scene.grid)
        hazes = _bounded({role: _haze(_values(views, role)) for role in roles})
    fitted = {role: Correction(hazes[role]) for role in roles if role in scene.roles}
    if scene.relief and scene.sun:
        dem = scene.relief.heights.grid
        views = _samples(scene, scene.grid.around(dem.bounds, dem.crs) & scene.grid)
        lighting = _joined([view.lighting for view in views if view.lighting is not None])
        level = sin(radians(scene.sun[0]))
        for role in fitted:
            fitted[role] = Correction(hazes[role], _c(lighting, _values(views, role) - hazes[role]), level)
    return fitted


def _samples(scene: "Scene", part: Grid) -> list["View"]:
    """Up to a million pixels spread over a part of the scene."""
    views = [scene.view(window) for window in sample_windows(part, side=128, spots=8) if window.size]
    return [view for view in views if not view.hidden]


def _values(views: list["View"], role: str) -> np.ndarray:
    return _joined([view.uncorrected(role) for view in views])


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0, np.float32), *arrays], axis=None)


def _haze(values: np.ndarray) -> float:
    clear = values[~np.isnan(values)]
    return max(0.0, float(np.percentile(clear, 1)) - DARK_REFLECTANCE) if clear.size >= FEWEST_PIXELS else 0.0


def _bounded(hazes: dict[str, float]) -> dict[str, float]:
    """Scattering falls at least as 1 / wavelength. Without water in view, the darkest infrared is leaves, not haze."""
    ceiling = np.inf
    for role in (role for role in WAVELENGTHS if role in hazes):
        hazes[role] = min(hazes[role], ceiling / WAVELENGTHS[role])
        ceiling = hazes[role] * WAVELENGTHS[role]
    return hazes


def _c(lighting: np.ndarray, values: np.ndarray) -> float | None:
    """Intercept over slope of reflectance against lighting."""
    known = (lighting > 0) & ~np.isnan(values)
    x, y = lighting[known].astype(float), values[known].astype(float)
    if x.size < FEWEST_PIXELS or x.std() < 1e-4:
        return None
    slope = np.mean((x - x.mean()) * (y - y.mean())) / x.var()
    return max(0.0, float(y.mean() / slope - x.mean())) if slope > 0 else None


class Relief:
    """A DEM, as the lighting of scenes' pixels."""

    def __init__(self, locations: Sequence[str], key: str) -> None:
        files = open_rasters(locations, key=key)
        self.files = list(dict.fromkeys(file.path for file in files))
        self.heights = Mosaic([Band(file) for file in files], common_lattice(file.grid for file in files))

    def lit(self, pixels: Grid, sun: tuple[float, float]) -> Callable[[Grid], np.ndarray]:
        """The cosine of the sun's angle to the ground's normal, on any window of a scene's lattice."""
        # The azimuth is from true north, which the lattice's columns need not follow.
        longitude, latitude = map(float, reproject(*pixels.middle, pixels.crs, LONGITUDE_LATITUDE))
        x, y, _ = Geod(ellps="WGS84").fwd(
            [longitude] * 3, [latitude] * 3, [0, sun[1], sun[1] + 90], [0, 100, 100]
        )
        rows, columns = pixels.positions(np.array(x), np.array(y), LONGITUDE_LATITUDE)
        per_metre = np.array([rows[1:] - rows[0], columns[1:] - columns[0]]) / 100
        return partial(self._lighting, per_metre, radians(sun[0]))

    def _lighting(self, per_metre: np.ndarray, elevation: float, window: Grid) -> np.ndarray:
        dem = self.heights.grid
        finer = dem.cell_metres < 0.67 * window.cell_metres
        move = resampler(window.padded(1), dem, "average" if finer else "bilinear")
        lighting = np.empty(window.shape, np.float32)
        _incidence(move(self.heights.read(move.window)), per_metre, sin(elevation), cos(elevation), lighting)
        return lighting


@inlined
def _rise(before: float, here: float, after: float) -> float:
    """A central difference, or a one-sided one at the DEM's edge."""
    if before != before:
        return after - here
    return here - before if after != after else (after - before) / 2


@kernel
def _incidence(
    heights: np.ndarray, per_metre: np.ndarray, up: float, out: float, lighting: np.ndarray
) -> None:
    """`per_metre` has the rows, then the columns, passed in a metre towards the sun and in one across."""
    for row in range(lighting.shape[0]):
        above, line, below = heights[row], heights[row + 1], heights[row + 2]
        for column in range(lighting.shape[1]):
            down = _rise(above[column + 1], line[column + 1], below[column + 1])
            across = _rise(line[column], line[column + 1], line[column + 2])
            towards = down * per_metre[0, 0] + across * per_metre[1, 0]
            sideways = down * per_metre[0, 1] + across * per_metre[1, 1]
            lighting[row, column] = (up - out * towards) / np.sqrt(1 + towards**2 + sideways**2)
