"""What every model promises, whichever it is."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter, ValidationError
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from standmap import models
from standmap.config.model import Model
from standmap.config.selection import Selection
from standmap.covariates.source import Feature
from standmap.errors import ConfigError, InputError
from standmap.method.fitted import Method
from standmap.method.saved import SavedModel
from standmap.samples import Samples

SETTINGS = {
    "auto": {"method": "auto", "trees": 40},
    "forest": {"method": "forest", "trees": 40},
    "searched forest": {"method": "forest", "trees": 20, "search": True},
    "extra-trees": {"method": "extra-trees", "trees": 40},
    **{name: name for name in ("linear", "stepwise", "knn", "svr", "lightgbm", "mlp")},
}
ESTIMATORS = [
    models.Blend(20, random_state=0),
    models.KNN(random_state=0),
    models.LightGBM(20, learning_rate=0.3, random_state=0),
    models.Linear(),
    models.SVR(gamma=0.05, random_state=0),
    models.Stepwise(),
    models.TunedForest(20, min_samples_leaf=1, random_state=0),
]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: type(each).__name__)


def table(rows=120, seed=0):
    random = np.random.default_rng(seed)
    values = pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd"))
    values = values.assign(d=5e6 + 1e3 * values["d"], cover=random.integers(0, 2, rows)).astype("float32")
    observed = 100 + 20 * values["a"] - 10 * values["b"] + 25 * values["cover"] + random.normal(0, 2, rows)
    features = {name: Feature(name) for name in "abcd"}
    features["cover"] = Feature("cover", categorical=True, labels=("oak", "pine"))
    numbers = np.arange(rows)
    return Samples(
        "agb", "Mg/ha", values, features, observed.to_numpy(), numbers // 2, np.zeros((rows, 2)), numbers
    )


def fit(model, samples, selection="none", n_jobs=1):
    method = Method(
        TypeAdapter(Selection).validate_python(selection), TypeAdapter(Model).validate_python(model)
    )
    return method.fit(samples, n_jobs=n_jobs)


@pytest.fixture(scope="module", params=SETTINGS)
def fitted(request):
    return SETTINGS[request.param], fit(SETTINGS[request.param], table())


@each_estimator
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_is_a_scikit_learn_estimator(estimator):
    check_estimator(estimator)
    samples = table()
    X = samples.values[["a", "b", "cover"]]
    assert make_pipeline(PCA(), clone(estimator)).fit(X, samples.observed).score(X, samples.observed) > 0.8


def test_learns_a_plain_signal(fitted):
    new = table(seed=1)
    assert np.mean((fitted[1].predict(new.values) - new.observed) ** 2) < 0.25 * new.observed.var()


def test_a_cell_is_the_same_in_any_batch_and_thread(fitted):
    model, cells = fitted[1], table(17_000, seed=1).values
    whole = model.predict(cells)
    parts = [slice(0, 1), slice(1, 8), slice(5, 300), slice(129, 1500), slice(16_000, None)]
    with ThreadPoolExecutor(3) as pool:
        for part, predicted in zip(
            parts, pool.map(lambda part: model.predict(cells[part]), parts), strict=True
        ):
            np.testing.assert_array_equal(predicted, whole[part])


def test_neither_row_order_nor_threads_change_a_model(fitted):
    settings, model = fitted
    again = fit(settings, table().take(np.random.default_rng(3).permutation(120)), n_jobs=2)
    cells = table(seed=1).values
    np.testing.assert_array_equal(again.predict(cells), model.predict(cells))


def test_a_saved_model_predicts_the_same_without_lightgbm(fitted, tmp_path, monkeypatch):
    model, cells = fitted[1], table(seed=1).values
    SavedModel({"agb": model}, {}).save(tmp_path)
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    loaded = SavedModel.load(tmp_path).targets["agb"]
    np.testing.assert_array_equal(loaded.predict(cells), model.predict(cells))
    assert loaded.describe() == json.loads(json.dumps(model.describe(), allow_nan=False))


def test_a_damaged_array_is_refused_or_still_gives_estimates(fitted, tmp_path):
    model, cells = fitted[1], table(seed=1).values
    SavedModel({"agb": model}, {}).save(tmp_path)
    with np.load(tmp_path / "arrays.npz") as saved:
        arrays = dict(saved)
    for key, array in arrays.items():
        for damaged in (
            array[:-1],
            array[..., :-1],
            array[None],
            np.array(1.0),
            array.astype(str),
            array * np.nan,
        ):
            np.savez(tmp_path / "arrays.npz", **(arrays | {key: damaged}))
            try:
                loaded = SavedModel.load(tmp_path).targets["agb"]
            except InputError:
                continue
            np.testing.assert_allclose(loaded.predict(cells), model.predict(cells), rtol=0.1)


@each_estimator
@pytest.mark.parametrize("rows", [2, 5, 30])
def test_constant_features_or_targets_give_the_mean(estimator, rows):
    random = np.random.default_rng(0)
    X, y = random.random((rows, 3)), random.random(rows)
    np.testing.assert_allclose(clone(estimator).fit(X, np.full(rows, 7.0)).predict(X + 1), 7)
    predicted = clone(estimator).fit(np.full_like(X, 0.1), y).predict(X)
    assert np.ptp(predicted) == 0
    assert y.min() <= predicted[0] <= y.max()


def test_the_equation_names_features_and_classes_and_asks_for_no_others():
    model = fit({"method": "stepwise", "enter": 0.001}, table())
    assert model.features == ["a", "b", "cover"]
    words = model.describe()["equation"].replace(" = oak", "=oak").replace(" = pine", "=pine").split()
    assert words[:2] == ["agb", "="]
    row = {"a": 1.5, "b": -1.0, "[cover=oak]": 0, "[cover=pine]": 1}
    terms = zip(words[3::4], words[4::4], words[6::4], strict=True)
    by_hand = float(words[2]) + sum(float(sign + size) * row[name] for sign, size, name in terms)
    assert model.predict({"a": [1.5], "b": [-1.0], "cover": [1.0]})[0] == pytest.approx(by_hand, rel=1e-6)


def test_lists_of_forest_settings_are_searched_and_the_rest_stay_put():
    found = fit({"method": "forest", "trees": 50, "max_features": [1, 6]}, table()).describe()
    assert [(trial["max_features"], trial["min_samples_leaf"]) for trial in found["trials"]] == [
        (1, 1),
        (6, 1),
    ]
    assert found["max_features"] == 6


def test_a_missing_lightgbm_is_explained_and_the_default_does_not_need_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(ConfigError, match="libgomp"):
        fit("lightgbm", table())
    assert "a" in fit("auto", table(), selection="auto").features


def test_steps_that_would_cycle_are_refused():
    with pytest.raises(ValidationError, match="leave as soon as it entered"):
        TypeAdapter(Model).validate_python({"method": "stepwise", "enter": 0.2})
