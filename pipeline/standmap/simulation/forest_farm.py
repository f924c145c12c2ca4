"""Data in the shape of the Gaofeng paper's: an unclassified laser scan, and 105 square plots with their trees."""

from itertools import product
from pathlib import Path

import numpy as np

from standmap.projection import Bounds
from standmap.simulation.landscape import Landscape
from standmap.simulation.points import write_scan
from standmap.simulation.survey import survey
from standmap.simulation.trees import PLOT_AREA, tree_list

PLOTS, SIDE = 105, 30
# Metres: the proportions of the paper's site, on a twentieth of its area.
LENGTH, WIDTH = 2400, 900
# With their later echoes, about the paper's 2.9 returns per m2.
PULSES = 2.0


def write_forest_farm(folder: Path, *, seed: int, n_jobs: int) -> None:
    landscape = Landscape(seed=seed, size_km=9)
    west, south, east, north = site = _varied_site(landscape)
    write_scan(
        landscape, folder / "scan", density=PULSES, tile=600, bounds=site, classified=False, n_jobs=n_jobs
    )
    plots = survey(landscape, plots=30_000, cluster_size=1, seed=seed)
    inside = plots["easting"].between(west + SIDE, east - SIDE) & plots["northing"].between(
        south + SIDE, north - SIDE
    )
    plots = plots[inside & (plots["height"] > 2)]
    # A crew keeps each plot within one stand.
    corners = np.array(list(product((-SIDE / 2, 0, SIDE / 2), repeat=2)))
    around = landscape.at(
        plots[["easting"]].to_numpy() + corners[:, 0], plots[["northing"]].to_numpy() + corners[:, 1]
    )
    plots = plots[np.ptp(around.age, axis=1) == 0].head(PLOTS)
    plots["plot_id"] = [f"P{number + 1:03}" for number in range(len(plots))]
    plots[["plot_id", "easting", "northing"]].to_csv(folder / "plots.csv", index=False)
    # Larger plots hold more trees.
    plots[["volume", "carbon"]] *= SIDE**2 / PLOT_AREA
    tree_list(plots, seed=seed).drop(columns="wood_density").to_csv(folder / "trees.csv", index=False)


def _varied_site(landscape: Landscape) -> Bounds:
    """The rectangle whose stands fill the paper's six height classes most evenly."""
    west, south, east, north = landscape.bounds

    def evenness(site: Bounds) -> float:
        heights = landscape.at(*np.mgrid[site[0] : site[2] : 60, site[1] : site[3] : 60]).height
        return float(np.sqrt(np.histogram(heights, [2, 6, 10, 14, 18, 22, np.inf])[0]).sum())

    corners = product(np.arange(west, east - LENGTH, WIDTH), np.arange(south, north - WIDTH, WIDTH))
    return max(((x, y, x + LENGTH, y + WIDTH) for x, y in corners), key=evenness)
