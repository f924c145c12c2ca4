import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from standmap.models.forest import Forest
from standmap.models.forest.sampling import draw_bag
from standmap.models.forest.training import Table


def friedman(rows, features=6, seed=0):
    X, y = make_friedman1(rows, features, noise=1, random_state=seed)
    return X.astype(np.float32) - 0.5, y


def each_tree(forest, X):
    """Every tree's predictions, read from the saved format as documented."""
    cuts = np.cumsum(forest.tree_sizes_)[:-1]
    trees = []
    for features, values in zip(
        np.split(forest.node_features_, cuts), np.split(forest.node_values_, cuts), strict=True
    ):
        left, node = 2 * np.cumsum(features >= 0) - 1, np.zeros(len(X), int)
        while (inner := features[node] >= 0).any():
            node = np.where(inner, left[node] + (X[np.arange(len(X)), features[node]] > values[node]), node)
        trees.append(values[node])
    return np.array(trees)


def bags(forest, X, y):
    table = Table(X, y)
    weights = np.empty((forest.n_estimators, len(y)), np.uint32)
    for tree, row in enumerate(weights):
        draw_bag(forest.seed_, tree, table.groups, row)
    return weights[:, np.argsort(table.order)]


def restored(forest):
    copy = Forest(**forest.get_params())
    for name, value in vars(forest).items():
        if name.endswith("_"):
            setattr(copy, name, value.copy() if isinstance(value, np.ndarray) else value)
    return copy


@parametrize_with_checks([Forest(10), Forest(10, splitter="random", bootstrap=False)])
def test_passes_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("rows", "leaf", "split"), [(40, 1, 2), (300, 1, 6), (300, 4, 2), (9000, 3, 30)])
@pytest.mark.parametrize("decimals", [1, 6])
def test_a_tree_fits_its_bag_as_scikit_learn_does(rows, leaf, split, decimals):
    X, y = friedman(rows)
    X = X.round(decimals)
    limits = {"min_samples_leaf": leaf, "min_samples_split": split}
    forest = Forest(1, max_features=None, random_state=0, **limits).fit(X, y)
    weights = bags(forest, X, y)[0]
    peer = DecisionTreeRegressor(random_state=0, **limits).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(forest.predict(X[weights > 0]), peer.predict(X[weights > 0]))


@pytest.mark.parametrize("extra", [False, True])
@pytest.mark.parametrize("name", ["friedman", "diabetes", "tied"])
def test_held_out_error_is_within_two_percent_of_scikit_learn(name, extra):
    X, y = load_diabetes(return_X_y=True) if name == "diabetes" else friedman(900, 9)
    X = X.round() + (X > 0.2) + (X > -0.1) if name == "tied" else X
    ours = {"splitter": "random", "bootstrap": False} if extra else {}
    peer = ExtraTreesRegressor if extra else RandomForestRegressor
    errors = np.zeros(2)
    for seed in range(3):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [200])
        shared = {"max_features": 1 / 3, "min_samples_split": 5, "random_state": seed}
        for index, model in enumerate([Forest(200, **shared, **ours), peer(200, **shared)]):
            errors[index] += np.mean((model.fit(X[train], y[train]).predict(X[test]) - y[test]) ** 2)
    assert np.sqrt(errors[0] / errors[1]) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("rows", "trees", "features"), [(200, 30, 6), (3000, 10, 6), (250, 400, 1)])
def test_prediction_is_the_mean_of_the_saved_trees_in_any_batch(rows, trees, features):
    X, y = friedman(rows)
    # With one feature and random cuts, there are more thresholds than two bytes can rank.
    X, mode = X[:, :features], {"splitter": "random", "bootstrap": False} if features == 1 else {}
    forest = Forest(trees, min_samples_split=2, random_state=0, **mode).fit(X, y)
    new = friedman(5000 if features > 1 else 600, seed=1)[0][:, :features]
    for row, node in enumerate(np.flatnonzero(forest.node_features_ >= 0)[:300]):
        new[row, forest.node_features_[node]] = forest.node_values_[node]
    expected = sum(each_tree(forest, new)) / trees
    for batch in (slice(None), slice(1), slice(3, 20), slice(5, 262), slice(None, None, -3)):
        np.testing.assert_array_equal(forest.predict(new[batch]), expected[batch])
    np.testing.assert_array_equal(forest.predict(np.asfortranarray(new)), expected)


