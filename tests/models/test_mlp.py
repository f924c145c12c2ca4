import numpy as np
import pytest
from scipy.special import expit
from sklearn.utils.estimator_checks import parametrize_with_checks

from standmap.models.mlp import MLP
from standmap.models.mlp.kernels import FIXED_ROWS, HIDDEN_BIAS, OUTPUT, OUTPUT_BIAS, gradient, respond, rprop


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    X = np.column_stack([random.uniform(5, 40, 600), random.integers(0, 12, 600) * 10])
    truth = 4 * np.sqrt(X[:, 0]) + 2 * np.sin(X[:, 1])
    return X, (truth + random.normal(0, 0.5, 600)).round(1), truth


def fitted(X, y, **options):
    return MLP(categorical=[1], random_state=0, **options).fit(X, y)


@parametrize_with_checks([MLP(networks=2, epochs=150)])
def test_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("width", [8, 24])
def test_outputs_and_gradient_are_those_of_a_dense_one_hot_network(width):
    random = np.random.default_rng(1)
    numbers, target = random.random((700, 2), np.float32), random.random(700, np.float32)
    levels = (random.integers(0, 5, (700, 2)) + [0, 5] + FIXED_ROWS + 2).astype(np.int32)
    weights = random.normal(0, 3, (FIXED_ROWS + 12, width)).astype(np.float32)
    inputs = np.eye(len(weights))[levels].sum(axis=1)
    inputs[:, HIDDEN_BIAS], inputs[:, FIXED_ROWS : FIXED_ROWS + 2] = 1, numbers

    def output(weights):
        return expit(inputs @ weights) @ weights[OUTPUT] + weights[OUTPUT_BIAS, 0]

    def loss(weights):
        return np.sum((output(weights) - target) ** 2) / 2

    nudges = np.eye(weights.size).reshape(-1, *weights.shape) * 1e-5
    expected = [(loss(weights + nudge) - loss(weights - nudge)) / 2e-5 for nudge in nudges]
    slopes, error = gradient(weights, numbers, levels, target)
    np.testing.assert_allclose(respond(weights, numbers, levels), output(weights), atol=2e-5)
    np.testing.assert_allclose(slopes.ravel(), expected, rtol=1e-3, atol=5e-3)
    assert error == pytest.approx(2 * loss(weights) / 700, rel=1e-5)


def test_rprop_speeds_up_then_takes_back_an_overshoot_and_halves_its_step():
    weight, last, step = np.zeros(1, np.float32), np.zeros(1, np.float32), np.full(1, 0.1, np.float32)
    path = []
    for slope in (-5, -0.01, -300, 2, -1, -1, 0):
        rprop(weight, np.array([slope], np.float32), last, step)
        path.append(weight[0])
    assert path == pytest.approx([0.1, 0.22, 0.364, 0.22, 0.292, 0.3784, 0.3784])


@pytest.mark.parametrize("hidden", [3, 8, 11])
def test_finds_a_curve_and_unordered_class_effects(data, hidden):
    X, y, truth = data
    model = fitted(X, y, hidden=hidden)
    assert np.std(model.predict(X) - truth) < 0.25
    assert not model.weights_[:, :, hidden:].any()


def test_the_papers_protocol_stops_at_3000_epochs_or_a_small_error(data):
    X, y, truth = data
    assert fitted(X, y, decay=0, patience=None).epochs_ == [3000] * 5
    clean = fitted(X, truth, decay=0, patience=None)
    training = ~clean.held_back(X, truth)
    assert max(clean.epochs_) < 3000
    assert np.mean(((clean.predict(X) - truth)[training] / np.ptp(truth)) ** 2) == pytest.approx(
        9e-5, abs=1e-5
    )


def test_keeps_the_best_of_five_on_30_percent_of_the_rows(data):
    X, y, _ = data
    model = fitted(X, y)
    held = model.held_back(X, y)
    assert held.sum() == 180
    assert len(set(model.network_rmse_)) == 5
    assert np.sqrt(np.mean((model.predict(X) - y)[held] ** 2)) == pytest.approx(
        min(model.network_rmse_), rel=1e-4
    )


def test_groups_are_held_back_whole(data):
    X, y, _ = data
    groups = np.arange(600) % 20
    held = MLP(epochs=5, random_state=0).fit(X, y, groups).held_back(X, y, groups)
    assert len(set(groups[held])) == 6
    assert not set(groups[held]) & set(groups[~held])


def test_row_order_threads_and_batches_change_nothing(data):
    X, y, _ = data
    order = np.random.default_rng(2).permutation(600)
    expected = fitted(X, y).predict(X)
    model = fitted(X[order], y[order], n_jobs=2)
    assert (model.predict(np.tile(X, (120, 1))) == np.tile(expected, 120)).all()
    assert [model.predict(X[[row]])[0] for row in range(20)] == expected[:20].tolist()


def test_an_unseen_class_is_the_average_one(data):
    X, y, _ = data
    unseen = fitted(X, y).predict([[20, -1], [20, 15], [20, 999]])
    assert np.ptp(unseen) == 0
    assert unseen[0] == pytest.approx(4 * np.sqrt(20) + 2 * np.sin(X[:, 1]).mean(), abs=0.5)


def test_plain_fitted_attributes_are_the_whole_model_and_damage_is_refused(data):
    X, y, _ = data
    model, copy = fitted(X, y), MLP()
    state = {name: value for name, value in vars(model).items() if name not in model.get_params()}
    assert all(name.endswith("_") and np.asarray(value).dtype != object for name, value in state.items())
    vars(copy).update(state)
    assert (copy.predict(X) == model.predict(X)).all()
    copy.weights_ = copy.weights_[:, :-1]
    with pytest.raises(ValueError, match="damaged"):
        copy.predict(X)


def test_a_constant_target_is_returned(data):
    assert (MLP(random_state=0).fit(data[0], np.full(600, 7.0)).predict(data[0]) == 7).all()


@pytest.mark.parametrize("options", [{"hidden": 0}, {"keep": "all"}, {"decay": -1}, {"categorical": [2]}])
def test_bad_parameters_are_named(data, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        MLP(**options).fit(*data[:2])
