from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from rasterio.transform import rowcol
from rasterio.warp import Resampling, reproject
from scipy.ndimage import uniform_filter
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from standmap.errors import InputError
from standmap.simulation import Landscape, write_landscape, write_sample

COMMITTED = Path(__file__).parents[2] / "sample_rasters"
SMALL = {"size_km": 2, "plots": 8}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("sample")).parent


def contents(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def read(path):
    with rasterio.open(path) as file:
        return file.read(masked=True)


def test_the_committed_sample_is_what_the_simulator_writes(sample):
    assert [name for name in contents(COMMITTED) if name.parts[0] != "out"] == contents(sample)
    assert sum((COMMITTED / name).stat().st_size for name in contents(sample)) < 5e6
    for name in contents(sample):
        if name.suffix == ".tif":
            with rasterio.open(sample / name) as new, rasterio.open(COMMITTED / name) as old:
                assert (new.meta, new.descriptions) == (old.meta, old.descriptions)
                assert old.tags()["SIMULATED"] == "yes"
                # Another processor's rounding may tip a pixel across an edge.
                assert np.isclose(new.read(), old.read(), rtol=1e-4).mean() > 0.995, name
        elif name.suffix == ".csv":
            pd.testing.assert_frame_equal(
                pd.read_csv(sample / name), pd.read_csv(COMMITTED / name), atol=0.02
            )
        else:
            assert (sample / name).read_text() == (COMMITTED / name).read_text()


def test_the_signal_is_good_but_imperfect_and_its_errors_cluster(sample):
    landscape, plots = Landscape(), pd.read_csv(sample / "plots.csv")
    bands = np.ma.mean([read(path) for path in sample.glob("landsat_*.tif")], axis=0).filled(9000)
    layers = uniform_filter(
        [*bands, bands[4] / bands[5], bands[3] / bands[4], read(sample / "dem.tif")[0]], (1, 3, 3)
    )
    row, column = rowcol(
        landscape.transform, *(plots[["easting", "northing"]].to_numpy().T // 100 * 100 + 50)
    )
    features, forest = layers[:, row, column].T, RandomForestRegressor(30, max_features=3, random_state=0)
    held_out = cross_val_predict(forest, features, plots.carbon, groups=plots.cluster, cv=GroupKFold(5))
    assert 0.6 < r2_score(plots.carbon, held_out) < 0.8

    mapped = forest.fit(features, plots.carbon).predict(layers[:, ::4, ::4].reshape(len(layers), -1).T)
    errors = mapped.reshape(100, 100) - uniform_filter(landscape.at(*landscape.centres()).carbon, 3)[::4, ::4]
    assert np.corrcoef(errors[2:].ravel(), errors[:-2].ravel())[0, 1] > 0.3


@pytest.mark.parametrize(
    ("name", "highest", "truth", "sign"),
    [
        ("treecover.tif", 100, "cover", 1),
        ("latent_heat.tif", 32700, "cover", 1),
        ("climate/bio_1.tif", 50, "elevation", -1),
    ],
)
def test_coarse_layers_cover_the_landscape_and_line_up_with_it(sample, name, highest, truth, sign):
    landscape, values = Landscape(), np.full((400, 400), np.nan)
    with rasterio.open(sample / name) as file:
        assert file.crs != landscape.crs
        grids = {
            "src_transform": file.transform,
            "src_crs": file.crs,
            "dst_transform": landscape.transform,
            "dst_crs": landscape.crs,
        }
        reproject(
            file.read(1).astype(float), values, dst_nodata=np.nan, resampling=Resampling.nearest, **grids
        )
    valid = values <= highest
    assert np.isfinite(values).all()
    assert (
        sign * np.corrcoef(values[valid], getattr(landscape.at(*landscape.centres()), truth)[valid])[0, 1]
        > 0.65
    )


def test_modis_layers_hold_a_code_that_their_nodata_tag_misses(sample):
    assert read(sample / "treecover.tif").max() == 200
    assert read(sample / "latent_heat.tif").max() == 32766


def test_true_maps_match_the_landscape_across_blocks(tmp_path):
    write_landscape(tmp_path, size_km=8, seed=5, dates=3, truth=True)
    landscape = Landscape(5, 8)
    carbon = read(tmp_path / "truth/carbon.tif")[0]
    np.testing.assert_allclose(carbon, landscape.at(*landscape.centres()).carbon, atol=0.01)
    assert carbon.mean() == pytest.approx(landscape.true_means()["carbon"], rel=1e-4)
    assert len(list(tmp_path.glob("landsat_*.tif"))) == 3


@pytest.mark.parametrize("name", ["plots.csv", "standmap.yaml", "README.md", "dem.tif"])
def test_a_users_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        write_landscape(tmp_path, **SMALL)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_writing_again_keeps_edits_and_restores_what_is_missing(tmp_path):
    config = write_landscape(tmp_path, **SMALL)
    before = contents(tmp_path)
    config.write_text("edited")
    (tmp_path / "dem.tif").unlink()
    assert write_landscape(tmp_path, **SMALL).read_text() == "edited"
    assert contents(tmp_path) == before


def test_two_landscapes_are_never_mixed_in_a_folder(tmp_path):
    write_landscape(tmp_path, **SMALL)
    with pytest.raises(InputError, match="new or empty folder"):
        write_landscape(tmp_path, seed=1, **SMALL)
