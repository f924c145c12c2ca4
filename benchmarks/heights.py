"""The height network against scikit-learn's, filling a million trees, and accuracy on real tree lists."""

import os
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import OneHotEncoder, minmax_scale
from threadpoolctl import threadpool_limits

from standmap.config.heights import HeightsSection
from standmap.inventory.heights import fill_heights
from standmap.models.mlp import MLP
from standmap.simulation.trial import genetics_trial
from timing import best_seconds, report

BY = ["age", "genotype", "block"]
SEEDS = range(3)


def rmse(estimated: np.ndarray, observed: np.ndarray) -> float:
    return float(np.sqrt(np.mean((estimated - observed) ** 2)))


def training() -> None:
    """The CPU time that one network of eight units takes to come within 5% of our best held-out RMSE.

    Each is timed once it is known how many epochs it needs. scikit-learn gets its inputs ready made.
    """
    trial = genetics_trial()
    test = np.random.default_rng(0).random(len(trial)) < 0.3
    height = trial.height.to_numpy()
    ours = np.column_stack([*(pd.factorize(trial[name])[0] for name in BY), trial.dbh])
    theirs = np.column_stack(
        [OneHotEncoder(sparse_output=False).fit_transform(trial[BY]), minmax_scale(trial.dbh)]
    )
    theirs, scaled = theirs.astype(np.float32), minmax_scale(height).astype(np.float32)
    our_rows, their_rows = (ours[~test], height[~test]), (theirs[~test], scaled[~test])

    def network(epochs: int, seed: int) -> MLP:
        model = MLP(categorical=[0, 1, 2], networks=1, validation=0, epochs=epochs, random_state=seed)
        return model.fit(*our_rows)

    def our_seconds(goal: float, seed: int) -> float:
        for epochs in np.geomspace(10, 3000, 30).astype(int):
            if rmse(network(epochs, seed).predict(ours[test]), height[test]) <= goal:
                return best_seconds(lambda: network(epochs, seed))  # noqa: B023
        return np.inf

    def their_seconds(goal: float, seed: int, options: dict) -> float:
        model = MLPRegressor(hidden_layer_sizes=(8,), random_state=np.random.RandomState(seed), **options)
        for epochs in range(1, 201):
            estimated = model.partial_fit(*their_rows).predict(theirs[test]) * np.ptp(height) + height.min()
            if rmse(estimated, height[test]) <= goal:
                model.set_params(max_iter=epochs, tol=0, random_state=np.random.RandomState(seed))
                return best_seconds(lambda: model.fit(*their_rows), repeats=2)
        return np.inf

    floor = rmse(network(3000, 0).predict(ours[test]), height[test])
    goal = floor * 1.05
    seconds = float(np.median([our_seconds(goal, seed) for seed in SEEDS]))
    # The quickest of logistic and ReLU units at learning rates of 0.001 and 0.01.
    options = {"activation": "logistic", "learning_rate_init": 0.01}
    peer = float(np.median([their_seconds(goal, seed, options) for seed in SEEDS]))
    work = f"One network to {goal:.2f} m RMSE, {len(trial):,} trees"
    report(work, ours=seconds, peer="MLPRegressor", theirs=peer, unit="s", target=5)

    five = MLP(categorical=[0, 1, 2], random_state=0)
    seconds = best_seconds(lambda: five.fit(*our_rows))
    print(
        f"Best of five, stopping unaided: {seconds:.2f} s to {rmse(five.predict(ours[test]), height[test]):.2f} m"
    )


def large_list() -> None:
    trial = genetics_trial(genotypes=1000, blocks=40, rows=None)
    start = time.process_time()
    fill_heights(trial.dbh, trial.height.where(trial.tree == 1), trial[BY])
    print(f"Filling {len(trial):,} trees, a fifth measured: {time.process_time() - start:.1f} s of CPU")


def tree_lists(folder: Path) -> Iterator[tuple[str, pd.Series, pd.Series, pd.DataFrame, np.ndarray]]:
    """Each list's name, diameters, heights and categories, and which heights are kept."""
    sites = pd.read_csv(folder / "eucalyptus-trees/four_sites_by_age.csv")
    yield (
        "Eucalyptus, four sites",
        sites.dbh,
        sites.h,
        sites[["site", "age"]],
        (sites.tree % 5 == 1).to_numpy(),
    )
    for name, file, dbh, height, by, per_metre in [
        ("Eucalyptus inventory", "eucalyptus-trees/inventory.csv", "DBH", "TH", ["STRATA", "PLOT"], 1),
        ("Nouragues", "nouragues/height_diameter.csv", "D", "H", ["plotId", "genus"], 1),
        ("Quatre Montagnes", "quatre-montagnes/trees.csv", "dbh_cm", "height_m", ["plot_id", "species"], 1),
        ("Douglas-fir trial", "douglas-fir-progeny/trees.csv", "C13", "H05", ["site", "block", "mum"], 100),
    ]:
        trees = pd.read_csv(folder / file)
        yield name, trees[dbh], trees[height] / per_metre, trees[by], np.arange(len(trees)) % 5 == 0


def accuracy(folder: Path) -> None:
    for name, dbh, height, categories, kept in tree_lists(folder):
        whole = ((dbh > 0) & (height > 0)).to_numpy()
        observed, cells = height.to_numpy()[whole & ~kept], []
        for method in ("auto", "curves", "mlp", "paper"):
            settings = HeightsSection(method=method)
            filled = fill_heights(dbh, height.where(kept), categories, settings=settings).height[
                whole & ~kept
            ]
            cells.append(f"{rmse(filled, observed):.3f} ({np.mean(abs(filled / observed - 1) <= 0.1):.0%})")
        print(f"| {name} | {np.sum(whole & kept):,} | {len(observed):,} | {' | '.join(cells)} |")


def main() -> None:
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        training()
    large_list()
    if folder := os.environ.get("STANDMAP_DATA"):
        accuracy(Path(folder))


if __name__ == "__main__":
    main()
