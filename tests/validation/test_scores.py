import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pydantic import TypeAdapter
from scipy.stats import pearsonr
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

from builders import NORTH, WEST, small_job
from standmap import run
from standmap.config.load import load_config
from standmap.config.model import Model
from standmap.config.selection import Selection
from standmap.config.validation import ValidationSection
from standmap.covariates.source import Feature
from standmap.errors import ConfigError, InputError
from standmap.method.fitted import Method
from standmap.samples import Samples
from standmap.selection import PearsonFilter, PrincipalComponents
from standmap.selection.registry import SELECTORS
from standmap.validation.crossvalidate import cross_validate
from standmap.validation.folds import make_folds
from standmap.validation.metrics import rmse_difference, scores

QUICK = {"population": 10, "generations": 4, "trees": 16}
SETTINGS = {"ga-uni": QUICK, "ga-multi": QUICK, "nsga2": QUICK, "rf-removal": {"trees": 16}}
FOREST = {"method": "forest", "trees": 50}


def table(X, y, groups=None):
    values, rows = pd.DataFrame(X, dtype="float32").rename(columns="f{:03}".format), np.arange(len(y))
    features = {name: Feature(name) for name in values}
    places = np.full((len(y), 2), np.nan)
    return Samples("agb", "", values, features, y, rows if groups is None else groups, places, rows, None)


def validated(samples, selection, model, *, nested=True, workers=1, **validation):
    method = Method(
        TypeAdapter(Selection).validate_python(selection), TypeAdapter(Model).validate_python(model)
    )
    folds = make_folds(samples, ValidationSection(**{"method": "random"} | validation), seed=0)
    return cross_validate(samples, method, folds, workers=workers, nested=nested)


def noise(seed, plots=30, features=100, visits=1):
    random, plot = np.random.default_rng(seed), np.repeat(np.arange(plots), visits)
    X = random.normal(size=(plots, features))[plot] + 0.05 * random.normal(size=(len(plot), features))
    return table(X, random.normal(size=plots)[plot], plot)


def test_metrics_agree_with_scikit_learn():
    observed = np.random.default_rng(0).uniform(10, 50, 40)
    predicted = 0.7 * observed + np.random.default_rng(1).normal(size=40)
    found = scores(np.append(observed, 99), np.append(predicted, np.nan))
    assert found["r2"] == pytest.approx(metrics.r2_score(observed, predicted))
    assert found["r2_pearson"] == pytest.approx(pearsonr(observed, predicted)[0] ** 2)
    assert found["mae"] == pytest.approx(metrics.mean_absolute_error(observed, predicted))
    assert found["mre"] == pytest.approx(100 * metrics.mean_absolute_percentage_error(observed, predicted))


def test_predictions_and_baseline_are_those_of_a_scikit_learn_pipeline():
    random = np.random.default_rng(0)
    X = (random.normal(size=(60, 1)) + 0.8 * random.normal(size=(60, 8))).astype("float32")
    y = X[:, :4].sum(axis=1) + random.normal(size=60)
    result = validated(table(X, y), "pca-p", "linear", workers=3)
    pipeline = make_pipeline(PearsonFilter(), PrincipalComponents(), LinearRegression())
    for model, found in ((pipeline, result.predicted), (DummyRegressor(), result.baseline)):
        np.testing.assert_allclose(
            found, cross_val_predict(model, X, y, cv=PredefinedSplit(result.fold)), atol=1e-4
        )


def test_the_mean_left_one_out_gets_no_credit_for_its_perfect_negative_correlation():
    baseline = validated(noise(0, 12, 2), "none", "linear", method="loo").summary()["baseline"]
    assert baseline["r2_pearson"] == 0 and baseline["r2"] == pytest.approx(1 - (12 / 11) ** 2)


def test_the_interval_of_a_difference_is_the_clustered_one():
    random, units = np.random.default_rng(0), np.repeat(np.arange(15), 6)
    first, second = random.normal(size=(2, 15))[:, units] + random.normal(size=(2, 90))
    roots = np.sqrt([np.mean(first**2), np.mean(second**2)])
    fit = sm.OLS((first**2 - second**2) / roots.sum(), np.ones(90))
    low, high = fit.fit(cov_type="cluster", cov_kwds={"groups": units}, use_t=True).conf_int()[0]
    assert rmse_difference(np.zeros(90), first, second, units) == pytest.approx(
        (roots[0] - roots[1], (high - low) / 2)
    )


