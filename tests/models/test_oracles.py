"""Each model against an independent implementation."""

import lightgbm
import numpy as np
import pytest
import statsmodels.api as sm
from sklearn import svm
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from standmap.models import KNN, SVR, Linear, Stepwise, process
from standmap.models.base import tuning_folds
from standmap.models.boosting import as_forest
from standmap.models.distances import radial_sum


def table(rows=150, columns=6, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns)) + random.normal(size=(rows, 1))
    y = 50 + 3 * X[:, 0] + 4 * np.sin(X[:, 1]) + random.normal(size=rows)
    return (X * 10.0 ** np.arange(columns) + 5).astype(np.float32).astype(float), y


def test_linear_is_least_squares_and_ridge():
    X, y = table()
    model = Linear().fit(X, y)
    np.testing.assert_allclose([model.intercept_, *model.coef_], sm.OLS(y, sm.add_constant(X)).fit().params)
    ridge = make_pipeline(StandardScaler(), Ridge(30)).fit(X, y)
    np.testing.assert_allclose(Linear(ridge=30).fit(X, y).predict(X), ridge.predict(X))


def test_a_feature_in_two_units_shares_its_effect():
    X, y = table(columns=2)
    model = Linear().fit(np.column_stack([X, X[:, 0] / 0.3048]), y)
    assert model.coef_[0] == pytest.approx(Linear().fit(X, y).coef_[0] / 2, rel=1e-4)


def stepwise_by_refitting(X, y):
    def p_values(columns):
        return sm.OLS(y, sm.add_constant(X[:, columns])).fit().pvalues[1:]

    inside, steps = [], []
    while True:
        if inside and (p := p_values(inside)).max() > 0.10:
            steps.append(("leave", inside.pop(p.argmax()), pytest.approx(p.max(), rel=1e-5)))
            continue
        p, best = min((p_values([*inside, k])[-1], k) for k in range(X.shape[1]) if k not in inside)
        if p >= 0.05:
            return steps
        inside.append(best)
        steps.append(("enter", best, pytest.approx(p, rel=1e-5)))


@pytest.mark.parametrize("seed", range(3))
def test_stepwise_takes_the_steps_of_refitted_f_tests(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(80, 10)).astype(np.float32).astype(float)
    y = X[:, 1] + X[:, 2] + 0.3 * random.normal(size=80)
    # The best single feature, but useless beside the two true ones.
    X[:, 0] = (X[:, 1] + X[:, 2] + 0.6 * random.normal(size=80)).astype(np.float32)
    expected = stepwise_by_refitting(X, y)
    assert [tuple(step.values()) for step in Stepwise().fit(X, y).steps_] == expected
    assert ("leave", 0) in [step[:2] for step in expected]


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(("rows", "columns"), [(150, 6), (3000, 2)])
def test_knn_agrees_with_scikit_learn(weights, rows, columns):
    (X, y), (cells, _) = table(rows, columns), table(300, columns, seed=1)
    theirs = make_pipeline(StandardScaler(), KNeighborsRegressor(7, weights=weights)).fit(X, y)
    np.testing.assert_allclose(
        KNN(7, weights=weights).fit(X, y).predict(cells), theirs.predict(cells), rtol=1e-5
    )


def test_tuning_is_not_fooled_by_repeated_plots():
    random = np.random.default_rng(0)
    groups = np.arange(60).repeat(3)
    X, y = random.random((60, 4))[groups], random.random(60)[groups]
    assert KNN(random_state=0).fit(X, y).k_ <= 2
    assert KNN(random_state=0).fit(X, y, groups).k_ > 10
    assert not any(set(groups[train]) & set(groups[held]) for train, held in tuning_folds(groups, 0))


def test_svr_agrees_with_scikit_learn():
    (X, y), (cells, _) = table(), table(seed=1)
    ours = SVR(random_state=0).fit(X, y)
    theirs = make_pipeline(StandardScaler(), svm.SVR(C=ours.cost_, gamma=ours.gamma_, tol=1e-6))
    expected = theirs.fit(X, (y - y.mean()) / y.std()).predict(cells) * y.std() + y.mean()
    np.testing.assert_allclose(ours.predict(cells), expected, atol=0.005 * y.std())


def test_converted_boosted_trees_predict_as_lightgbm_does():
    X, y = table(400)
    X[:, 0] = X[:, 0].round() - 5
    booster = lightgbm.train(
        {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 3}, lightgbm.Dataset(X, y), 30
    )
    forest = as_forest(booster)
    # Cells on either side of each cut, as well as ordinary ones.
    splits = np.flatnonzero(forest.node_features_ >= 0)
    cuts, cells = forest.node_values_[splits].astype(np.float32), [X.astype(np.float32)]
    for values in (cuts, np.nextafter(cuts, np.float32(np.inf))):
        cells.append(cells[0][splits % len(X)])
        cells[-1][np.arange(len(splits)), forest.node_features_[splits]] = np.where(
            abs(values) < 1e-30, 0, values
        )
    cells = np.concatenate(cells)
    np.testing.assert_allclose(forest.predict(cells), booster.predict(cells, num_threads=1), rtol=1e-6)


def test_radial_functions_are_accurate_near_and_far():
    distances = np.concatenate([np.linspace(0, 12, 1000), [100, 1e6]]).astype(np.float32)
    cells, centre, exact = distances[None], np.zeros((1, 1), np.float32), distances.astype(float)
    for rough, expected in ((False, np.exp(-(exact**2))), (True, (1 + exact) * np.exp(-exact))):
        np.testing.assert_allclose(radial_sum(cells, centre, np.ones(1), rough), expected, atol=5e-7)


@pytest.mark.parametrize("shared", [0, 0.6])
def test_the_process_is_the_textbook_one(shared, monkeypatch):
    monkeypatch.setattr(process, "ROWS_AT_ONCE", 7)
    random = np.random.default_rng(0)
    points, groups = random.normal(size=(120, 3)), random.permutation(120) // 3
    y = np.sin(2 * points[:, 0]) + 0.3 * random.normal(size=120)
    fitted = process.fit_process(points, y, groups, shared=shared)
    signal = Matern(fitted.length * np.sqrt(3), nu=1.5)(points) + 1
    total = signal + fitted.noise * ((1 - shared) * np.eye(120) + shared * (groups[:, None] == groups))
    expected = signal @ np.linalg.solve(total, y - y.mean()) + y.mean()
    np.testing.assert_allclose(fitted.level + (signal - 1) @ fitted.weights, expected, atol=1e-3)
    held = groups % process.FOLDS == 0
    weights = np.linalg.solve(total[np.ix_(~held, ~held)], y[~held] - y.mean())
    np.testing.assert_allclose(
        fitted.held_out[held], signal[np.ix_(held, ~held)] @ weights + y.mean(), atol=1e-3
    )


def test_shared_noise_is_the_intraclass_correlation():
    random, groups = np.random.default_rng(0), np.arange(8000) // 4
    errors = random.normal(0, 1, 2000)[groups] + random.normal(0, 2, 8000)
    assert process.shared_noise(errors, groups) == pytest.approx(0.2, abs=0.03)
