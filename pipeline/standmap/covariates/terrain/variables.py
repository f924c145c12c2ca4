"""Each terrain variable: its unit, and how it is derived on a patch of pixels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from math import sqrt
from typing import Any

import numpy as np

from standmap.covariates.terrain import shape, sun
from standmap.covariates.terrain.ground import Ground, pixel_areas
from standmap.covariates.terrain.heights import Heights
from standmap.covariates.terrain.whole import WholeDem
from standmap.grid import Grid

MARGIN = shape.SMOOTHING + 1
# Level ground would have an infinite wetness index.
LEAST_GRADIENT = 0.001


def _once(method: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """Like `cached_property`, which before Python 3.12 makes all threads wait on one lock."""

    @wraps(method)
    def remembered(patch: "Patch", *arguments: Any) -> np.ndarray:
        key = (method, *arguments)
        if key not in patch.known:
            patch.known[key] = method(patch, *arguments)
        return patch.known[key]

    return remembered


class Patch:
    """What the variables of one window share, each part computed when first needed."""

    def __init__(self, window: Grid, dem: Heights, ground: Ground, whole: WholeDem) -> None:
        self.window, self.dem, self.ground, self.whole = window, dem, ground, whole
        self.known: dict[Any, np.ndarray] = {}

    @_once
    def around(self) -> np.ndarray:
        return self.dem.read(self.window.padded(MARGIN)).astype(np.float64)

    def heights(self, margin: int = 0) -> np.ndarray:
        return self.around()[self.window.padded(margin).slices(self.window.padded(MARGIN))]

    @_once
    def steps(self) -> np.ndarray:
        return self.ground.steps(self.window)

    @_once
    def rises(self) -> np.ndarray:
        return shape.gradient(self.heights(1).copy(), self.steps())

    @_once
    def gradient(self) -> np.ndarray:
        return _length(*self.rises())

    def facing(self, axis: int) -> np.ndarray:
        """Level ground faces no way, and gets 0."""
        return 0 - self.rises()[axis] / np.maximum(self.gradient(), 1e-30)

    def hillshade(self) -> np.ndarray:
        """The angle between the ground's normal and a sun 45 degrees up in the north-west."""
        east, north = self.rises().astype(np.float64)
        cosine = (sqrt(0.5) + (east - north) / 2) / np.sqrt(1 + east**2 + north**2)
        return np.degrees(np.arccos(np.clip(cosine, -1, 1)))

    @_once
    def smoothed(self) -> np.ndarray:
        return shape.smoothed(self.around())

    @_once
    def curvatures(self) -> np.ndarray:
        return shape.curvatures(self.smoothed(), self.steps())

    @_once
    def stored(self, name: str, margin: int = 0) -> np.ndarray:
        return self.whole.read(name, self.window.padded(margin))

    @_once
    def filled(self) -> np.ndarray:
        return self.stored("surface", 1)[1:-1, 1:-1].astype(np.float32)

    @_once
    def flow(self) -> np.ndarray:
        """The catchment area per metre of contour, and the gradient of the filled surface."""
        steps = self.steps()
        east, north = shape.gradient(self.stored("surface", 1), steps)
        gradient = _length(east, north)
        # The pixel's width as seen along the flow.
        seen = np.abs(steps[..., 0] * north - steps[..., 1] * east)
        seen += np.abs(steps[..., 2] * north - steps[..., 3] * east)
        width = np.where(gradient > 0, seen / np.maximum(gradient, 1e-30), np.sqrt(pixel_areas(steps)))
        return np.stack([self.stored("catchment_area") / width, gradient])

    def wetness(self) -> np.ndarray:
        area, gradient = self.flow()
        return np.log(area / np.maximum(gradient, LEAST_GRADIENT))

    def ls_factor(self) -> np.ndarray:
        """Moore et al. (1991)."""
        area, gradient = self.flow()
        return 1.4 * (area / 22.13) ** 0.4 * (gradient / np.sqrt(1 + gradient**2) / 0.0896) ** 1.3

    def above_channels(self) -> np.ndarray:
        return self.filled() - self.stored("channel_level")

    def below_ridges(self) -> np.ndarray:
        return self.stored("ridge_level") - self.filled()

    def slope_position(self) -> np.ndarray:
        """A millimetre on each side puts level ground half way."""
        above, below = self.above_channels() + 0.001, self.below_ridges() + 0.001
        return above / (above + below)

    def diffuse_insolation(self) -> np.ndarray:
        return sun.diffuse_insolation(self.heights(), self.rises(), self.ground.latitudes(self.window))


def _length(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    return np.sqrt(east * east + north * north)


@dataclass(frozen=True)
class Variable:
    unit: str
    cost: float
    derive: Callable[[Patch], np.ndarray]
    # Whether it needs the whole DEM, not just a margin.
    whole: bool = False


VARIABLES = {
    "elevation": Variable("m", 1, Patch.heights),
    "slope": Variable("degrees", 3, lambda patch: np.degrees(np.arctan(patch.gradient()))),
    "northness": Variable("", 2, lambda patch: patch.facing(1)),
    "eastness": Variable("", 2, lambda patch: patch.facing(0)),
    "hillshade": Variable("degrees", 4, Patch.hillshade),
    "plan_curvature": Variable("1/m", 4, lambda patch: patch.curvatures()[0]),
    "profile_curvature": Variable("1/m", 4, lambda patch: patch.curvatures()[1]),
    "convergence": Variable("", 10, lambda patch: shape.convergence(patch.smoothed(), patch.steps())),
    "depressions": Variable("m", 10, lambda patch: patch.filled() - patch.heights(), whole=True),
    "catchment_area": Variable("m2", 20, lambda patch: patch.stored("catchment_area"), whole=True),
    "wetness": Variable("", 22, Patch.wetness, whole=True),
    "ls_factor": Variable("", 22, Patch.ls_factor, whole=True),
    "channel_base_level": Variable("m", 20, lambda patch: patch.stored("channel_level"), whole=True),
    "vertical_distance": Variable("m", 20, Patch.above_channels, whole=True),
    "valley_depth": Variable("m", 20, Patch.below_ridges, whole=True),
    "slope_position": Variable("", 30, Patch.slope_position, whole=True),
    "direct_insolation": Variable("kWh/m2", 100, lambda patch: patch.stored("insolation"), whole=True),
    "diffuse_insolation": Variable("kWh/m2", 8, Patch.diffuse_insolation),
}
