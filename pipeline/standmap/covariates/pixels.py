"""Sources whose features are made pixel by pixel, at the raster's own resolution, and then brought to the cell."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isqrt

import numpy as np

from standmap.config.covariates.pixels import PixelsSection
from standmap.covariates.layers import Layer
from standmap.covariates.neighbourhood import Neighbourhood, plan_neighbourhoods
from standmap.covariates.source import Context, Feature, Source
from standmap.covariates.texture import Texture, plan_textures
from standmap.grid import Grid, Support
from standmap.rasters.files import reading
from standmap.rasters.resample import Method, Resampler, resampler, usual_method

# Pixel values held at once by one thread: 128 MB of float32.
VALUES_AT_ONCE = 32 * 2**20

# Both make features from the pixels around each pixel of a layer.
Filter = Texture | Neighbourhood


class PixelSource(Source):
    """A subclass says what its layers are and reads them. Texture, neighbourhoods and resampling are added here."""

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
        self._filtered: dict[str, tuple[Filter, str]] = {}
        filters: list[Filter] = [
            *plan_textures(settings.texture, layers, context, lattice, self.read_layers),
            *plan_neighbourhoods(settings.neighbourhood or (), layers, context, lattice),
        ]
        for each in filters:
            for measure, feature in each.features.items():
                self._filtered[feature.name] = each, measure
                self.features.append(replace(feature, cost=feature.cost + layers[each.layer].cost))

    @abstractmethod
    def read_layers(self, window: Grid, names: Sequence[str]) -> dict[str, np.ndarray]:
        """Float32 layers on any window of `lattice`, with NaN where there is no data."""

    def depth(self, layers: Sequence[str]) -> int:
        """How many arrays of a window's size are alive while these layers are read."""
        return len(layers) + 2

    def files_under(self, window: Grid, layers: Sequence[str]) -> list[str]:
        """The files that these layers depend on, on a window of `lattice`."""
        return list(self.files)

    def inputs(self, window: Grid, names: Sequence[str]) -> list[str]:
        # Interpolation looks one pixel further, and a reprojected edge may bulge by another.
        pixels = self.lattice.around(window.bounds, window.crs).padded(2)
        pixels = pixels.padded(self._margin(pixels, names))
        return list(dict.fromkeys(self.files_under(pixels, self._layers_of(names))))

    def compute(self, support: Support, names: Sequence[str]) -> dict[str, np.ndarray]:
        if not isinstance(support, Grid):
            return self._compute_whole(support, names)
        layers = self._layers_of(names)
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

    def _layers_of(self, names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(self._layer_of(name) for name in names))

    def _margin(self, window: Grid, names: Sequence[str]) -> int:
        filters = {self._filtered[name][0] for name in names if name in self._filtered}
        return max((each.margin(window) for each in filters), default=0)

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
        wanted: dict[Filter, list[str]] = {}
        for each, measure in (self._filtered[name] for name in names if name in self._filtered):
            wanted.setdefault(each, []).append(measure)
        padded = move.window.padded(self._margin(move.window, names))
        with reading():
            layers = self.read_layers(padded, self._layers_of(names))
        for name in self._plain.keys() & names:
            yield name, move(layers[self._plain[name]][move.window.slices(padded)])
        for each, measures in wanted.items():
            around = layers[each.layer][move.window.padded(each.margin(move.window)).slices(padded)]
            for measure, pixels in each.measure(around, move.window, measures).items():
                yield each.features[measure].name, move(pixels)
