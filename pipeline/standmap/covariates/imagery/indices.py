"""Spectral indices, as arithmetic on band roles. Bands are reflectance from 0 to 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

from standmap.formula import Formula

# Grey levels span fixed ranges that hold nearly all land, so that texture never depends on an image's extent.
ROLE_LIMITS = {
    "blue": (0.0, 0.2),
    "green": (0.0, 0.25),
    "red": (0.0, 0.3),
    "nir": (0.0, 0.6),
    "swir1": (0.0, 0.5),
    "swir2": (0.0, 0.4),
}
MOST_RATIO = 100
# The share of sunlight absorbed by no canopy and by a full one, in the CASA model.
FPAR_LIMITS = (0.001, 0.95)


@dataclass(frozen=True)
class Index:
    text: str
    limits: tuple[float, float] | None = None
    # A ratio is the same in any unit; an index with a constant in it is not.
    needs_reflectance: bool = False

    @property
    def formula(self) -> Formula:
        return Formula(self.text)


def _within(text: str, low: float, high: float) -> str:
    return f"min(max({text}, {low}), {high})"


def _difference(first: str, second: str) -> str:
    """Dark water and shadow can read just below zero, which would send the ratio far outside its range."""
    return _within(f"({first} - {second}) / ({first} + {second})", -1, 1)


def _ratio(first: str, second: str) -> str:
    """Red under a dense canopy can read zero or less, which must give a high ratio, not a hole or a negative one."""
    return f"min(max({first}, 0) / max({second}, 0), {MOST_RATIO})"


def fpar(bare: float, full: float) -> Index:
    """The mean of the estimates from NDVI and from the simple ratio, between the NDVI of bare ground and full cover."""
    least, most = FPAR_LIMITS
    ratios = [(1 + ndvi) / (1 - ndvi) for ndvi in (bare, full)]
    shares = [
        _within(f"({name} - {low!r}) / {high - low!r}", 0, 1)
        for name, (low, high) in {"ndvi": (bare, full), "sr": ratios}.items()
    ]
    return Index(f"{least} + {(most - least) / 2} * ({shares[0]} + {shares[1]})", (0.0, 1.0))


INDICES = {
    "ndvi": Index(_difference("nir", "red"), (-0.2, 1.0)),
    "ndmi": Index(_difference("nir", "swir1"), (-0.4, 0.8)),
    "nbr": Index(_difference("nir", "swir2"), (-0.4, 1.0)),
    "nbr2": Index(_difference("swir1", "swir2"), (-0.1, 0.7)),
    # Haze and snow bring the denominator near zero.
    "evi": Index(
        _within("2.5 * (nir - red) / (nir + 6 * red - 7.5 * blue + 1)", -1, 1.25), (-0.1, 1.0), True
    ),
    "savi": Index("1.5 * (nir - red) / (nir + red + 0.5)", (-0.1, 0.8), True),
    "msavi": Index("(2 * nir + 1 - sqrt(max((2 * nir + 1)^2 - 8 * (nir - red), 0))) / 2", (-0.1, 0.9), True),
    "sr": Index(_ratio("nir", "red"), (0.0, 30.0)),
    "rvi": Index(_ratio("nir", "red"), (0.0, 30.0)),
    "dvi": Index("nir - red", (-0.05, 0.55), True),
    "msr": Index("(sr - 1) / sqrt(sr + 1)", (-0.5, 5.5)),
    # Where blue is over twice red, this rightly passes 1.
    "arvi": Index(_within("(nir - (2 * red - blue)) / (nir + (2 * red - blue))", -2, 2), (-0.3, 1.1)),
    # Its limits are learned from the scenes.
    "fpar": fpar(0.0, 0.9),
}


def pair_indices(roles: Sequence[str]) -> dict[str, Index]:
    """The normalised difference and the ratio of every two bands, in both orders."""
    indices = {}
    for first, second in permutations(roles, 2):
        indices[f"nd_{first}_{second}"] = Index(_difference(f"`{first}`", f"`{second}`"), (-1.0, 1.0))
        indices[f"ratio_{first}_{second}"] = Index(_ratio(f"`{first}`", f"`{second}`"))
    return indices


def pair_names(kind: str, roles: Sequence[str]) -> list[str]:
    """Each pair once, as the other order tells a model nothing new.

    >>> pair_names("nd", ["green", "red", "nir"])
    ['nd_green_red', 'nd_green_nir', 'nd_red_nir']
    """
    return [f"{kind}_{first}_{second}" for first, second in combinations(roles, 2)]
