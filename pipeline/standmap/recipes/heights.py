"""The eucalyptus heights paper's study: two trials, each with the first or a random tree of every block."""

from itertools import product
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from standmap.config.heights import HeightsSection
from standmap.config.tables import TableFile
from standmap.mapping.publish import publishing
from standmap.simulation.trial import genetics_trial
from standmap.workflows.heights import read_tree_list, study_file

TRIALS: dict[str, dict[str, Any]] = {
    "clonal": {
        "genotypes": 104,
        "blocks": 6,
        "trees_per_plot": 3,
        "ages": (2, 3.4, 4, 5.1, 5.9, 6),
        "rows": 8329,
    },
    "progeny": {},
}
KEPT: tuple[Literal["first", "random"], ...] = ("first", "random")
BY = ["age", "genotype", "block"]
SCORES = ("n", "correlation", "standard_error", "rmse", "bias", "within_10_percent")


def write_trials(folder: Path, *, seed: int, n_jobs: int | None = None) -> None:
    for name, design in TRIALS.items():
        genetics_trial(**design, seed=seed).to_csv(
            folder / f"simulated_{name}.csv", index=False, lineterminator="\n"
        )


def study_trials(folder: Path, *, seed: int, workers: int | None) -> pd.DataFrame:
    """The paper's network on each set of trees, and the default method on those whose heights were hidden."""
    rows = []
    names = [f"{trial}_{keep}.{ending}" for trial, keep, ending in product(TRIALS, KEPT, ("csv", "html"))]
    with publishing(folder / "out", job="studies", names=names, inputs=[]) as draft:
        for trial, keep in product(TRIALS, KEPT):
            file = TableFile(path=str(folder.absolute() / f"simulated_{trial}.csv"))
            trees, output = (
                read_tree_list(file, dbh="dbh", height="height", others=BY),
                draft.folder / f"{trial}_{keep}.csv",
            )
            study = study_file(
                trees,
                output,
                output.with_suffix(".html"),
                keep=keep,
                settings=HeightsSection(by=BY),
                seed=seed,
            )
            normal = {
                "normal_by_ks": np.mean([test["p"] >= 0.05 for test in study["normality"]]),
                "normal_by_lilliefors": np.mean([test["lilliefors"] for test in study["normality"]]),
            }
            found = [("paper", name, scores) for name, scores in study["sets"].items()]
            for method, part, scores in [*found, ("auto", "generalisation", study["methods"]["auto"])]:
                row = {"trial": trial, "kept": keep, "method": method, "set": part} | {
                    key: scores[key] for key in SCORES
                }
                rows.append(row | (normal if method == "paper" else {}) | {"days_saved": study["days_saved"]})
    return pd.DataFrame(rows)
