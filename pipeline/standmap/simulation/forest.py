"""What grows where: land use by parcel, then height, volume and carbon from age and site."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from standmap.simulation.climate import rainfall
from standmap.simulation.noise import Noise
from standmap.simulation.terrain import Ground

_PARCEL_SIZE = 760.0
FORM_FACTOR = 0.46


class LandCover(IntEnum):
    """The codes of the land-cover raster."""

    NATIVE_FOREST = 1
    PLANTATION = 2
    PASTURE = 3
    CROPLAND = 4
    WATER = 5


class Truth(NamedTuple):
    """What is really there, as arrays in the shape of the points asked for. Treeless land holds zeros."""

    carbon: np.ndarray  # above ground, Mg C/ha
    volume: np.ndarray  # m3/ha
    height: np.ndarray  # Lorey's, m
    basal_area: np.ndarray  # m2/ha
    cover: np.ndarray  # the share of ground under crowns, 0 to 1
    age: np.ndarray  # years
    elevation: np.ndarray  # m
    land_cover: np.ndarray  # LandCover codes
    stand: np.ndarray  # a number shared by the points of one parcel


def grow(noise: Noise, x: np.ndarray, y: np.ndarray, ground: Ground) -> Truth:
    """The forest on this ground."""
    column, row = noise.parcels(
        "parcels",
        x + 22 * noise.smooth("edge x", x, y, scale=600, octaves=3),
        y + 22 * noise.smooth("edge y", x, y, scale=600, octaves=3),
        size=_PARCEL_SIZE,
    )
    land_cover, age = _land_use(noise, x, y, column, row, ground)
    planted = land_cover == LandCover.PLANTATION

    # No sensor sees the soil or the wood's density, so a model's errors are alike in nearby places.
    site = (
        0.09 * noise.smooth("soil", x, y, scale=2200, octaves=2)
        + 0.20 * (np.exp(-np.maximum(ground.to_stream, 0) / 150) - 0.4)
        - 0.12 * np.tanh((ground.elevation - 850) / 200)
        + (rainfall(noise, x, y, ground.elevation) - 1500) / 2500
    )
    density = np.where(planted, np.float32(0.47), np.float32(0.6))
    density *= np.exp(0.13 * noise.smooth("wood", x, y, scale=2000))

    # Chapman-Richards curves. Old native canopies are broken by gaps; planted ones are even.
    maturity = (1 - np.exp(-age * np.where(planted, np.float32(0.16), np.float32(0.035)))) ** 1.1
    unevenness = np.where(planted, np.float32(0.03), 0.03 + 0.06 * maturity)
    patches = unevenness * noise.smooth("gaps", x, y, scale=130, octaves=2)
    height = np.where(planted, np.float32(31), np.float32(26)) * maturity * np.exp(site + 0.5 * patches)
    stocking = np.exp(0.08 * noise.spread("stocking", column, row) + patches)
    basal_area = np.where(planted, np.float32(1.9), np.float32(2.4)) * height**0.8 * stocking
    volume = FORM_FACTOR * basal_area * height
    # Branches and leaves add to the stems' mass, of which 47% is carbon.
    carbon = volume * density * np.where(planted, np.float32(1.15), np.float32(1.3)) * 0.47
    cover = 1 - np.exp(-basal_area / 11)
    stand = (row.astype(np.int64) << 16) + column
    return Truth(carbon, volume, height, basal_area, cover, age, ground.elevation, land_cover, stand)


def fell(truth: Truth, where: np.ndarray) -> Truth:
    """The same land with the trees cut in some places."""
    standing = ~where
    gone = {
        name: getattr(truth, name) * standing
        for name in ("carbon", "volume", "height", "basal_area", "cover", "age")
    }
    cleared = where & (truth.land_cover <= LandCover.PLANTATION)
    return truth._replace(**gone, land_cover=np.where(cleared, np.uint8(LandCover.PASTURE), truth.land_cover))


def _land_use(
    noise: Noise, x: np.ndarray, y: np.ndarray, column: np.ndarray, row: np.ndarray, ground: Ground
) -> tuple[np.ndarray, np.ndarray]:
    """Land cover and age. Farms and plantations come in districts, and spare the banks of streams."""
    centre = column * _PARCEL_SIZE, row * _PARCEL_SIZE
    farming = noise.smooth("farms", *centre, scale=6000) + 0.7 * noise.spread("farm", column, row)
    planting = noise.smooth("estates", *centre, scale=5000) + 0.4 * noise.spread("estate", column, row)
    draw = noise.uniform("age", column, row)
    fringe = noise.smooth("fringe", x, y, scale=450, octaves=2)
    bank = ground.to_stream < np.minimum(15 + 35 * noise.smooth("banks", x, y, scale=2500), 60) + 12 * fringe
    native = (farming <= 0.95) & (planting <= 0.85)

    land_cover = np.select(
        [ground.to_stream < 0, bank, farming > 1.6, farming > 0.95, planting > 0.85, fringe < -2.2],
        [
            LandCover.WATER,
            LandCover.NATIVE_FOREST,
            LandCover.CROPLAND,
            LandCover.PASTURE,
            LandCover.PLANTATION,
            LandCover.PASTURE,
        ],
        LandCover.NATIVE_FOREST,
    ).astype(np.uint8)
    age = np.select(
        [land_cover > LandCover.PLANTATION, land_cover == LandCover.PLANTATION, native],
        [np.float32(0), np.ceil(14 * draw), np.ceil(8 + 100 * draw**1.4)],
        np.float32(25),
    )
    return land_cover, age
