"""Selectors in a row."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import validate_data

from standmap.selection.base import Projector, fit_inner


class Chain(Projector):
    """Give each of `selectors` what the one before it kept or made.

    Unlike a `Pipeline`, it reduces to one mask of the input and at most one projection, so a map computes only the
    features that reach the end. `costs`, `random_state` and `n_jobs` go to the selectors that take them.

    >>> from standmap.selection import PearsonFilter, PrincipalComponents
    >>> X = np.random.default_rng(0).random((100, 3))[:, [0, 1, 1, 2]]
    >>> chain = Chain([PearsonFilter(), PrincipalComponents()]).fit(X, X[:, 1])
    >>> chain.get_support(indices=True).tolist(), chain.get_feature_names_out().tolist()
    ([1, 2], ['PC1'])
    """

    def __init__(
        self,
        selectors: Sequence[Any],
        *,
        costs: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.selectors = selectors
        self.costs = costs
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        self.support_, self.projection_, self.selectors_ = np.ones(X.shape[1], bool), None, []
        for selector in self.selectors:
            costs = None if self.costs is None or self.projection_ else np.asarray(self.costs)[self.support_]
            step = fit_inner(
                clone(selector), X, y, groups, costs=costs, random_state=self.random_state, n_jobs=self.n_jobs
            )
            self._absorb(step)
            self.selectors_.append(step)
            X = np.asarray(step.transform(X))
        return self

    def _absorb(self, step: Any) -> None:
        kept, before, after = step.get_support(), self.projection_, getattr(step, "projection_", None)
        if before is None:
            self.support_[np.flatnonzero(self.support_)[~kept]] = False
            self.projection_ = after
        elif after is None:
            self.projection_ = before | {"weights": before["weights"][:, kept]}
            self.component_names_ = np.array(self.component_names_)[kept].tolist()
        else:
            # Components have mean 0 over the training rows, so the first centre serves for both.
            self.projection_ = before | {"weights": before["weights"][:, kept] @ after["weights"]}
        if after is not None:
            self.component_names_ = step.component_names_

    def findings(self, labels: Sequence[str]) -> dict[str, Any]:
        steps = []
        for step in self.selectors_:
            found = step.findings(labels) if hasattr(step, "findings") else {}
            labels = step.get_feature_names_out(labels).tolist()
            steps.append(found | {"kept": labels})
        return {"steps": steps}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
