import tracemalloc

import laspy
import numpy as np
import pytest
from matplotlib.tri import LinearTriInterpolator, Triangulation
from pydantic import ValidationError
from scipy import ndimage
from scipy.spatial import KDTree
from sklearn.metrics import cohen_kappa_score

from standmap.config.ground import GroundSection
from standmap.covariates.lidar.ground import classify_ground, reach
from standmap.covariates.lidar.ground.classify import blocks
from standmap.covariates.lidar.ground.opening import lowest_around

AUTO, CLOTH = GroundSection(), GroundSection(method="csf")
both = pytest.mark.parametrize("settings", [AUTO, CLOTH], ids=["auto", "csf"])


def scatter(density, side, seed=0):
    random = np.random.default_rng(seed)
    return *(random.random((2, int(density * side**2))) * side), random


def forest(degrees, density, side, through=0.3):
    """An undulating slope with crowns and shrubs: x, y, z, and the terrain's elevation."""
    x, y, random = scatter(density, side)

    def nearest(square_metres):
        return KDTree(random.random((side**2 // square_metres, 2)) * side).query(np.c_[x, y])[0]

    terrain = 800 + np.tan(np.radians(degrees)) * (0.8 * x + 0.6 * y) + 1.5 * np.sin(x / 11 - y / 9)
    crowns = np.maximum(22 - 1.5 * nearest(40), 3) * (1 - 0.8 * random.random(len(x)) ** 2)
    shrubs = np.where(nearest(40) < 1.5, random.uniform(1, 2.5, len(x)), 0)
    above = np.where(random.random(len(x)) < through, shrubs, crowns)
    return x, y, terrain + above + random.normal(0, 0.03, len(x)), terrain


def model_error(x, y, z, ground, terrain):
    errors = LinearTriInterpolator(Triangulation(x[ground], y[ground]), z[ground])(x, y) - terrain
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("degrees", [0, 20, 35])
@pytest.mark.parametrize(("density", "side", "error"), [(0.2, 250, 0.4), (2, 100, 0.15), (50, 30, 0.1)])
def test_forested_slopes_need_no_tuning_at_any_density(degrees, density, side, error):
    x, y, z, terrain = forest(degrees, density, side)
    ground = classify_ground(x, y, z, AUTO)
    assert ground[z < terrain + 0.2].mean() > 0.95
    assert ground[z > terrain + 0.9].mean() < 0.01
    assert model_error(x, y, z, ground, terrain) < error


@pytest.mark.parametrize("density", [0.3, 5])
def test_a_sharp_ridge_and_the_uphill_edge_are_kept(density):
    x, y, _ = scatter(density, 120)
    across = np.abs(0.8 * x + 0.6 * y - 80)
    assert classify_ground(x, y, -0.7 * across, AUTO)[across < 2].mean() > 0.95
    assert classify_ground(x, y, 0.7 * x, AUTO)[x > 116].all()


def test_an_embankment_and_a_cliff_are_ground():
    x, y, _ = scatter(1, 150)
    z = np.clip(5 - 0.67 * (np.abs(x - 40) - 3), 0, 5) + np.clip(4 * (x - 90), 0, 10)
    assert classify_ground(x, y, z, AUTO).mean() > 0.99


def test_roofs_go_up_to_the_width_of_the_largest_object():
    x, y, _ = scatter(1, 240)
    house, hall = np.maximum(abs(x - 40), abs(y - 40)) < 22, np.maximum(abs(x - 150), abs(y - 150)) < 40
    z = np.where(house | hall, 20, 0.03 * x)
    assert not classify_ground(x, y, z, AUTO)[house].any()
    assert np.array_equal(classify_ground(x, y, z, GroundSection(largest_object=90)), ~(house | hall))


def test_a_bridge_is_not_ground():
    x, y, _ = scatter(1, 160)
    deck = abs(y - 80) < 4
    z = np.where(deck, 0, -np.clip(0.6 * (50 - abs(x - 80)), 0, 10))
    assert not classify_ground(x, y, z, AUTO)[deck & (abs(x - 80) < 20)].any()


@pytest.mark.parametrize("slope", [0, 0.6])
def test_false_echoes_are_not_ground_and_take_none_with_them(slope):
    x, y, random = scatter(1, 120)
    low = random.random(len(x)) < 0.005
    ground = classify_ground(x, y, slope * x - low * random.uniform(2, 30, len(x)), AUTO)
    assert not ground[low].any()
    assert ground[~low].mean() > 0.999


def test_rare_pulses_through_a_dense_canopy_are_not_taken_for_false_echoes():
    x, y, z, terrain = forest(20, 4, 100, through=0.01)
    ground = classify_ground(x, y, z, AUTO)
    assert ground[z < terrain + 0.2].mean() > 0.9
    assert model_error(x, y, z, ground, terrain) < 0.6


@both
def test_order_and_duplicates_change_nothing(settings):
    # Rounded, so that there are ties.
    x, y, z = (np.round(values * 4) / 4 for values in forest(20, 5, 50)[:3])
    order = np.random.default_rng(1).permutation(np.r_[: len(x), :3000])
    shuffled = classify_ground(x[order], y[order], z[order], settings)
    assert np.array_equal(shuffled, classify_ground(x, y, z, settings)[order])


@both
def test_only_last_returns_are_ground_unless_none_is_marked(settings):
    x, y, random = scatter(2, 30)
    last = random.random(len(x)) < 0.5
    assert np.array_equal(classify_ground(x, y, 0 * x, settings, last_return=last), last)
    assert classify_ground(x, y, 0 * x, settings, last_return=last & False).all()


@pytest.mark.parametrize(("settings", "share"), [(AUTO, 0.9999), (CLOTH, 0.98)], ids=["auto", "csf"])
def test_a_buffered_part_is_classified_like_the_whole(settings, share):
    x, y, z, _ = forest(20, 1, 180)
    part = x > 101.3 - reach(settings)
    same = classify_ground(x[part], y[part], z[part], settings) == classify_ground(x, y, z, settings)[part]
    assert same[x[part] > 101.3].mean() > share


@both
def test_far_clips_and_stray_points_cost_no_memory_and_change_nothing(settings):
    x, y, z, _ = forest(20, 3, 30)
    x, y = x - 130, y + 100
    alone = classify_ground(x, y, z, settings)
    tracemalloc.start()
    together = classify_ground(np.r_[x, x + 50_000, 7e5], np.r_[y, y - 80_000, 5e6], np.r_[z, z, 0], settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(together[:-1], np.r_[alone, alone])
    assert peak < 10e6


@both
@pytest.mark.parametrize("count", [0, 1, 2, 50])
def test_a_few_points_in_a_line_are_ground(settings, count):
    x = np.arange(count)
    assert classify_ground(x, 0 * x, 0 * x, settings).tolist() == [True] * count


def test_blocks_own_each_point_once_and_hold_their_whole_buffer():
    x, y = np.random.default_rng(0).uniform(-250, 250, (2, 5000))
    owners = np.zeros(len(x), int)
    for _, members, own in blocks(x, y, side=100, buffer=20):
        owners[members[own]] += 1
        if own.any():
            middle_x, middle_y = (along[members[own][0]] // 100 * 100 + 50 for along in (x, y))
            assert set(members) == set(np.flatnonzero(np.maximum(abs(x - middle_x), abs(y - middle_y)) < 70))
    assert (owners == 1).all()


def test_erosion_agrees_with_scipy():
    heights = np.pad(np.random.default_rng(0).random((30, 41), np.float32), 5, constant_values=np.inf)
    octagon = np.abs(np.mgrid[-4:5, -4:5]).sum(axis=0) <= 6
    expected = ndimage.minimum_filter(heights, footprint=octagon, mode="nearest")
    assert np.array_equal(lowest_around(heights, 4), expected.ravel())


def test_the_cloth_finds_the_ground_of_a_forested_slope():
    x, y, z, terrain = forest(10, 8, 40)
    ground = classify_ground(x, y, z, CLOTH)
    assert cohen_kappa_score(ground, z < terrain + 0.5) > 0.85


def test_a_slow_cloth_is_not_taken_to_be_at_rest():
    x, y, _ = scatter(4, 40)
    assert classify_ground(x, y, 0.03 * x, GroundSection(method="csf", time_step=0.35)).all()


def test_a_stiff_cloth_spans_a_hill_until_it_is_smoothed():
    x, y, _ = scatter(6, 80)
    z = 4 * np.exp(-((x - 40) ** 2 + (y - 40) ** 2) / 400)
    stiff = {"method": "csf", "resolution": 1, "rigidness": 3}
    assert not classify_ground(x, y, z, GroundSection(**stiff))[z > 3.5].any()
    assert classify_ground(x, y, z, GroundSection(**stiff, slope_smoothing=True)).all()


def test_settings_may_be_a_name_and_refuse_what_would_have_no_effect():
    assert GroundSection.model_validate(" CSF") == CLOTH
    assert GroundSection.model_validate(CLOTH.model_dump()) == CLOTH
    with pytest.raises(ValidationError, match="only the method csf"):
        GroundSection(rigidness=3)


# The cloth's floor is the mean of the package cloth-simulation-filter 1.1.7 at the same settings.
@pytest.mark.parametrize(("settings", "floor"), [(AUTO, 0.88), (CLOTH, 0.597)], ids=["auto", "csf"])
def test_mean_kappa_on_the_isprs_samples(real_data, settings, floor):
    samples = [laspy.read(path) for path in (real_data / "isprs-filter-test").glob("*.laz")]
    scores = [
        cohen_kappa_score(np.asarray(file.classification) == 2, classify_ground(*file.xyz.T, settings))
        for file in samples
    ]
    assert np.mean(scores) > floor
