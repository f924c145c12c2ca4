from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import Geod
from scipy.spatial.distance import cdist

from builders import NORTH, UTM, WEST, write_raster
from standmap.config.load import load_config
from standmap.config.validation import ValidationSection
from standmap.covariates.stack import Stack
from standmap.errors import ConfigError
from standmap.samples import Samples
from standmap.validation.folds import make_folds
from standmap.validation.layout import Layout
from standmap.validation.spatial import held_out_distances


def located(places, groups=None):
    rows = np.arange(len(places))
    groups = rows if groups is None else groups
    return Samples("agb", "", pd.DataFrame(index=rows), {}, rows * 1.0, groups, places, rows)


def clustered(clusters=20, each=10, spread=50, side=10_000):
    random = np.random.default_rng(0)
    members = np.repeat(np.arange(clusters), each)
    centres = np.array([WEST, NORTH - side]) + random.uniform(0, side, (clusters, 2))
    return centres[members] + random.normal(0, spread, (len(members), 2)), members


def folds_of(samples, method, layout=None, **settings):
    return make_folds(samples, ValidationSection(method=method, **settings), seed=0, layout=layout)


def straddling(folds, members):
    return int((pd.Series(folds.numbers).groupby(members).nunique() > 1).sum())


def stack_of(folder, values, **grid):
    path = write_raster(folder / "band.tif", values, nodata=-1)
    config = {
        "grid": grid,
        "covariates": {"band": {"kind": "raster", "path": path}},
        "output": folder / "out",
    }
    return Stack.open(load_config(config))


@pytest.mark.parametrize("method", ["auto", "random", "loo", "holdout", "spatial", "knndm"])
def test_no_group_straddles_folds_even_if_its_rows_lie_apart(method):
    places, _ = clustered()
    groups = np.arange(200)
    groups[::7] = groups[::7] % 5
    folds = folds_of(located(places, groups), method)
    assert straddling(folds, groups) == 0 and len(set(folds.numbers)) > 1
    assert folds.scheme.endswith("by group")


def test_splitting_groups_is_labelled():
    places, members = clustered()
    folds = folds_of(located(places, members), "holdout", grouped=False)
    assert folds.scheme == "70/30 holdout, groups split (flatters the score)"
    assert (folds.numbers == 0).sum() == 60 and (folds.numbers == -1).sum() == 140
    assert straddling(folds, members) > 10


def test_plots_of_one_block_stay_together():
    places = np.random.default_rng(0).uniform(0, 1000, (400, 2))
    places[0] = 0
    folds = folds_of(located(places), "spatial", block=250)
    assert straddling(folds, (places // 250) @ [1, 4]) == 0
    assert folds.facts == {"block_m": 250, "blocks": 16}
    assert 20 <= folds_of(located(places), "spatial").facts["blocks"] <= 25


def test_clustered_plots_are_held_out_as_far_away_as_the_map_is(tmp_path):
    places, members = clustered()
    layout = Layout(UTM, stack_of(tmp_path, np.ones((100, 100))))
    folds = folds_of(located(places), "auto", layout)
    cells = np.column_stack([axis.ravel() for axis in layout.stack.grid.centres()])
    from_map = np.median(cdist(cells, places).min(axis=1))
    held_out = np.where(folds.numbers[:, None] == folds.numbers, np.inf, cdist(places, places)).min(axis=1)
    np.testing.assert_allclose(held_out_distances(places, folds.numbers, np.arange(200)), held_out)
    assert folds.scheme == "kNNDM 5-fold" and straddling(folds, members) <= 1
    assert np.median(held_out) == pytest.approx(from_map, rel=0.3)
    assert folds.facts["median_distance_m"]["map"] == pytest.approx(from_map, rel=0.05)
    assert (
        folds_of(located(places), "auto", replace(layout, probability_sample=True)).scheme == "random 5-fold"
    )


@pytest.mark.parametrize("limit", ["nothing", "area", "mask", "nodata"])
def test_only_cells_that_are_really_mapped_count(tmp_path, limit):
    import geopandas

    west = np.broadcast_to(np.arange(100) < 20, (100, 100))
    places = np.array([WEST, NORTH]) + np.random.default_rng(0).uniform(0, 1, (150, 2)) * [2000, -10_000]
    grid = {}
    if limit == "mask":
        grid["mask"] = write_raster(tmp_path / "mask.tif", west.astype("uint8"))
    if limit == "area":
        # A thin arm stretches the boundary's box over the whole raster.
        strips = [
            shapely.box(WEST, NORTH - height, WEST + width, NORTH)
            for width, height in [(2e3, 1e4), (1e4, 10)]
        ]
        geopandas.GeoSeries([shapely.union_all(strips)], crs=UTM).to_file(tmp_path / "area.gpkg")
        grid["area"] = tmp_path / "area.gpkg"
    stack = stack_of(tmp_path, np.where(west | (limit != "nodata"), 1.0, -1), **grid)
    scheme = folds_of(located(places), "auto", Layout(UTM, stack)).scheme
    assert scheme == ("kNNDM 5-fold" if limit == "nothing" else "random 5-fold")


def test_distances_are_metres_on_the_ground_across_the_date_line():
    places = np.array([[179.9, 65.0], [-179.9, 65.0], [179.9, 65.1]])
    flat = Layout("EPSG:4326").metres(places)
    expected = [Geod(ellps="WGS84").inv(*places[0], *other)[2] for other in places[1:]]
    np.testing.assert_allclose(np.hypot(*(flat[1:] - flat[0]).T), expected, rtol=1e-4)


def test_a_hundred_thousand_rows_are_matched_or_refused_quickly():
    places, members = clustered(clusters=500, each=200, side=300_000)
    folds = folds_of(located(places), "knndm")
    distances = folds.facts["median_distance_m"]
    assert distances["held_out"] == pytest.approx(distances["map"], rel=0.3)
    assert straddling(folds, members) < 25
    with pytest.raises(ConfigError, match="100,000 models"):
        folds_of(located(places), "loo")


@pytest.mark.parametrize("places", [np.zeros((6, 2)), np.arange(12.0).reshape(6, 2)])
def test_plots_on_a_point_or_a_line_get_random_folds(places):
    assert folds_of(located(places), "knndm").scheme == "random 5-fold"


def test_without_places_auto_is_random_and_spatial_says_what_it_needs():
    samples = located(np.full((20, 2), np.nan))
    assert folds_of(samples, "auto").scheme == "random 5-fold"
    with pytest.raises(ConfigError, match=r"plots\.x"):
        folds_of(samples, "spatial")