def test_threads_and_row_order_change_nothing():
    X, y = friedman(300)
    X, y, groups = X.round(1), y.round(), np.arange(300) // 3
    order = np.random.default_rng(0).permutation(300)
    one = Forest(50, oob_score=True, random_state=1).fit(X, y, groups)
    other = Forest(50, oob_score=True, random_state=1, n_jobs=3).fit(X[order], y[order], groups[order])
    new = friedman(10_000, seed=1)[0]
    with ThreadPoolExecutor(3) as pool:
        for predicted in pool.map(other.predict, [new] * 3):
            np.testing.assert_array_equal(predicted, one.predict(new))
    np.testing.assert_array_equal(one.oob_prediction_[order], other.oob_prediction_)
    np.testing.assert_array_equal(one.oob_importance(X, y, groups), other.oob_importance(X, y, groups))


def test_oob_results_use_only_trees_that_left_the_row_out():
    X, y = friedman(120)
    forest = Forest(40, oob_score=True, random_state=0).fit(X, y)
    held_out = np.ma.array(each_tree(forest, X), mask=bags(forest, X, y) > 0)
    np.testing.assert_allclose(forest.oob_prediction_, held_out.mean(axis=0))
    curve = [np.mean((held_out[:count].mean(axis=0) - y) ** 2) for count in range(1, 41)]
    np.testing.assert_allclose(forest.oob_curve(X, y), curve)
    assert forest.oob_score_ == pytest.approx(1 - curve[-1] / y.var())


def test_importance_agrees_with_shuffling_by_hand():
    X, y = friedman(150)
    X[:, 5] = 1
    forest = Forest(300, random_state=0).fit(X, y)
    out = bags(forest, X, y) == 0
    generator = np.random.default_rng(0)
    plain = np.ma.array((each_tree(forest, X) - y) ** 2, mask=~out).mean(axis=1).data
    rises = np.zeros((300, 6))
    single = restored(forest)
    for tree, stop in enumerate(np.cumsum(forest.tree_sizes_)):
        nodes = slice(stop - forest.tree_sizes_[tree], stop)
        single.tree_sizes_ = forest.tree_sizes_[tree : tree + 1]
        single.node_features_, single.node_values_ = forest.node_features_[nodes], forest.node_values_[nodes]
        for feature in range(5):
            shuffled = X[out[tree]]
            shuffled[:, feature] = generator.permutation(shuffled[:, feature])
            rises[tree, feature] = np.mean((each_tree(single, shuffled) - y[out[tree]]) ** 2) - plain[tree]
    expected = {
        "raw": rises.mean(axis=0),
        "percent": 100 * (rises / plain[:, None]).mean(axis=0),
        "scaled": rises.mean(axis=0) / (rises.std(axis=0) + 1e-30) * np.sqrt(300),
    }
    for kind, values in expected.items():
        found = forest.oob_importance(X, y, kind=kind)
        np.testing.assert_allclose(found, values, atol=0.08 * values.max())
        assert found[5] == 0


def test_oob_results_refuse_other_data():
    X, y = friedman(50)
    with pytest.raises(ValueError, match="same X, y and groups"):
        Forest(5).fit(X, y).oob_importance(X, y + 1)


def test_clustered_noise_shows_no_skill_when_groups_are_given():
    generator = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 5)
    X, y = generator.random((60, 5))[groups], generator.normal(size=60)[groups]
    forest = Forest(100, oob_score=True, random_state=0)
    assert forest.fit(X, y).oob_score_ > 0.8
    assert forest.fit(X, y, [f"cluster {group}" for group in groups]).oob_score_ < 0.1


