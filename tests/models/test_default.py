"""The default method: its features, its pruning and its blend."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import uniform_filter
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold
from sklearn.utils.estimator_checks import check_estimator

import standmap
from builders import NORTH, WEST, read_raster, small_job, write_raster
from standmap.config.load import load_config
from standmap.covariates.stack import Stack
from standmap.models import Blend, Forest, blend, process
from standmap.selection.pruning import Pruning
from standmap.workflows.predict import predict


def default(X, y, groups=None):
    kept = Pruning(trees=100, random_state=0).fit(X, y, groups).get_support()
    model = Blend(100, random_state=0).fit(X[:, kept], y, groups)
    return lambda cells: model.predict(cells[:, kept])


def bands(rows, seed):
    """Bands that mostly share their brightness. The target is in the contrast between two."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 1)) + 0.2 * random.normal(size=(rows, 8))
    return X, 50 + 30 * (X[:, 0] - X[:, 1]) + 3 * random.normal(size=rows)


def steps(rows, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 8))
    return X, np.maximum(10 * (X[:, 0] > 0) * (1 + (X[:, 1] > 0.5)) + random.normal(size=rows) - 2, 0)


@pytest.mark.parametrize(("make", "most"), [(bands, 0.6), (steps, 1.0)])
def test_beats_a_forest_on_contrasts_and_matches_it_on_steps(make, most):
    (X, y), (cells, truth) = make(200, 0), make(2000, 1)
    forest = Forest(random_state=0).fit(X, y)
    assert np.std(default(X, y)(cells) - truth) < most * np.std(forest.predict(cells) - truth)


@pytest.mark.parametrize(("plots", "columns", "visits"), [(40, 150, 1), (40, 10, 3)])
def test_noise_has_no_skill_and_does_little_harm(plots, columns, visits):
    groups, scores = np.arange(plots).repeat(visits), []
    for random in np.random.default_rng(0).spawn(6):
        X = random.normal(size=(plots, columns))[groups] + 0.01 * random.normal(size=(len(groups), columns))
        y, predicted = random.normal(size=plots)[groups], np.empty(len(groups))
        for train, held in GroupKFold(3).split(X, y, groups):
            predicted[held] = default(X[train], y[train], groups[train])(X[held])
        scores.append(r2_score(y, predicted))
    assert -0.35 < np.mean(scores) < 0


def test_far_outside_the_plots_it_levels_off_at_the_right_end():
    random = np.random.default_rng(0)
    X = random.random((100, 2))
    y = 100 + 200 * X[:, 0] + random.normal(0, 5, 100)
    low, high, highest = default(X, y)(np.array([[-50, 0.5], [50, 0.5], [3e38, 0.5]]))
    assert y.min() <= low < 125
    assert 275 < high == highest <= y.max()


def test_units_change_nothing_and_a_wild_value_does_not_undo_the_gain():
    (X, y), (cells, truth) = bands(200, 0), bands(1000, 1)
    error = np.std(default(X, y)(cells) - truth)
    units = 10.0 ** np.arange(-12, 12, 3)
    assert np.std(1e9 * default(X * units, 1e-9 * y)(cells * units) - truth) == pytest.approx(error, rel=0.03)
    X[0, 0] = 1e6
    forest = Forest(random_state=0).fit(X, y)
    assert np.std(default(X, y)(cells) - truth) < 0.8 * np.std(forest.predict(cells) - truth)


def test_rows_beyond_the_centres_still_count(monkeypatch):
    monkeypatch.setattr(process, "MOST_CENTRES", 60)
    monkeypatch.setattr(process, "TUNING_ROWS", 100)
    monkeypatch.setattr(blend, "PROCESS_ROWS", 1000)
    (X, y), (cells, truth) = bands(1200, 0), bands(1000, 1)
    model = Blend(40, random_state=0).fit(X, y)
    assert len(model.processes_[0]["centres"]) == 60
    assert np.std(model.predict(cells) - truth) < 3.3


