import numpy as np
import pytest
from scipy.ndimage import generic_filter

from builders import write_raster
from downloads import Reader
from standmap.cache import Cache
from standmap.config.covariates.pixels import DefaultNeighbourhood
from standmap.config.covariates.raster import RasterSection
from standmap.covariates.raster import RasterSource
from standmap.covariates.source import Context
from standmap.errors import ConfigError


@pytest.fixture
def read(tmp_path):
    return Reader("raster", tmp_path / "cache")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("reach", [1, 4, 30])
def test_means_and_deviations_skip_holes_and_are_the_same_in_any_tile(tmp_path, read, reach):
    random = np.random.default_rng(reach)
    values = random.normal(3000, 1, (19, 23)).astype("float32")
    values[random.random(values.shape) < 0.2] = np.nan
    path = write_raster(tmp_path / "a.tif", values)
    found = read(path, neighbourhood=100 * reach)
    for name, oracle in (("mean", np.nanmean), ("sd", np.nanstd)):
        expected = generic_filter(values.astype(float), oracle, 2 * reach + 1, mode="constant", cval=np.nan)
        np.testing.assert_allclose(found[f"{name}_{100 * reach}m"], expected + 0 * values, rtol=1e-6)
    np.testing.assert_equal(read(path, tile=5, neighbourhood=100 * reach), found)


def test_a_far_outlier_changes_nothing_and_a_constant_has_no_spread(tmp_path, read):
    values = np.full((9, 30), 0.1)
    values[0, 0] = 1e20
    found = read(write_raster(tmp_path / "a.tif", values), neighbourhood=200)
    assert (found["mean_200m"][:, 3:] == np.float32(0.1)).all()
    assert (found["sd_200m"][:, 3:] == 0).all()


def test_distances_are_metres_on_a_raster_in_degrees(tmp_path, read):
    values = np.zeros((21, 41))
    values[10, 20] = 1
    path = write_raster(tmp_path / "a.tif", values, crs="EPSG:4326", pixel=0.001, west=10, north=60.01)
    reached = read(path, {"like": path}, neighbourhood=334)["mean_334m"] > 0
    assert (reached.any(axis=1).sum(), reached.any(axis=0).sum()) == (7, 13)


def test_classes_and_distances_within_a_pixel_make_no_feature(tmp_path, read):
    path = write_raster(tmp_path / "a.tif", np.ones((2, 3, 3)))
    assert list(read(path, categorical=True, neighbourhood=100)) == ["b1", "b2"]
    chosen = {"distances": [30, 100], "of": "b2", "measures": "sd"}
    assert list(read(path, neighbourhood=chosen)) == ["b1", "b2", "b2_sd_100m"]
    with pytest.raises(ConfigError, match="the limit is 1,000"):
        read(path, neighbourhood=500_000)


def test_a_default_keeps_only_the_distances_that_suit_the_pixels(tmp_path):
    default = DefaultNeighbourhood(distances=[10, 100, 500_000], measures=["mean"])
    path = write_raster(tmp_path / "a.tif", np.ones((3, 3)))
    settings = RasterSection(kind="raster", path=path, neighbourhood=[default])
    features = RasterSource(settings, Context("a", Cache(tmp_path))).features
    assert [feature.name for feature in features] == ["a", "a_mean_100m"]
