"""Texture features of a layer: from values to grey levels to co-occurrence measures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from standmap.compiled import kernel
from standmap.config.covariates.pixels import TextureSection
from standmap.covariates.glcm import MEASURES, glcm
from standmap.covariates.layers import Layer, choose_layers
from standmap.covariates.source import Context, Feature
from standmap.errors import ConfigError, InputError, suggest
from standmap.grid import Grid
from standmap.rasters.bands import sample

Limits = tuple[float, float]
ReadLayers = Callable[[Grid, Sequence[str]], dict[str, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Texture:
    layer: str
    side: int
    levels: int
    limits: Limits
    features: dict[str, Feature]

    def margin(self, window: Grid) -> int:
        return self.side // 2

    def measure(self, values: np.ndarray, window: Grid, measures: Sequence[str]) -> dict[str, np.ndarray]:
        """The measures inside a margin. A pixel without data has no texture, whatever its neighbours have."""
        margin = self.margin(window)
        grey = np.empty(values.shape, np.int16)
        _quantise(np.ascontiguousarray(values).ravel(), *self.limits, self.levels, grey.ravel())
        found = glcm(grey, window=self.side, levels=self.levels, measures=measures, margin=margin, n_jobs=1)
        holes = grey[margin:-margin, margin:-margin] < 0
        if holes.any():
            for pixels in found.values():
                np.copyto(pixels, np.nan, where=holes)
        return found


@kernel
def _quantise(values: np.ndarray, low: float, high: float, levels: int, grey: np.ndarray) -> None:
    per_unit = levels / (high - low)
    for pixel in range(len(values)):
        level = min(max((values[pixel] - low) * per_unit, 0.0), levels - 1.0)
        grey[pixel] = np.int16(level if values[pixel] == values[pixel] else -1.0)


def plan_textures(
    sections: Sequence[TextureSection],
    layers: dict[str, Layer],
    context: Context,
    lattice: Grid,
    read_layers: ReadLayers,
) -> list[Texture]:
    textures = []
    key = f"{context.key}.texture"
    several_windows = len({section.window for section in sections}) > 1
    for section in sections:
        chosen = choose_layers(section.of, layers, context, key)
        if (
            not section.of
            and len(families := dict.fromkeys(layers[name].family or name for name in chosen)) > 1
        ):
            raise ConfigError(f"{key}: say which layers to measure with `of`. {suggest('', families)}")
        ranges: dict[str, Limits | None] = {}
        if isinstance(section.range, dict):
            for name, limits in section.range.items():
                ranges |= dict.fromkeys(choose_layers([name], layers, context, key), limits)
        else:
            ranges = dict.fromkeys(chosen, section.range)
        for name in chosen:
            learn = partial(_limits_from_data, name, context, lattice, read_layers)
            given = ranges.get(name) or layers[name].limits
            low, high = given or context.remember(f"grey limits of {context.feature_name(name)}", learn)
            size = str(section.window) if several_windows else ""
            features = {
                measure: Feature(
                    context.feature_name(name, measure, size), cost=_cost(measure, section.window)
                )
                for measure in section.measures or MEASURES
            }
            textures.append(
                Texture(name, section.window, section.levels, (float(low), float(high)), features)
            )
    return textures


def _cost(measure: str, window: int) -> float:
    """Only the two measures that need a histogram cost more in a larger window."""
    return 2 + window / 2 if measure in ("entropy", "second_moment") else 2


def _limits_from_data(name: str, context: Context, lattice: Grid, read_layers: ReadLayers) -> list[float]:
    """Zero and the next power of two: round limits that an outlier does not move, and a crop seldom does."""
    values = sample(lattice, lambda window: read_layers(window, [name])[name], spots=8)
    if not values.size:
        raise InputError(f"{context.key}: too little data to choose grey levels. Set `texture.range`.")
    low, high = np.percentile(values, [1, 99])
    size = float(2 ** np.ceil(np.log2(max(-low, high) or 1)))
    return [-size if low < 0 else 0.0, size]