def test_blend_weights_follow_the_evidence():
    errors = np.random.default_rng(0).normal(size=(50_000, 4)) * [1, 1, 2, 100]
    np.testing.assert_allclose(blend.blend_weights(errors), [4 / 9, 4 / 9, 1 / 9, 0], atol=0.02)
    np.testing.assert_allclose(blend.blend_weights(errors[:, [0] * 4]), list(blend.PRIOR.values()))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_pruning_is_a_scikit_learn_selector():
    check_estimator(Pruning(trees=10))


def test_pruning_drops_constants_and_dear_copies_and_keeps_what_only_works_together():
    X, y = bands(100, 0)
    X = np.column_stack([X[:, 0], np.ones(100), X])
    kept = Pruning(costs=[2, *[1] * 9], random_state=0).fit(X, y).get_support()
    assert kept[:4].tolist() == [False, False, True, True]


def test_pruning_keeps_a_dear_feature_only_if_it_is_needed():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 10))
    y = X[:, 0] + X[:, 2:].sum(axis=1) / 2 + random.normal(size=200)
    kept = Pruning(costs=[30, 30, *[1] * 8], random_state=0).fit(X, y).get_support()
    assert kept.tolist() == [True, False, *[True] * 8]


def test_pruning_cuts_a_wide_table_to_its_signal():
    X = np.random.default_rng(0).normal(size=(200, 200))
    kept = Pruning(random_state=0).fit(X, X[:, 7] + X[:, 90]).get_support(indices=True)
    assert kept.tolist() == [7, 90]


def added(config):
    stack = Stack.open(load_config(config))
    return stack, sorted(set(stack.features) - set(config["covariates"]))


def test_neighbourhoods_go_to_fine_measured_layers_that_set_none(tmp_path):
    config = small_job(tmp_path, selection="auto", model="auto")
    config["covariates"]["noise"]["neighbourhood"] = []
    config["covariates"] |= {
        "rain": {"kind": "raster", "path": write_raster(tmp_path / "rain.tif", np.eye(2), pixel=1000)},
        "soil": {
            "kind": "raster",
            "path": write_raster(tmp_path / "soil.tif", np.eye(20)),
            "categorical": True,
        },
    }
    stack, names = added(config)
    assert names == ["signal_mean_100m", "signal_mean_400m", "signal_sd_100m"]
    assert all(np.isfinite(layer).all() for layer in stack.compute(stack.grid, names).values())
    for changes in ({"model": "forest"}, {"selection": "none"}, {"targets": {}}, {"grid": {"cell": 500}}):
        assert added(config | changes)[1] == []


def test_very_fine_pixels_get_no_far_neighbourhood(tmp_path):
    config = small_job(tmp_path, selection="auto", model="auto", grid={"cell": 10})
    path = write_raster(tmp_path / "canopy.tif", np.eye(100), pixel=0.5)
    config["covariates"] = {"canopy": {"kind": "raster", "path": path}}
    assert added(config)[1] == ["canopy_mean_30m", "canopy_sd_30m"]


def test_a_default_model_maps_the_same_when_applied_afresh(tmp_path):
    config = small_job(tmp_path, selection="auto", model="auto", validation={"method": "random", "folds": 3})
    around = uniform_filter(read_raster(tmp_path / "signal.tif"), 3, mode="nearest")
    plots = pd.read_csv(tmp_path / "plots.csv")
    plots["agb"] = 10 * around[(NORTH - plots["y"]) // 100, (plots["x"] - WEST) // 100]
    plots.to_csv(tmp_path / "plots.csv", index=False)
    assert "signal_mean_100m" in standmap.run(config)["targets"]["agb"]["features"]
    predict({"covariates": config["covariates"]}, model=tmp_path / "out", output=tmp_path / "again", tile=16)
    np.testing.assert_array_equal(
        read_raster(tmp_path / "again/agb.tif"), read_raster(tmp_path / "out/agb.tif")
    )
