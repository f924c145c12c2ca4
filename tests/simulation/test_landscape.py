import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rasterio.transform import xy
from rasterio.windows import Window
from scipy import ndimage
from skimage.morphology import reconstruction

from standmap.errors import ConfigError
from standmap.simulation import LandCover, Landscape, survey
from standmap.simulation.imagery import BANDS, observe

LANDSCAPE = Landscape()


@pytest.fixture(scope="module")
def truth():
    return LANDSCAPE.at(*LANDSCAPE.centres())


@pytest.fixture(scope="module")
def scenes():
    return observe(LANDSCAPE, Window(0, 0, 400, 400), dates=3)[1]


@given(pixels=st.lists(st.tuples(st.integers(0, 399), st.integers(0, 399)), min_size=1, max_size=20))
def test_points_alone_have_the_same_truth_as_the_map(truth, pixels):
    row, column = np.array(pixels).T
    points = LANDSCAPE.at(*xy(LANDSCAPE.transform, row, column))
    for alone, mapped in zip(points, truth, strict=True):
        np.testing.assert_array_equal(alone, mapped[row, column])


def test_a_window_of_imagery_is_a_crop_of_the_whole(scenes):
    part = observe(LANDSCAPE, Window(101, 53, 37, 20), dates=1)[1][0]
    np.testing.assert_array_equal(part, scenes[0][:, 53:73, 101:138])


def test_the_seed_decides_the_landscape():
    first, again, other = (Landscape(seed, 3).true_means() for seed in (1, 1, 2))
    assert first == again != other


def test_a_point_may_be_a_scalar_or_far_outside():
    assert LANDSCAPE.at(481_000, 7_648_000).carbon.shape == ()
    assert np.isfinite(LANDSCAPE.at([0, 9e5], [9e6, 0]).elevation).all()
    with pytest.raises(ValueError, match="finite"):
        LANDSCAPE.at(np.nan, 0)


def test_only_forest_has_trees_and_in_plausible_amounts(truth):
    forest = truth.land_cover <= LandCover.PLANTATION
    assert set(np.unique(truth.land_cover)) == set(LandCover)
    for values, low, high in [(truth.carbon, 50, 130), (truth.volume, 130, 350), (truth.height, 12, 25)]:
        np.testing.assert_array_equal(values > 0, forest)
        assert low < values[forest].mean() < high


@pytest.mark.parametrize("seed", range(3))
def test_the_terrain_drains_and_has_no_cliffs(seed):
    landscape = Landscape(seed, 9)
    elevation = landscape.at(*landscape.centres()).elevation
    flooded = elevation.copy()
    flooded[1:-1, 1:-1] = elevation.max()
    depth = reconstruction(flooded, elevation, method="erosion") - elevation
    assert np.ptp(elevation) > 100
    assert (depth > 1).mean() < 0.01
    assert max(np.abs(np.diff(elevation, axis=axis)).max() for axis in (0, 1)) < landscape.pixel


def test_the_signal_saturates_with_biomass(truth, scenes):
    swir = scenes[0][BANDS.index("swir1")]
    native = (truth.land_cover == LandCover.NATIVE_FOREST) & (swir > 0)
    low, middle, high, highest = (
        swir[native & (abs(truth.carbon - carbon) < 10)].mean() for carbon in (20, 70, 150, 200)
    )
    assert low - middle > 4 * abs(high - highest)


def test_tall_forest_is_rougher_than_short(truth, scenes):
    nir = scenes[0][BANDS.index("nir")].astype(float)
    roughness = np.abs(ndimage.laplace(nir))
    native = (truth.land_cover == LandCover.NATIVE_FOREST) & (nir > 0)
    tall, short = (np.median(roughness[native & which]) for which in (truth.height > 24, truth.height < 10))
    assert tall > 1.5 * short


def test_every_date_has_clouds_that_the_others_fill(scenes):
    cloudy = np.array(scenes)[:, 0] == 0
    assert all(0.01 < date.mean() < 0.15 for date in cloudy)
    assert cloudy.all(axis=0).mean() < 0.001


def test_surveys_are_unbiased_for_the_true_mean():
    # Small, so that many clusters meet an edge.
    landscape = Landscape(seed=3, size_km=3)
    means = np.array([survey(landscape, seed=seed).iloc[:, -3:].mean() for seed in range(200)])
    error = means.mean(axis=0) - list(landscape.true_means().values())
    assert (np.abs(error) < 3 * means.std(axis=0) / np.sqrt(len(means))).all()


def test_plots_are_clustered_inside_the_landscape_and_noisy():
    plots = survey(LANDSCAPE, plots=402)
    west, south, east, north = LANDSCAPE.bounds
    assert plots.plot_id.nunique() == 402
    assert plots.cluster.value_counts().tolist() == [4] * 100 + [2]
    assert (plots.easting.between(west, east) & plots.northing.between(south, north)).all()
    assert 0.08 < (plots.carbon / LANDSCAPE.at(plots.easting, plots.northing).carbon).std() < 0.16


@pytest.mark.parametrize("size_km", [0, 501, float("nan")])
def test_a_size_beyond_the_limits_is_refused(size_km):
    with pytest.raises(ConfigError, match="1 to 500 km"):
        Landscape(size_km=size_km)
