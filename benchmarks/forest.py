"""Forest fit and prediction against scikit-learn and, if it is installed, scikit-learn-intelex. One thread."""

from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from standmap.models.forest import Forest
from timing import best_seconds, report


def table(rows, features, seed=0):
    """Correlated features, a few of which explain about half of the target, as in a plot table."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(rows, features)) + 0.7 * generator.normal(size=(rows, 1))
    y = (
        48
        + 10 * X[:, 0]
        + 12 * np.sin(2 * X[:, 1])
        + 5 * X[:, 2] * X[:, 3]
        + 16 * generator.normal(size=rows)
    )
    return X.astype(np.float32), y


def models(trees, features, **settings):
    """Ours and each peer, with the Rio Grande paper's settings."""
    kinds = {"ours": Forest, "scikit-learn": RandomForestRegressor}
    try:
        from sklearnex.ensemble import RandomForestRegressor as Intelex

        kinds["intelex"] = Intelex
    except ImportError:
        pass
    settings |= {"max_features": round(features**0.5), "min_samples_split": 6, "n_jobs": 1, "random_state": 0}
    return {name: kind(n_estimators=trees, **settings) for name, kind in kinds.items()}


def compare(work, seconds, errors, *, unit, targets):
    for peer in list(seconds)[1:]:
        assert abs(errors["ours"] / errors[peer] - 1) < 0.02, f"{work}: the errors differ: {errors}"
        report(
            work, ours=seconds["ours"], peer=peer, theirs=seconds[peer], unit=unit, target=targets.get(peer)
        )


def main():
    if "intelex" not in models(1, 1):
        print("scikit-learn-intelex is not installed: skipped")
    for features in (114, 35, 4):
        X, y = table(470, features)
        forests = models(1000, features, oob_score=True)
        seconds = {
            name: best_seconds(partial(forest.fit, X, y), repeats=2) for name, forest in forests.items()
        }
        errors = {name: np.sqrt(1 - forest.oob_score_) for name, forest in forests.items()}
        work = f"Forest fit and OOB, 470 x {features}, 1000 trees"
        compare(work, seconds, errors, unit="s", targets={"scikit-learn": 9, "intelex": 3})
    for rows, features, trees, target in ((470, 4, 500, 8), (470, 114, 500, 8), (5000, 4, 200, 2.5)):
        forests = {
            name: forest.fit(*table(rows, features)) for name, forest in models(trees, features).items()
        }
        cells, truth = table(20_000, features, seed=1)
        cells = np.asfortranarray(cells)
        errors = {name: np.sqrt(1 - forest.score(cells, truth)) for name, forest in forests.items()}
        each = {
            name: best_seconds(partial(forest.predict, cells), repeats=2) * 1e9 / trees / len(cells)
            for name, forest in forests.items()
        }
        work = f"Forest prediction per tree and cell, trained on {rows} x {features}"
        compare(work, each, errors, unit="ns", targets={"scikit-learn": target})


if __name__ == "__main__":
    main()
