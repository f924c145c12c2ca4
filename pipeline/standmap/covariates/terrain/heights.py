"""A DEM's files as heights in metres on one lattice."""

import logging
from collections.abc import Sequence

import numpy as np

from standmap.config.covariates.pixels import PixelsSection
from standmap.config.covariates.terrain import TerrainSection
from standmap.covariates.pixels import Layer, PixelSource
from standmap.covariates.source import Context, plain_word
from standmap.covariates.terrain.ground import Ground, pixel_areas
from standmap.errors import InputError
from standmap.grid import Grid
from standmap.projection import (
    LONGITUDE_LATITUDE,
    measures_in_metres,
    metres_per_unit,
    parse_crs,
    reproject,
    utm_zone,
)
from standmap.rasters.bands import Band
from standmap.rasters.files import RasterFile, open_rasters
from standmap.rasters.mosaic import Mosaic, common_lattice

log = logging.getLogger(__name__)

# Pixel sizes within this ratio give much the same terrain.
SAME_PIXEL = 1.25
METRES = {"m": 1.0, "ft": 0.3048, "us-ft": 1200 / 3937, "dm": 0.1, "cm": 0.01}
SPELLINGS = {
    "m": ("m", "metre", "metres", "meter", "meters"),
    "ft": ("ft", "foot", "feet", "international_foot"),
    "us-ft": ("us_ft", "ftus", "us_survey_foot", "us_survey_feet", "foot_us"),
    "dm": ("dm", "decimetre", "decimeter"),
    "cm": ("cm", "centimetre", "centimeter"),
}
# Deeper than any trench and higher than any summit.
EARTHLY_METRES = (-11_100, 9000)


class Heights(PixelSource):
    """`grid` is the working lattice, just covering the DEM."""

    def __init__(self, settings: TerrainSection, context: Context) -> None:
        files = open_rasters(settings.path, key=f"{context.key}.path", crs=settings.crs)
        self.files = [file.path for file in files]
        self.extents = list(dict.fromkeys(file.grid for file in files))
        lattice = common_lattice(self.extents)
        self._mosaic = Mosaic([_band(file, settings, context.key) for file in files], lattice)
        resolution = settings.resolution or _resolution_of_model(lattice, context)
        self.grid = _working_grid(lattice, resolution) if resolution else lattice
        super().__init__(PixelsSection(path=settings.path), context, lattice=lattice, layers={"": Layer("m")})

    def read_layers(self, window: Grid, names: Sequence[str]) -> dict[str, np.ndarray]:
        heights = self._mosaic.read(window)
        odd = heights[(heights < EARTHLY_METRES[0]) | (heights > EARTHLY_METRES[1])]
        if odd.size:
            raise InputError(
                f"{self.context.key}: the DEM holds {odd[0]:g} m, which is no height on Earth. If it is not in "
                "metres, set `height_unit`. If that is a fill value, set `nodata`."
            )
        return {"": heights}

    def read(self, window: Grid) -> np.ndarray:
        """Any window of the working lattice."""
        if self.grid == self.lattice:
            return self.read_layers(window, [""])[""]
        return self.compute(window, [self.context.name])[self.context.name]


def _band(file: RasterFile, settings: TerrainSection, key: str) -> Band:
    if file.count != 1:
        raise InputError(f"{key}: {file.path} has {file.count} bands, but a DEM has one, of heights.")
    tagged = (unit for unit, words in SPELLINGS.items() if plain_word(file.units[0] or "") in words)
    unit = next(tagged, None) if settings.height_unit is None else settings.height_unit
    if unit is None and parse_crs(file.grid.crs).is_projected and metres_per_unit(file.grid.crs) != 1:
        raise InputError(
            f"{key}: {file.path} has coordinates that are not in metres, and does not say what its heights are in. "
            "Set `height_unit` to m, ft or us-ft."
        )
    factor = METRES[unit or "m"]
    return Band(
        file, 1, file.scales[0] * factor, file.offsets[0] * factor, tuple(settings.nodata), settings.valid
    )


def _resolution_of_model(dem: Grid, context: Context) -> float | None:
    """Slope and curvature change with the pixel, so a saved model gets pixels of the size that it learned from."""
    middle = dem.at(dem.row + dem.height // 2, dem.column + dem.width // 2, 1, 1)
    own = round(float(np.sqrt(pixel_areas(Ground(middle).steps(middle)).item())), 2)
    learned: float = context.remember("pixel_m", lambda: own)
    if not max(own, learned) > SAME_PIXEL * min(own, learned):
        return None
    message = "%s: the model learned from pixels of %g m, so this DEM's of %g m are resampled to that."
    log.warning(message, context.key, learned, own)
    return learned


def _working_grid(dem: Grid, metres: float) -> Grid:
    """Square pixels that line up with a default grid of that cell size."""
    longitude, latitude = map(float, reproject(*dem.middle, dem.crs, LONGITUDE_LATITUDE))
    fit = measures_in_metres(dem.crs, longitude, latitude)
    crs = dem.crs if fit else parse_crs(utm_zone(longitude, latitude)).to_wkt()
    return Grid.covering((0, 0, 0, 0), cell=metres, crs=crs).around(dem.bounds, dem.crs)
