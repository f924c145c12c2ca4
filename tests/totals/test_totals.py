from itertools import pairwise

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
import statsmodels.api
from pyproj import Geod

import standmap
from builders import NORTH, UTM, WEST, read_raster, small_job, write_raster
from standmap.errors import ConfigError
from standmap.grid import Grid
from standmap.totals.design import Design
from standmap.totals.ground import cell_hectares

# The 2 km square of `small_job` lies on its UTM zone's meridian, where the scale is 0.9996.
HECTARES = 400 / 0.9996**2


def write_zones(path, cuts=(0, 730, 1210, 2000)):
    edges = [[(WEST + x, NORTH + 500), (WEST + x + (0 < x < 2000) * 170, NORTH - 2500)] for x in cuts]
    shapes = [shapely.Polygon([*left, *right[::-1]]) for left, right in pairwise(edges)]
    names = [f"Z{number}" for number in range(len(shapes))]
    geopandas.GeoDataFrame({"Name": names}, geometry=shapes, crs=UTM).to_file(path)
    return str(path)


def totals(folder):
    return pd.read_csv(folder / "out/totals.csv").set_index("zone")


@pytest.mark.parametrize("crs", [UTM, "EPSG:6933", "EPSG:3857", "EPSG:4326"])
def test_cell_areas_are_geodesic(crs):
    corner = geopandas.GeoSeries([shapely.Point(-43, -60)], crs=4326).to_crs(crs).total_bounds
    cell = 0.001 if crs == "EPSG:4326" else 100
    grid = Grid.covering((*corner[:2], *(corner[:2] + 30 * cell)), cell=cell, crs=crs)
    outline = geopandas.GeoSeries([grid.outline().segmentize(cell)], crs=crs).to_crs(4326)[0]
    expected = abs(Geod(ellps="WGS84").geometry_area_perimeter(outline)[0]) / 1e4
    assert cell_hectares(grid).sum() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("crs", [UTM, "EPSG:6933", "EPSG:3857"])
def test_a_known_forest_gives_its_known_total_in_any_crs(tmp_path, crs):
    config = small_job(
        tmp_path, grid={"crs": crs, "cell": 130}, targets={"carbon": {"column": "agb", "unit": "Mg C/ha"}}
    )
    config["covariates"]["noise"]["path"] = write_raster(tmp_path / "coarse.tif", np.ones((4, 4)), pixel=500)
    pd.read_csv(tmp_path / "plots.csv").assign(agb=120).to_csv(tmp_path / "plots.csv", index=False)
    total = standmap.run(config)["targets"]["carbon"]["total"]
    assert (total["area_ha"], total["unmapped_ha"]) == pytest.approx((HECTARES, 0), rel=1e-4)
    assert (total["total"], total["total_unit"]) == (pytest.approx(120 * HECTARES, rel=1e-4), "Mg C")
    assert total["t_co2e"] == pytest.approx(total["total"] * 44 / 12)


@pytest.mark.parametrize(("design", "plots"), [(None, 60), ("probability", 15), ("probability", 150)])
def test_zones_that_tile_the_area_add_up_to_the_whole(tmp_path, design, plots):
    config = small_job(tmp_path, plots=plots, zones=write_zones(tmp_path / "zones.gpkg"))
    config["plots"]["design"] = design
    standmap.run(config, tile=7)
    table = totals(tmp_path)
    for column in ("area_ha", "extrapolated_ha", "total"):
        assert table[column][1:].sum() == pytest.approx(table[column].iloc[0], rel=1e-6)
    assert table["area_ha"]["Z0"] == pytest.approx(2000 * (730 + 85) / 1e4 / 0.9996**2, rel=1e-5)
    assert set(table["estimator"][1:]) == {"model-assisted" if plots == 150 else "model-based"}
    assert (table["total_lower_95"] < table["total_lower_90"]).all()
    assert len(geopandas.read_file(tmp_path / "out/totals.gpkg")) == 4

    standmap.run(config | {"output": tmp_path / "again/out"}, tile=64)
    pd.testing.assert_frame_equal(totals(tmp_path / "again"), table, rtol=1e-5)