def test_degenerate_tables_predict_their_mean():
    assert Forest(4, oob_score=True).fit([[1.0]], [3.0]).predict([[9.0]]) == 3
    assert Forest(4).fit(friedman(90)[0], np.full(90, 0.1)).predict(np.zeros((1, 6))) == 0.1
    assert Forest(4, bootstrap=False).fit(np.ones((99, 3)), np.arange(99)).predict([[0, 1, 2]]) == 49


@pytest.mark.filterwarnings("ignore:invalid value encountered in reduce")  # scikit-learn sums X to find NaN
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_extreme_and_adjacent_values_are_told_apart(splitter):
    column = np.float32([-3e38, -1e-45, 0, 1, np.nextafter(np.float32(1), np.float32(2)), 3e38])
    X, y = np.column_stack([np.ones((60, 5)), np.tile(column, 10)]), 1e12 + np.tile(np.arange(6), 10)
    forest = Forest(2, 1, 2, splitter=splitter, bootstrap=False, random_state=0).fit(X, y)
    np.testing.assert_array_equal(forest.predict(X), y)


def test_a_large_table_is_fitted_exactly():
    X, y = friedman(120_000)
    forest = Forest(1, min_samples_split=2, bootstrap=False, random_state=0).fit(X, y)
    np.testing.assert_array_equal(forest.predict(X), y)


def test_nan_is_refused():
    X, y = friedman(30)
    forest = Forest(3).fit(X, y)
    X[4, 2] = np.nan
    for call in (lambda: forest.predict(X), lambda: forest.fit(X, y)):
        with pytest.raises(ValueError, match="NaN"):
            call()


@pytest.mark.parametrize(
    "setting",
    [
        {"n_estimators": 0},
        {"max_features": 1.5},
        {"max_features": "half"},
        {"min_samples_split": 1},
        {"min_samples_leaf": 0},
        {"splitter": "worst"},
        {"n_jobs": 0},
        {"random_state": -1},
        {"oob_score": True, "bootstrap": False},
    ],
)
def test_a_bad_parameter_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Forest(**setting).fit(*friedman(20))


def test_fitted_attributes_are_all_that_prediction_needs():
    X, y = friedman(100)
    forest = Forest(10).fit(X, y)
    forest.predict(X)
    forest.fit(X, -y)
    for copy in (restored(forest), pickle.loads(pickle.dumps(forest))):
        copy.check_arrays()
        np.testing.assert_array_equal(copy.predict(X), forest.predict(X))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("tree_sizes_", lambda sizes: sizes + 2),
        ("tree_sizes_", lambda sizes: sizes + np.array([2, -2, 0])),
        ("tree_sizes_", lambda sizes: sizes.astype(float)),
        ("node_features_", lambda features: features + 6),
        ("node_features_", lambda features: features[::-1]),
        ("node_features_", np.abs),
        ("node_values_", lambda values: values[:-1]),
        ("node_values_", lambda values: values * np.nan),
        ("n_features_in_", lambda count: 2),
    ],
)
def test_damaged_arrays_are_refused(name, damage):
    X, y = friedman(100)
    forest = Forest(3, random_state=0).fit(X, y)
    setattr(forest, name, damage(getattr(forest, name)))
    with pytest.raises(ValueError, match="damaged"):
        forest.check_arrays()
    with pytest.raises(ValueError, match=r"damaged|features"):
        forest.predict(X)


def test_matches_scikit_learn_on_real_stands(real_data):
    stands = pd.read_csv(real_data / "tally-lake" / "stands.csv")
    X, y = stands.loc[:, "ctim":], stands["TopHt"]
    shared = {"max_features": 1 / 3, "min_samples_split": 5, "oob_score": True, "random_state": 0}
    ours, theirs = (model(300, **shared).fit(X, y).oob_score_ for model in (Forest, RandomForestRegressor))
    assert np.sqrt((1 - ours) / (1 - theirs)) == pytest.approx(1, abs=0.02)