@pytest.mark.parametrize("name", [*SELECTORS, "pca-p", "pca-pearson"])
@pytest.mark.parametrize("visits", [1, 3])
def test_noise_scores_no_skill(name, visits):
    summary = validated(noise(1, visits=visits), {"method": name, **SETTINGS.get(name, {})}, FOREST).summary()
    assert summary["skill"] == "none"


def test_the_papers_protocols_find_skill_in_noise_and_say_so():
    outside = validated(noise(1), "svm-rfe", "linear", nested=False).summary()
    split = validated(noise(1, visits=3), "none", FOREST, grouped=False).summary()
    assert outside["r2"] > 0.5 and outside["scheme"].endswith("selected on all rows (flatters the score)")
    assert split["r2"] > 0.5 and split["scheme"].endswith("groups split (flatters the score)")


def test_auto_shows_how_much_random_folds_flatter_clustered_plots(tmp_path):
    job, random = small_job(tmp_path, size=100), np.random.default_rng(0)
    cluster, offsets = np.repeat(np.arange(25), 9), np.tile(np.divmod(np.arange(9), 3), 25)
    column, row = random.integers(0, 97, (2, 25))[:, cluster] + offsets
    plots = {"plot": range(225), "x": WEST + 100 * column + 50, "y": NORTH - 100 * row - 50}
    pd.DataFrame(plots | {"agb": random.uniform(50, 150, 25)[cluster]}).to_csv(
        job["plots"]["path"], index=False
    )
    job["covariates"]["place"] = {"kind": "coordinates"}
    found = run(job)["targets"]["agb"]["validation"]
    assert (found["scheme"], found["skill"]) == ("kNNDM 5-fold", "none")
    assert found["random"]["scheme"] == "random 5-fold" and found["random"]["r2"] > 0.6


def test_random_folds_are_not_fitted_twice(tmp_path, monkeypatch):
    fits, fit = [], Method.fit
    monkeypatch.setattr(Method, "fit", lambda *given, **options: fits.append(1) or fit(*given, **options))
    found = run(small_job(tmp_path))["targets"]["agb"]["validation"]
    assert found["random"]["rmse"] == found["rmse"] and len(fits) == 6


def test_independent_plots_score_the_model_without_training_it(tmp_path):
    job = small_job(
        tmp_path, model="linear", validation={"method": "independent", "plots": tmp_path / "test.csv"}
    )
    plots = pd.read_csv(job["plots"]["path"])
    plots[:40].to_csv(job["plots"]["path"], index=False)
    plots[38:].assign(agb=plots["agb"] + 7).to_csv(tmp_path / "test.csv", index=False, sep=";")
    target = run(job)["targets"]["agb"]
    found = target["validation"]
    assert (target["n"], found["held_out"], found["shared_rows"]) == (40, 20, 2)
    assert (found["bias"], found["rmse"]) == pytest.approx((-7, 7), abs=1e-3)
    assert found["cross_validation"]["rmse"] < 1e-3
    plots[:40].to_csv(tmp_path / "test.csv", index=False)
    with pytest.raises(InputError, match="none is independent"):
        run(job)


def test_independent_plots_match_classes_by_name(tmp_path):
    cover = ["ash", "oak", "pine"] * 6
    table = pd.DataFrame({"cover": cover, "agb": [10, 50, 90] * 6, "year": 2020})
    table.to_csv(tmp_path / "first.csv", index_label="plot")
    table.query("cover != 'ash'").to_csv(tmp_path / "second.csv", index_label="plot")
    job = {
        "plots": {"path": tmp_path / "first.csv", "id": "plot"},
        "targets": {"agb": {"column": "agb", "unit": "Mg/ha"}},
        "covariates": {"sheet": {"kind": "columns", "columns": ["year"], "categorical": ["cover"]}},
        "selection": "none",
        "model": "linear",
        "validation": {"method": "independent", "plots": tmp_path / "second.csv"},
    }
    assert run(job, output=tmp_path / "out")["targets"]["agb"]["validation"]["rmse"] < 1e-3


def test_a_setting_of_another_method_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="`block` needs `method: spatial`"):
        load_config(small_job(tmp_path, validation={"block": 500}))
