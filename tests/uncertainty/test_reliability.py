import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from standmap.covariates.source import Feature
from standmap.samples import Samples
from standmap.uncertainty.applicability import Applicability
from standmap.uncertainty.correlation import Correlation
from standmap.uncertainty.intervals import Intervals, coverage
from standmap.uncertainty.nearest import Boxes


def samples_of(values, categorical=()):
    frame, count = pd.DataFrame(values, dtype="float32"), len(next(iter(values.values())))
    features = {name: Feature(name, categorical=name in categorical) for name in frame}
    rows = np.arange(count)
    return Samples("y", "", frame, features, np.zeros(count), rows, np.zeros((count, 2)), rows)


@given(st.integers(2, 300), st.integers(1, 20), st.integers(0, 999))
def test_nearest_distances_equal_brute_force(rows, features, seed):
    random = np.random.default_rng(seed)
    training, points = (random.normal(size=(count, features)).round(1) for count in (rows, 40))
    np.testing.assert_allclose(
        Boxes.of(training).distances(points), cdist(points, training).min(axis=1), atol=1e-5
    )
    folds = np.arange(rows) % 3
    others = np.where(folds[:, None] == folds, np.inf, cdist(training, training)).min(axis=1)
    np.testing.assert_allclose(Boxes.of(training, folds).distances(training, folds), others, atol=1e-5)


def test_the_dissimilarity_index_follows_its_definition():
    random = np.random.default_rng(0)
    training, cells = random.normal(50, [1, 10, 100], (80, 3)), random.normal(50, [3, 30, 300], (50, 3))
    weights, folds = np.array([3.0, 1.0, 0.0]), np.arange(80) % 4
    fitted, _ = Applicability.fit(
        samples_of(dict(zip("abc", training.T, strict=True))), dict(zip("abc", weights, strict=True)), folds
    )

    known, new = (
        (part - training.mean(axis=0)) / training.std(axis=0) * weights for part in (training, cells)
    )
    typical = pdist(known).mean()
    own = np.where(folds[:, None] == folds, np.inf, cdist(known, known)).min(axis=1) / typical
    lower, upper = np.percentile(own, [25, 75])
    assert fitted.threshold == pytest.approx(min(upper + 1.5 * (upper - lower), own.max()), rel=1e-4)
    found = fitted.dissimilarity(dict(zip("abc", cells.T, strict=True)))
    np.testing.assert_allclose(found, cdist(new, known).min(axis=1) / typical, atol=1e-4)


def test_a_class_unseen_in_training_is_outside_however_unimportant():
    samples = samples_of({"a": np.arange(40), "cover": [13, 17] * 20}, categorical=["cover"])
    fitted, _ = Applicability.fit(samples, {"a": 1.0, "cover": 0.0}, np.arange(40) % 5)
    index = fitted.dissimilarity({"a": np.array([5, 5]), "cover": np.array([13, 15])})
    assert (index <= fitted.threshold).tolist() == [True, False]


def skewed_survey(random, count):
    predicted, dissimilarity = random.uniform(5, 200, count), random.exponential(0.1, count)
    return predicted * random.lognormal(0, 0.15 + dissimilarity), predicted, dissimilarity


@pytest.mark.parametrize("count", [8, 25, 100, 1000])
def test_intervals_cover_nine_in_ten_new_plots(count):
    random, shares = np.random.default_rng(count), []
    for _ in range(150):
        intervals = Intervals.fit(*skewed_survey(random, count))
        observed, predicted, dissimilarity = skewed_survey(random, 500)
        shares.append(
            np.mean(
                np.abs(observed - predicted) <= intervals.reach * intervals.size(predicted, dissimilarity)
            )
        )
    assert 0.87 < np.mean(shares) < 0.935


def test_intervals_widen_where_errors_are_larger():
    survey = skewed_survey(np.random.default_rng(0), 1500)
    low, high, far = Intervals.fit(*survey).size(np.array([20.0, 180, 180]), np.array([0.05, 0.05, 0.4]))
    assert high > 5 * low
    assert far > 1.7 * high
    assert 0.88 < coverage(*survey, np.arange(1500) % 5) < 0.92


def test_a_perfect_model_has_intervals_of_no_width():
    values = np.full(50, 7.0)
    intervals = Intervals.fit(values, values, np.zeros(50))
    assert intervals.reach * intervals.size(values, np.zeros(50)).max() == 0


def test_correlated_errors_are_told_from_independent_ones():
    random = np.random.default_rng(1)
    points = np.repeat(random.uniform(0, 10_000, (75, 3)), 4, axis=0) * [1, 1, 0] + random.uniform(
        0, 300, (300, 3)
    )
    field = np.linalg.cholesky(
        0.7 * np.exp(-cdist(points, points) / 500) + 0.3 * np.eye(300)
    ) @ random.normal(size=300)
    groups, near = np.arange(300) // 4, np.array([200.0])
    assert Correlation.fit(field, points, groups, cell=100, seed=0).at(near) == pytest.approx(
        0.7 * np.exp(-0.4), abs=0.15
    )
    assert Correlation.fit(random.normal(size=300), points, groups, cell=100, seed=0).at(near) < 0.1


def test_the_variance_of_a_mean_counts_every_pair_of_cells():
    random = np.random.default_rng(2)
    points, sds = random.uniform(0, 2000, (60, 3)), random.uniform(1, 3, 60)
    matrix = 0.6 * np.exp(-cdist(points, points) / 700) + 0.4 * np.eye(60)
    variance = Correlation(np.array([700.0]), np.array([0.6])).mean_variance(sds, points, population=60)
    assert variance == pytest.approx(sds @ matrix @ sds / 60**2, rel=1e-3)
