"""What a Landsat-like sensor sees of the truth."""

import numpy as np
from rasterio.windows import Window

from standmap.simulation.forest import LandCover, Truth
from standmap.simulation.landscape import Landscape
from standmap.simulation.noise import Noise

BANDS = ("blue", "green", "red", "nir", "swir1", "swir2")
SCALE, OFFSET = 0.0000275, -0.2
# Twelve bits of sixteen carry information, as on the real sensor.
_STEP = 16


def _spectrum(*bands: float) -> np.ndarray:
    return np.array(bands, np.float32)[:, None, None]


_SOIL = _spectrum(0.070, 0.110, 0.150, 0.240, 0.330, 0.250)
_GRASS = _spectrum(0.040, 0.075, 0.065, 0.320, 0.250, 0.130)
_LEAVES = _spectrum(0.026, 0.058, 0.034, 0.420, 0.200, 0.085)
_WATER = _spectrum(0.035, 0.050, 0.040, 0.025, 0.012, 0.008)
# Relative changes: for planted crowns, for a tall canopy's shade, and for foliage of another kind.
_PLANTED = _spectrum(-0.05, -0.10, -0.10, 0.05, -0.22, -0.28)
_SHADE = _spectrum(-0.25, -0.35, -0.40, -0.32, -0.46, -0.60)
_FOLIAGE = _spectrum(0.02, 0.04, 0.03, 0.04, 0.02, 0.015)
# Reflectance added by one standard deviation of haze and of sensor noise.
_HAZE = _spectrum(0.0030, 0.0022, 0.0016, 0.0010, 0.0005, 0.0003)
_SENSOR = _spectrum(0.0010, 0.0010, 0.0010, 0.0025, 0.0018, 0.0014)


def observe(landscape: Landscape, window: Window, *, dates: int) -> tuple[Truth, list[np.ndarray]]:
    """A window's truth, and for each date its bands as uint16 numbers, with 0 under clouds and shadows."""
    # Slopes need a pixel more on every side.
    easting, northing = landscape.centres(
        Window(window.col_off - 1, window.row_off - 1, window.width + 2, window.height + 2)
    )
    wider = landscape.at(easting, northing)
    truth = Truth(*(values[1:-1, 1:-1] for values in wider))
    x, y = landscape.offsets(easting[1:-1, 1:-1], northing[1:-1, 1:-1])
    pixel = (x // landscape.pixel).astype(np.int32), (y // landscape.pixel).astype(np.int32)

    noise = landscape.noise
    clear = _reflectance(noise, x, y, pixel, truth) * _sunlight(wider.elevation, landscape.pixel)
    scenes = []
    for date in range(dates):
        seen = clear * (1 + 0.015 * noise.smooth(f"light {date}", x, y, scale=9000))
        seen += _HAZE * noise.smooth(f"haze {date}", x, y, scale=5000)
        for band, name in enumerate(BANDS):
            seen[band] += _SENSOR[band] * noise.spread(f"{name} {date}", *pixel)
        numbers = np.rint((np.maximum(seen, 0) - OFFSET) / (SCALE * _STEP)).astype(np.uint16) * _STEP
        cloud, shadow = (
            noise.smooth(f"cloud {date}", x + east, y + south, scale=2600, octaves=4) > 1.85
            for east, south in [(0, 0), (180, -180)]
        )
        scenes.append(numbers * ~(cloud | shadow))
    return truth, scenes


def _reflectance(
    noise: Noise, x: np.ndarray, y: np.ndarray, pixel: tuple[np.ndarray, np.ndarray], truth: Truth
) -> np.ndarray:
    """A mix of crowns and ground. Crowns close early and shade deepens slowly, so the signal saturates."""
    stand = (truth.stand & 0xFFFF).astype(np.int32), (truth.stand >> 16).astype(np.int32)
    variety = noise.smooth("variety", x, y, scale=900, octaves=3)
    bare = noise.uniform("bare", *stand)
    bare = np.where(truth.land_cover == LandCover.CROPLAND, 0.3 + 0.7 * bare, 0.35 * bare)
    ground = _GRASS + (_SOIL - _GRASS) * np.clip(bare + 0.07 * variety, 0, 1)

    planted = truth.land_cover == LandCover.PLANTATION
    shade = 1 - np.exp(-truth.volume / 150)
    shade += 0.07 * noise.smooth("moisture", x, y, scale=1800, octaves=2)
    # Big crowns and their shadows make tall native forest rough from pixel to pixel.
    roughness = truth.height * np.where(planted, np.float32(0.0006), np.float32(0.0028))
    crowns = _LEAVES * (1 + _PLANTED * planted) * (1 + _SHADE * shade)
    crowns *= 1 + _FOLIAGE * (0.7 * variety + 0.7 * noise.spread("species", *stand))
    crowns *= 1 + _SHADE * (2 * roughness * noise.spread("crowns", *pixel))
    return np.where(truth.land_cover == LandCover.WATER, _WATER, ground + (crowns - ground) * truth.cover)


def _sunlight(elevation: np.ndarray, pixel: float) -> np.ndarray:
    """Light relative to flat ground, with the sun high in the north-east, for all but the outer pixels."""
    east = (elevation[1:-1, 2:] - elevation[1:-1, :-2]) / (2 * pixel)
    north = (elevation[:-2, 1:-1] - elevation[2:, 1:-1]) / (2 * pixel)
    direct = (1 - 0.5 * (east + north)) / np.sqrt(1 + east**2 + north**2)
    return 0.5 + 0.5 * np.maximum(direct, 0)
