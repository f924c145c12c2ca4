"""A random search run many times, to see which features it keeps choosing."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from standmap.models.parameters import check_jobs, draw_seed, whole_number
from standmap.selection.base import Selector, by_label, fit_inner
from standmap.threads import thread_count, thread_map


class RepeatedSearch(Selector):
    """Run `search` from `repeats` seeds and keep the subset of the run with the lowest `fitness_`.

    Use it to learn how stable a choice is: `frequency_` holds the share of runs that chose each feature. Features
    that stand in for each other split their votes, which is why the best run is kept and not the most frequent
    features. `costs` goes to a search that takes it.

    >>> from standmap.selection import RecursiveRemoval
    >>> X = np.random.default_rng(0).random((150, 5))
    >>> RepeatedSearch(RecursiveRemoval(trees=50), 3, random_state=0).fit(X, X[:, 1]).frequency_.tolist()
    [0.0, 1.0, 0.0, 0.0, 0.0]
    """

    def __init__(
        self,
        search: Any,
        repeats: int = 50,
        *,
        costs: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.search = search
        self.repeats = repeats
        self.costs = costs
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        repeats = whole_number("repeats", self.repeats, least=1)
        check_jobs(self.n_jobs)
        X, y = self._numbers(X, y, np.float32)
        seeds = np.random.default_rng(draw_seed(self.random_state)).integers(2**31, size=repeats).tolist()
        shared = {"costs": self.costs, "n_jobs": max(1, thread_count(self.n_jobs) // repeats)}
        self.runs_ = thread_map(
            lambda seed: fit_inner(clone(self.search), X, y, groups, random_state=seed, **shared),
            seeds,
            self.n_jobs,
        )
        self.frequency_ = np.mean([run.get_support() for run in self.runs_], axis=0)
        self.best_ = min(self.runs_, key=lambda run: run.fitness_)
        self.support_ = self.best_.get_support()
        return self

    def findings(self, labels: Sequence[str]) -> dict[str, Any]:
        return self.best_.findings(labels) | {
            "frequency": by_label(labels, self.frequency_, self.frequency_ > 0),
            "runs": [
                {"n_features": int(run.get_support().sum()), "fitness": run.fitness_} for run in self.runs_
            ],
        }
