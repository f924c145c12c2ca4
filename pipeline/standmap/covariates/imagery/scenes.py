"""Sorting image files into scenes, each with its bands by role."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from standmap.config.covariates.imagery import ImagerySection
from standmap.covariates.bands import band_numbers, make_bands
from standmap.covariates.source import plain_word
from standmap.errors import ConfigError, InputError, listing
from standmap.grid import Grid
from standmap.rasters.bands import Band, Piece
from standmap.rasters.files import RasterFile, open_rasters


@dataclass(frozen=True)
class Scene:
    name: str
    bands: dict[str, Piece]
    files: tuple[str, ...]


@dataclass(frozen=True)
class _Bordered:
    """A band of an image with no nodata tag. Zero in every band is the black border; in just one, it is a value."""

    band: Band
    siblings: tuple[Band, ...]

    @property
    def grid(self) -> Grid:
        return self.band.grid

    def read(self, window: Grid) -> np.ndarray:
        values = self.band.read(window)
        black = values == 0
        for sibling in self.siblings:
            if not black.any():
                return values
            black &= sibling.read(window) == 0
        values[black] = np.nan
        return values


def find_scenes(settings: ImagerySection, key: str) -> list[Scene]:
    files = open_rasters(settings.path, key=f"{key}.path", crs=settings.crs)
    if isinstance(settings.bands, dict) and all(file.count == 1 for file in files):
        places = _one_file_per_band(files, settings.bands, key)
    else:
        if len(files) > 1 and all(file.count == 1 for file in files) and len(settings.bands or ()) != 1:
            raise ConfigError(
                f"{key}.bands: each file holds one band. Say how their names end, as in `bands: {{red: B4, nir: B5}}`."
            )
        places = {file.path: _bands_in_file(file, settings, key) for file in files}
    scenes = []
    for name, place in places.items():
        bands = _without_border(make_bands(place, settings, key))
        scenes.append(Scene(name, bands, tuple(dict.fromkeys(file.path for file, _ in place.values()))))
        if scenes[-1].bands.keys() != scenes[0].bands.keys():
            raise InputError(
                f"{key}: {name} has the bands {listing(bands, most=12)}, but {scenes[0].name} has "
                f"{listing(scenes[0].bands, most=12)}. Add the missing files, or choose common bands with `bands`."
            )
    return scenes


def _bands_in_file(file: RasterFile, settings: ImagerySection, key: str) -> dict[str, tuple[RasterFile, int]]:
    if not isinstance(settings.bands, dict):
        return {name: (file, number) for name, number in band_numbers(file, settings.bands, key).items()}
    known = band_numbers(file, None, key) | {str(number): number for number in range(1, file.count + 1)}
    places = {}
    for role, band in settings.bands.items():
        if plain_word(str(band)) not in known:
            raise ConfigError(
                f"{key}.bands.{role}: {file.path} has no band {band!r}, only {listing(known, most=30)}."
            )
        places[plain_word(role)] = file, known[plain_word(str(band))]
    return places


def _one_file_per_band(
    files: list[RasterFile], endings: dict[str, int | str], key: str
) -> dict[str, dict[str, tuple[RasterFile, int]]]:
    scenes: dict[str, dict[str, tuple[RasterFile, int]]] = {}
    for role, ending in endings.items():
        word = f"0*{ending}" if isinstance(ending, int) else re.escape(ending)
        pattern = re.compile(rf"(?i)(?<!\d){word}$" if isinstance(ending, int) else rf"(?i)(?<![a-z]){word}$")
        matching = [file for file in files if pattern.search(Path(file.path).stem)]
        if not matching:
            raise InputError(f"{key}.bands.{role}: no file's name ends in {ending}, before its extension.")
        for file in matching:
            scene = str(Path(file.path).parent / pattern.sub("", Path(file.path).stem))
            scenes.setdefault(scene, {})[plain_word(role)] = file, 1
    return scenes


def _without_border(bands: dict[str, Band]) -> dict[str, Piece]:
    pieces: dict[str, Piece] = dict(bands)
    for name, band in bands.items():
        if band.file.nodata[band.number - 1] is None and not (
            band.nodata or band.valid or band.file.has_mask
        ):
            siblings = tuple(
                other for other in bands.values() if other is not band and other.grid == band.grid
            )
            if band.scaling[1] < 0:
                # Products with a negative offset keep 0 for fill: it would be an impossible reflectance.
                pieces[name] = replace(band, nodata=(0,))
            elif siblings:
                pieces[name] = _Bordered(band, siblings)
    return pieces
