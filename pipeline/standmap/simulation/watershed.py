"""A simulated survey shaped like that of the Rio Grande paper: clustered subplots, and every kind of covariate."""

from pathlib import Path

import numpy as np
import pandas as pd
import rasterio

from standmap.simulation.forest import LandCover
from standmap.simulation.landscape import Landscape
from standmap.simulation.rasters import write_rasters

FRAGMENTS, SUBPLOTS = 28, 1007
# Two transects of six clusters, 100 m apart, each of three subplots in two cells.
_EAST, _NORTH = (axis.ravel() for axis in np.meshgrid([25, 75, 125, 325, 375, 425], 50 + 100 * np.arange(6)))
# The other WorldClim variables: the simulated one that each follows, and its mean and spread.
_CLIMATE: dict[int, tuple[int, float, float]] = {
    2: (4, 12.5, 0.4), 3: (4, 65, -1.5), 5: (1, 28, 0.7), 6: (1, 9, 0.7), 7: (4, 19, 0.6), 8: (1, 22, 0.6),
    9: (1, 17, 0.6), 10: (1, 22.5, 0.6), 11: (1, 16.5, 0.6), 13: (12, 290, 15), 14: (15, 17, -2),
    16: (12, 780, 40), 17: (15, 65, -7), 18: (12, 560, 35), 19: (15, 90, -9),
}  # fmt: skip
# The other MODIS variables as stored: mean, spread, and correlation with latent heat flux.
_MODIS: dict[str, tuple[float, float, float]] = {
    "emis32": (247, 1.5, 0.4), "lstd": (14_950, 70, -0.7), "lstn": (14_450, 35, 0.2), "fpar": (65, 9, 0.8),
    "lai": (32, 8, 0.75), "et": (270, 35, 0.95), "pet": (480, 30, -0.3), "ple": (1500, 90, -0.3),
    "gpp": (420, 60, 0.7), "psnnet": (310, 50, 0.6),
}  # fmt: skip
# Typical value, and correlation with the fertility that the trees respond to.
_SOIL = {
    "organic_matter": (4, 0.6), "ph": (5, 0.4), "aluminium": (1.2, -0.5), "clay": (35, 0.3),
    "bases": (2.5, 0.7), "sio2": (25, -0.3), "iron": (6, 0.2),
}  # fmt: skip


def write_watershed(folder: Path, *, seed: int, n_jobs: int | None) -> None:
    """1,007 subplots in 671 cells of 28 fragments, on 24 x 24 km."""
    landscape, random = Landscape(seed, 24), np.random.default_rng(seed)
    write_rasters(landscape, folder, dates=3, truth=False, n_jobs=n_jobs)
    (folder / "modis").mkdir()
    (folder / "treecover.tif").rename(folder / "modis" / "treecover.tif")
    heat = (folder / "latent_heat.tif").rename(folder / "modis" / "le.tif")
    for name, (mean, spread, correlation) in _MODIS.items():
        _follow(heat, heat.with_stem(name), mean, spread, correlation, random)
    for number, (leader, mean, spread) in _CLIMATE.items():
        paths = (folder / "climate" / f"bio_{each}.tif" for each in (leader, number))
        _follow(next(paths), next(paths), mean, spread, 0.95, random)
    _subplots(landscape, random).to_csv(folder / "plots.csv", index=False, lineterminator="\n")


def _follow(
    leader: Path, path: Path, mean: float, spread: float, correlation: float, random: np.random.Generator
) -> None:
    """A raster that is correlated with another, and has its holes."""
    with rasterio.open(leader) as source:
        profile, tags, values = source.profile, source.tags(), source.read(1)
    known = values < 32_700
    standard = (values - values[known].mean()) / values[known].std()
    mixed = correlation * standard.clip(-3, 3) + (1 - correlation**2) ** 0.5 * random.normal(
        size=values.shape
    )
    with rasterio.open(path, "w", **profile) as target:
        target.write(np.where(known, mean + spread * mixed, profile["nodata"]).astype(values.dtype), 1)
        target.update_tags(**tags)


def _subplots(landscape: Landscape, random: np.random.Generator) -> pd.DataFrame:
    west, south, _, _ = landscape.bounds
    corners = 100 * random.integers(10, round(landscape.side / 100) - 15, (3000, 2)) + np.array([west, south])
    native = (
        landscape.at(corners[:, :1] + _EAST, corners[:, 1:] + _NORTH).land_cover == LandCover.NATIVE_FOREST
    )
    chosen: list[np.ndarray] = []
    for corner in corners[np.argsort(~native.all(axis=1), kind="stable")]:
        if len(chosen) < FRAGMENTS and all(np.hypot(*(corner - other)) > 1500 for other in chosen):
            chosen.append(corner)
    fragment, member = np.divmod(np.arange(SUBPLOTS), len(_EAST))
    easting, northing = np.array(chosen)[fragment].T + np.array([_EAST[member], _NORTH[member]])
    # One large tree more or less matters on 250 m2.
    carbon = landscape.at(easting, northing).carbon * random.lognormal(-(0.35**2) / 2, 0.35, SUBPLOTS)
    table = {
        "subplot": [f"F{whole + 1:02}-{part + 1:02}" for whole, part in zip(fragment, member, strict=True)],
        "fragment": [f"F{whole + 1:02}" for whole in fragment],
        "easting": easting,
        "northing": northing,
        "carbon": carbon.round(2),
    }
    x, y = landscape.offsets(easting, northing)
    fertility = landscape.noise.smooth("soil", x, y, scale=2200, octaves=2)
    for name, (typical, correlation) in _SOIL.items():
        own = landscape.noise.smooth(name, x, y, scale=3000, octaves=3)
        mixed = correlation * fertility + (1 - correlation**2) ** 0.5 * own + random.normal(0, 0.4, SUBPLOTS)
        table[name] = (typical * np.exp((0.08 if name == "ph" else 0.25) * mixed)).round(2)
    return pd.DataFrame(table)
