"""Texture features of a layer: from values to grey levels to co-occurrence measures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from standmap.compiled import kernel
from standmap.config.covariates.pixels import TextureSection
from standmap.covariates.glcm import MEASURES, glcm
from standmap.covariates.source import Context, Feature, plain_word
from standmap.errors import ConfigError, InputError, suggest
from standmap.grid import Grid
from standmap.rasters.bands import sample

Limits = tuple[float, float]
ReadLayers = Callable[[Grid, Sequence[str]], dict[str, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Texture:
    layer: str
    window: int
    levels: int
    limits: Limits
    features: dict[str, Feature]

    @property
    def margin(self) -> int:
        return self.window // 2

    def measure(self, values: np.ndarray, measures: Sequence[str]) -> dict[str, np.ndarray]:
        """The measures inside a margin. A pixel without data has no texture, whatever its neighbours have."""
        grey = np.empty(values.shape, np.int16)
        _quantise(np.ascontiguousarray(values).ravel(), *self.limits, self.levels, grey.ravel())
        found = glcm(
            grey, window=self.window, levels=self.levels, measures=measures, margin=self.margin, n_jobs=1
        )
        holes = grey[self.margin : -self.margin, self.margin : -self.margin] < 0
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
    usual_limits: dict[str, Limits | None],
    context: Context,
    lattice: Grid,
    read_layers: ReadLayers,
) -> list[Texture]:
    """`usual_limits` has every layer that can have texture, with its fixed grey-level limits if it has any."""
    textures = []
    several_windows = len({section.window for section in sections}) > 1
    for section in sections:
        layers = [plain_word(name) for name in section.of] or list(usual_limits)
        if not section.of and len(layers) > 1:
            raise ConfigError(
                f"{context.key}.texture: say which layers to measure with `of`. {suggest('', layers)}"
            )
        layers = ["" if name == context.name.lower() and "" in usual_limits else name for name in layers]
        ranges = section.range if isinstance(section.range, dict) else dict.fromkeys(layers, section.range)
        ranges = {plain_word(name): limits for name, limits in ranges.items()}
        for name in (*layers, *ranges):
            if name not in usual_limits:
                raise ConfigError(
                    f"{context.key}.texture: there is no {name!r}. {suggest(name, usual_limits)}"
                )
        for name in layers:
            learn = partial(_limits_from_data, name, context, lattice, read_layers)
            given = ranges.get(name) or usual_limits[name]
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
