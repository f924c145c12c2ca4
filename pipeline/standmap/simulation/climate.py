"""Climate: smooth over tens of kilometres, cooler and wetter uphill."""

import numpy as np

from standmap.simulation.noise import Noise


def rainfall(noise: Noise, x: np.ndarray, y: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    """Millimetres a year."""
    return 1500 + 130 * noise.smooth("rain", x, y, scale=40_000, octaves=2) + 0.3 * (elevation - 850)


def bioclimate(noise: Noise, x: np.ndarray, y: np.ndarray, elevation: np.ndarray) -> dict[int, np.ndarray]:
    """Four of WorldClim's variables, by number: mean and seasonality of temperature and of rainfall."""
    return {
        1: 25 - 0.006 * elevation + 0.3 * noise.smooth("warmth", x, y, scale=60_000),
        4: 210 + 12 * noise.smooth("seasons", x, y, scale=50_000, octaves=2),
        12: rainfall(noise, x, y, elevation),
        15: 78 + 4 * noise.smooth("dry season", x, y, scale=50_000, octaves=2),
    }
