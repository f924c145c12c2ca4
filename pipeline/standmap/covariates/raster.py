"""`kind: raster`: each band of a file, or of a mosaic of files, is a feature."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from standmap.config.covariates.raster import RasterSection
from standmap.covariates.bands import band_numbers, make_bands
from standmap.covariates.pixels import Layer, PixelSource
from standmap.covariates.source import Context, Source, plain_word
from standmap.errors import ConfigError, InputError
from standmap.grid import Grid, Support
from standmap.projection import reproject_bounds
from standmap.rasters.bands import Band
from standmap.rasters.files import RasterFile, open_rasters
from standmap.rasters.mosaic import Mosaic, common_lattice

# Files that share this much of their joint extent show the same ground.
SAME_GROUND = 0.8


class RasterSource(Source):
    def __init__(self, settings: RasterSection, context: Context) -> None:
        super().__init__(context)
        files = open_rasters(settings.path, key=f"{context.key}.path", crs=settings.crs)
        self.files = [file.path for file in files]
        self.extents = list(dict.fromkeys(file.grid for file in files))
        if len(files) == 1 or (settings.combine or _arrangement(files, context.key)) == "mosaic":
            layers = _mosaic_layers(files, settings, context, prefix="")
        else:
            layers = {}
            for file, prefix in zip(files, _layer_names(self.files, settings.path, context), strict=True):
                layers |= _mosaic_layers([file], settings, context, prefix=prefix)
        # Layers keep their own pixels, and those on one lattice share the work of resampling.
        by_lattice: dict[Grid, dict[str, list[Band]]] = {}
        for name, bands in layers.items():
            by_lattice.setdefault(common_lattice(band.grid for band in bands), {})[name] = bands
        if len(by_lattice) > 1 and settings.texture:
            raise ConfigError(
                f"{context.key}.texture: the files lie on different grids. Make each a covariate."
            )
        self._parts = [_Layers(settings, context, lattice, group) for lattice, group in by_lattice.items()]
        self.block_metres = min(part.block_metres for part in self._parts)
        self.features = [feature for part in self._parts for feature in part.features]

    def compute(self, support: Support, names: Sequence[str]) -> dict[str, np.ndarray]:
        values: dict[str, np.ndarray] = {}
        for part in self._parts:
            if own := [feature.name for feature in part.features if feature.name in names]:
                values |= part.compute(support, own)
        return values


class _Layers(PixelSource):
    def __init__(
        self, settings: RasterSection, context: Context, lattice: Grid, bands: dict[str, list[Band]]
    ) -> None:
        self._mosaics = {
            name: Mosaic(bands[name], lattice, categorical=settings.categorical) for name in bands
        }
        layers = {
            name: Layer(settings.unit or first.file.units[first.number - 1] or "", settings.categorical)
            for name, (first, *_) in bands.items()
        }
        super().__init__(settings, context, lattice=lattice, layers=layers)

    def read_layers(self, window: Grid, names: Sequence[str]) -> dict[str, np.ndarray]:
        return {name: self._mosaics[name].read(window) for name in names}


def _mosaic_layers(
    files: list[RasterFile], settings: RasterSection, context: Context, *, prefix: str
) -> dict[str, list[Band]]:
    layers: dict[str, list[Band]] = {}
    for file in files:
        numbers = band_numbers(file, settings.bands, context.key)
        bands = make_bands({name: (file, number) for name, number in numbers.items()}, settings, context.key)
        lone = file.count == 1 and not settings.bands
        named = {prefix if lone else f"{prefix}_{name}".strip("_"): band for name, band in bands.items()}
        if layers and named.keys() != layers.keys():
            raise InputError(f"{file.path} has other bands than {files[0].path}, so they are not one mosaic.")
        for name, band in named.items():
            layers.setdefault(name, []).append(band)
    return layers


def _arrangement(files: list[RasterFile], key: str) -> str:
    boxes = np.array([reproject_bounds(file.grid.bounds, file.grid.crs, files[0].grid.crs) for file in files])
    areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
    twins = []
    for box, area in zip(boxes, areas, strict=True):
        sides = np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])
        shared = np.prod(np.maximum(sides, 0), axis=1)
        # One file inside another is no neighbour of it.
        twins.append(int((shared > SAME_GROUND * np.minimum(areas, area)).sum()))
    if max(twins) <= 1:
        return "mosaic"
    if min(twins) == len(files):
        return "layers"
    raise ConfigError(
        f"{key}: some files cover the same ground, such as {files[int(np.argmax(twins))].path}, and some lie side "
        "by side. Give each variable its own covariate, or set `combine: mosaic` if all hold the same variable."
    )


def _layer_names(paths: Sequence[str], patterns: Sequence[str], context: Context) -> list[str]:
    """What a glob's wildcards matched, in whole words, so that a name does not depend on the other files."""
    fixed = plain_word(Path(patterns[0]).stem.replace("*", "_ANY_").replace("?", "_ANY_")).split("_")
    names = []
    for path in paths:
        words = plain_word(Path(path).stem).split("_")
        if len(patterns) == 1 and re.search(r"[*?]", Path(patterns[0]).stem):
            for end in (0, -1):
                for word in fixed if end == 0 else reversed(fixed):
                    if len(words) == 1 or words[end] != word:
                        break
                    words.pop(end)
        names.append("_".join(words).removeprefix(f"{context.name.lower()}_"))
    if len(set(names)) < len(names):
        names = [
            plain_word(f"{Path(path).parent.name}_{name}") for path, name in zip(paths, names, strict=True)
        ]
    if len(set(names)) < len(names):
        raise ConfigError(
            f"{context.key}: files share a name, so their layers would too. Make each a covariate."
        )
    return names
