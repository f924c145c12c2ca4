"""Spectral indices, as arithmetic on band roles. Bands are reflectance from 0 to 1."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature

import numpy as np

# Grey levels span fixed ranges that hold nearly all land, so that texture never depends on an image's extent.
ROLE_LIMITS = {
    "blue": (0.0, 0.2),
    "green": (0.0, 0.25),
    "red": (0.0, 0.3),
    "nir": (0.0, 0.6),
    "swir1": (0.0, 0.5),
    "swir2": (0.0, 0.4),
}


@dataclass(frozen=True)
class Index:
    formula: Callable[..., np.ndarray]
    limits: tuple[float, float]
    # A ratio is the same in any unit; an index with a constant in it is not.
    needs_reflectance: bool = False

    @property
    def roles(self) -> list[str]:
        return list(signature(self.formula).parameters)

    def __call__(self, bands: dict[str, np.ndarray]) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            values = self.formula(*(bands[role] for role in self.roles))
        np.copyto(values, np.float32(np.nan), where=np.isinf(values))
        return values


def normalised_difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Dark water and shadow can read just below zero, which would send the ratio far outside its range."""
    return np.clip((first - second) / (first + second), -1, 1)


def _evi(blue: np.ndarray, red: np.ndarray, nir: np.ndarray) -> np.ndarray:
    # Haze and snow bring the denominator near zero.
    return np.clip(2.5 * (nir - red) / (nir + 6 * red - 7.5 * blue + 1), -1, 1.25)


def _msavi(red: np.ndarray, nir: np.ndarray) -> np.ndarray:
    return (2 * nir + 1 - np.sqrt(np.maximum((2 * nir + 1) ** 2 - 8 * (nir - red), 0))) / 2


INDICES = {
    "ndvi": Index(lambda nir, red: normalised_difference(nir, red), (-0.2, 1.0)),
    "ndmi": Index(lambda nir, swir1: normalised_difference(nir, swir1), (-0.4, 0.8)),
    "nbr": Index(lambda nir, swir2: normalised_difference(nir, swir2), (-0.4, 1.0)),
    "nbr2": Index(lambda swir1, swir2: normalised_difference(swir1, swir2), (-0.1, 0.7)),
    "evi": Index(_evi, (-0.1, 1.0), needs_reflectance=True),
    "savi": Index(
        lambda nir, red: 1.5 * (nir - red) / (nir + red + 0.5), (-0.1, 0.8), needs_reflectance=True
    ),
    "msavi": Index(_msavi, (-0.1, 0.9), needs_reflectance=True),
}