def test_holes_and_ground_beyond_the_rasters_are_stated_and_not_counted(tmp_path):
    config = small_job(tmp_path, grid={"area": str(tmp_path / "area.gpkg")})
    geopandas.GeoSeries([shapely.box(WEST + 50, NORTH - 2000, WEST + 2300, NORTH)], crs=UTM).to_file(
        config["grid"]["area"]
    )
    signal = read_raster(tmp_path / "signal.tif")
    signal[:2, 5:10] = np.nan
    write_raster(tmp_path / "signal.tif", signal)
    total = standmap.run(config)["targets"]["agb"]["total"]
    assert (total["area_ha"], total["unmapped_ha"]) == pytest.approx(
        np.array([380, 70]) / 0.9996**2, rel=1e-5
    )
    mapped = read_raster(tmp_path / "out/agb.tif")
    assert total["total"] == pytest.approx((np.nansum(mapped) - mapped[:, 0].sum() / 2) / 0.9996**2, rel=1e-5)


def test_cells_count_by_their_share_of_the_mask(tmp_path):
    mask = (np.random.default_rng(0).random((50, 50)) < 0.3).astype("uint8")
    config = small_job(tmp_path, grid={"mask": write_raster(tmp_path / "mask.tif", mask, pixel=40)})
    assert standmap.run(config)["targets"]["agb"]["total"]["area_ha"] == pytest.approx(
        mask.mean() * HECTARES, rel=1e-5
    )


def test_heights_get_means_and_classes_but_no_total_and_units_per_mu_are_honoured(tmp_path):
    targets = {
        "height": {"column": "agb", "unit": "dm", "classes": [100, 200]},
        "volume": {"column": "agb", "unit": "m3/mu"},
    }
    height, volume = standmap.run(small_job(tmp_path, targets=targets))["targets"].values()
    assert height["total"]["total"] is None
    assert volume["total"]["total"] == pytest.approx(15 * HECTARES * height["total"]["mean"], rel=1e-5)
    values, classes = (read_raster(tmp_path / f"out/{name}.tif") for name in ("height", "height_classes"))
    assert np.array_equal(classes, 1 + (values > 100) + (values > 200))
    assert height["map"]["class_hectares"]["over 200"] == pytest.approx((classes == 3).sum(), rel=1e-3)


def test_the_clustered_error_agrees_with_statsmodels():
    random = np.random.default_rng(0)
    clusters = random.integers(0, 15, 70)
    values = random.normal(size=15)[clusters] + random.normal(size=70)
    fit = statsmodels.api.OLS(values, np.ones(70)).fit(cov_type="cluster", cov_kwds={"groups": clusters})
    estimate = Design.of(clusters, np.full(70, ""), {"": 1}).mean(values)
    assert (estimate.mean, estimate.se) == pytest.approx((fit.params[0], fit.bse[0]))


def test_strata_are_weighted_by_area_not_by_plots(tmp_path):
    config = small_job(tmp_path, plots=80)
    plots = pd.read_csv(tmp_path / "plots.csv")
    plots["kind"] = np.where(plots["agb"] > 100, "tall", "short")
    plots.to_csv(tmp_path / "plots.csv", index=False)
    config["plots"] |= {"design": "probability", "stratum": "kind"}
    with pytest.raises(ConfigError, match=r"plots\.strata"):
        standmap.run(config)
    config["plots"]["strata"] = {"short": 300, "tall": 100}
    total = standmap.run(config)["targets"]["agb"]["total"]
    by_kind, shares = plots.groupby("kind")["agb"], np.array([0.75, 0.25])
    assert total["plots_only_mean"] == pytest.approx(by_kind.mean() @ shares)
    assert total["plots_only_mean_se"] == pytest.approx(np.linalg.norm(by_kind.sem() * shares))
    assert total["mean_se"] < total["plots_only_mean_se"] / 3


def test_cells_are_not_taken_to_be_independent(tmp_path):
    config = small_job(tmp_path, size=60, plots=50)
    del config["covariates"]["signal"]
    target = standmap.run(config)["targets"]["agb"]
    plots = pd.read_csv(tmp_path / "plots.csv")["agb"]
    # A model of noise knows the mean no better than its plots do.
    assert plots.sem() * 0.9 < target["total"]["mean_se"] < plots.sem() * 3
    lower, value, upper = (read_raster(tmp_path / f"out/agb{end}.tif") for end in ("_lower", "", "_upper"))
    assert lower.min() == 0
    assert ((lower <= value) & (value < upper)).all()
