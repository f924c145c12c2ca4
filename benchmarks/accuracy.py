"""Held-out RMSE of the default and of each paper's method, beside scikit-learn's forest, on real plot tables.

Prints the tables of docs/models.md. Needs STANDMAP_DATA. Arguments choose methods by a word of their names.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import TypeAdapter
from sklearn.ensemble import RandomForestRegressor

from standmap.config.load import load_config
from standmap.config.model import Model
from standmap.config.selection import Selection
from standmap.config.validation import ValidationSection
from standmap.inventory.training import build_training
from standmap.method.fitted import Method
from standmap.validation.crossvalidate import cross_validate
from standmap.validation.folds import make_folds
from standmap.workflows.prepare import open_inputs

REPEATS = 3
FIVE_FOLDS = ValidationSection(method="random", folds=5)
DEFAULT = "**The default**"
# Selection and model. Only the default derives features.
METHODS = {
    DEFAULT: ("auto", "auto"),
    "The default without neighbourhoods": ("auto", "auto"),
    "`forest`": ("none", "forest"),
    "`extra-trees`": ("none", "extra-trees"),
    "`linear`": ("none", "linear"),
    "`stepwise`": ("none", "stepwise"),
    "`knn`": ("none", "knn"),
    "`svr`": ("none", "svr"),
    "`lightgbm`": ("none", "lightgbm"),
    "Rio Grande: `ga-multi`, `forest`": (
        "ga-multi",
        {"method": "forest", "trees": 1000, "max_features": "sqrt"},
    ),
    "Eucalyptus heights: `mlp`": ("none", "mlp"),
    "Paiyashan: `pca-p`, `forest`": ("pca-p", "forest"),
    "Rice yield: `pearson`, `rf-importance`, `forest`": (
        {"method": "chain", "steps": ["pearson", "rf-importance"]},
        "forest",
    ),
    "Gaofeng: `lightgbm`, `knn`": ("lightgbm", "knn"),
}


def jobs(data):
    """The four main sets, and others, as configs."""

    def rasters(folder, table, crs, grid, target, files):
        return {
            "grid": grid,
            "plots": {"path": data / folder / table, "id": "plot_id", "x": "x", "y": "y", "crs": crs},
            "targets": {"target": {"column": target, "missing": [0]}},
            "covariates": {
                f"layer{number}": {"kind": "raster", "path": data / folder / name}
                for number, name in enumerate(files)
            },
        }

    def bartlett(target, cell):
        files = ("landsat_tc_2002_*.tif", "elevation.tif", "slope.tif")
        grid = {"cell": cell} if cell else {"like": data / "bartlett/slope.tif"}
        return rasters("bartlett", "plots.csv", "EPSG:5070", grid, target, files)

    def columbia(target):
        files, grid = (
            ("Landsat_BAP_2008.tif", "DEM.tif", "DEM_slope.tif"),
            {"like": data / "bc-landsat-height/DEM.tif"},
        )
        return rasters("bc-landsat-height", "points.csv", "EPSG:32610", grid, target, files)

    def columns(table, target, first, **plots):
        names = list(pd.read_csv(data / table, nrows=1).loc[:, first:])
        return {
            "plots": {"path": data / table, **plots},
            "targets": {"target": {"column": target}},
            "covariates": {"table": {"kind": "columns", "columns": names}},
        }

    def vercors(target):
        return columns("quatre-montagnes/plots_reference_metrics.csv", target, "zmax", group="cluster_id")

    def tally(target):
        return columns("tally-lake/stands.csv", target, "ctim")

    main = {
        "Bartlett biomass": bartlett("agb_2002_mg_ha", None),
        "British Columbia height": columbia("als_p95_m"),
        "Quatre Montagnes basal area": vercors("G_m2_ha"),
        "Tally Lake top height": tally("TopHt"),
    }
    others = {
        "Bartlett biomass, 100 m cells": bartlett("agb_2002_mg_ha", 100),
        "Bartlett basal area": bartlett("ba_2002_m2_ha", None),
        "British Columbia cover": columbia("als_cover_pct"),
        "Quatre Montagnes stems": vercors("N_ha"),
        "Tally Lake cover": tally("CCover"),
    }
    return main, others


def samples_of(job, *, derived):
    with tempfile.TemporaryDirectory() as output:
        config = load_config(job | {"selection": "auto" if derived else "none"}, output=output)
        return build_training(config, *open_inputs(config), workers=1).samples("target")


def all_folds(samples):
    return [make_folds(samples, FIVE_FOLDS, seed=seed) for seed in range(REPEATS)]


def reference_rmse(samples):
    X, y, errors = samples.values.to_numpy(), samples.observed, []
    for seed, folds in enumerate(all_folds(samples)):
        for held in (folds.numbers == fold for fold in np.unique(folds.numbers)):
            forest = RandomForestRegressor(500, max_features=1 / 3, random_state=seed).fit(X[~held], y[~held])
            errors.extend(forest.predict(X[held]) - y[held])
    return np.sqrt(np.mean(np.square(errors)))


def rmse(samples, selection, model):
    sections = TypeAdapter(Selection).validate_python(selection), TypeAdapter(Model).validate_python(model)
    errors = [
        cross_validate(samples, Method(*sections, seed), folds, workers=1).predicted - samples.observed
        for seed, folds in enumerate(all_folds(samples))
    ]
    return np.sqrt(np.mean(np.square(errors)))


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def table(sets, methods):
    plain, derived = ([samples_of(job, derived=flag) for job in sets.values()] for flag in (False, True))
    for first, second in zip(plain, derived, strict=True):
        assert np.array_equal(first.observed, second.observed), "derived features changed the rows"
    row(
        "Method",
        *(f"{name}, {len(each)} rows" for name, each in zip(sets, plain, strict=True)),
        "Geometric mean",
    )
    row(*["---"] * (len(sets) + 2))
    reference = np.array([reference_rmse(samples) for samples in plain])
    row("scikit-learn's forest: RMSE", *(f"{value:.4g}" for value in reference), "")
    for name in methods:
        ratios = [
            rmse(samples, *METHODS[name]) for samples in (derived if name == DEFAULT else plain)
        ] / reference
        row(name, *(f"{ratio - 1:+.1%}" for ratio in (*ratios, np.exp(np.log(ratios).mean()))))
    print()


def main(words=()):
    if not os.environ.get("STANDMAP_DATA"):
        print("STANDMAP_DATA is not set: skipped")
        return
    sets, others = jobs(Path(os.environ["STANDMAP_DATA"]).resolve())
    methods = [name for name in METHODS if not words or any(word in name for word in words)]
    table(sets, methods)
    if DEFAULT in methods:
        table(others, [DEFAULT])


if __name__ == "__main__":
    main(sys.argv[1:])
