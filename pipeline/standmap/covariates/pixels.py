"""Sources whose features are made pixel by pixel, at the raster's own resolution, and then brought to the cell."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import isqrt

import numpy as np

from standmap.config.covariates.pixels import PixelsSection
from standmap.covariates.source import Context, Feature, Source
from standmap.covariates.texture import Texture, plan_textures
from standmap.grid import Grid, Support
from standmap.rasters.files import reading
from standmap.rasters.resample import Method, Resampler, resampler, usual_method

# Pixel values held at once by one thread: 128 MB of float32.
VALUES_AT_ONCE = 32 * 2**20


@dataclass(frozen=True)
class Layer:
    """A band, index or other image that a source can make."""

    unit: str = ""
    categorical: bool = False
    cost: float = 1.0
    # The usual span of its values, for grey levels.
    limits: tuple[float, float] | None = None


class PixelSource(Source):
    """A subclass says what its layers are and reads them. Texture and resampling are added here."""

    def __init__(
        self, settings: PixelsSection, context: Context, *, lattice: Grid, layers: dict[str, Layer]
    ) -> None:
        super().__init__(context)
        self.lattice, self.layers, self.resampling = lattice, layers, settings.resampling
        self.block_metres = 128 * lattice.cell_metres
        self._plain = {context.feature_name(name): name for name in layers}
        self.features = [
            Feature(feature, layers[name].unit, layers[name].categorical, layers[name].cost)
            for feature, name in self._plain.items()
        ]
        self._filtered: dict[str, tuple[Texture, str]] = {}
        limits = {name: layer.limits for name, layer in layers.items() if not layer.categorical}
        for texture in plan_textures(settings.texture, limits, context, lattice, self.read_layers):
            for measure, feature in texture.features.items():
                self._filtered[feature.name] = texture, measure
                self.features.append(replace(feature, cost=feature.cost + layers[texture.layer].cost))

    @abstractmethod
    def read_layers(self, window: Grid, names: Sequence[str]) -> dict[str, np.ndarray]:
        """Float32 layers on any window of `lattice`, with NaN where there is no data."""

    def depth(self, layers: Sequence[str]) -> int:
        """How many arrays of a window's size are alive while these layers are read."""
        return len(layers) + 2

    def compute(self, support: Support, names: Sequence[str]) -> dict[str, np.ndarray]:
        if not isinstance(support, Grid):
            return self._compute_whole(support, names)
        layers = list({self._layer_of(name) for name in names})
        depth = self.depth(layers) + min(len(self._filtered.keys() & names), 8) + 3
        side = max(1, int(isqrt(VALUES_AT_ONCE // depth) * self.lattice.cell_metres / support.cell_metres))
        longest = max(support.shape)
        if side >= longest:
            return self._compute_whole(support, names)
        values = {name: np.empty(support.shape, np.float32) for name in names}
        parts = -(-longest // side)
        with reading():
            for part in support.tiles(-(-longest // parts)):
                for name, array in self._compute_whole(part, names).items():
                    values[name][part.slices(support)] = array
        return values

    def _layer_of(self, name: str) -> str:
        return self._plain[name] if name in self._plain else self._filtered[name][0].layer

    def _method(self, support: Support, name: str) -> Method:
        categorical = self.layers[self._layer_of(name)].categorical
        if self.resampling == "nearest" or (self.resampling and not categorical):
            return self.resampling
        return usual_method(support, self.lattice, categorical=categorical)

    def _compute_whole(self, support: Support, names: Sequence[str]) -> dict[str, np.ndarray]:
        methods = {name: self._method(support, name) for name in names}
        values: dict[str, np.ndarray] = {}
        for method in set(methods.values()):
            move = resampler(support, self.lattice, method)
            values |= dict(self._resampled(move, [name for name in names if methods[name] == method]))
        return values

    def _resampled(self, move: Resampler, names: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
        if not (move.window & self.lattice).size:
            yield from ((name, np.full(move.shape, np.nan, np.float32)) for name in names)
            return
        wanted: dict[Texture, list[str]] = {}
        for texture, measure in (self._filtered[name] for name in names if name in self._filtered):
            wanted.setdefault(texture, []).append(measure)
        padded = move.window.padded(max((texture.margin for texture in wanted), default=0))
        with reading():
            layers = self.read_layers(padded, list(dict.fromkeys(self._layer_of(name) for name in names)))
        for name in self._plain.keys() & names:
            yield name, move(layers[self._plain[name]][move.window.slices(padded)])
        for texture, measures in wanted.items():
            around = layers[texture.layer][move.window.padded(texture.margin).slices(padded)]
            for measure, pixels in texture.measure(around, measures).items():
                yield texture.features[measure].name, move(pixels)
