"""The default model: two kinds of trees and two Gaussian processes, blended."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import nnls

from standmap.models.axes import component_axes, learn_limits, soften, weighted_axes
from standmap.models.base import Regressor, in_parts
from standmap.models.distances import along_axes, radial_sum
from standmap.models.forest import Forest
from standmap.models.parameters import draw_seed, whole_number
from standmap.models.process import fit_process, shared_noise

# Each member's weight before the data have a say, and how many rows' worth of evidence that is.
PRIOR = {"forest": 0.22, "extra_trees": 0.28, "weighted_process": 0.32, "component_process": 0.18}
PRIOR_ROWS = 20.0
# A member with less is not worth mapping.
LEAST_WEIGHT = 0.02
# Past this many rows trees get fewer and their leaves larger, so that memory and mapping time stay practical.
MANY_ROWS = 5000
PROCESS_ROWS = 20_000


class Blend(Regressor):
    """The default model: a weighted mean of a forest, extra trees and two Gaussian processes.

    Use it unless you need an equation or a paper's method. Trees find thresholds and ignore useless features;
    the processes follow smooth trends, and contrasts between correlated bands, which trees cut into steps. One
    process weighs the features by their importance to the forest, and the other works on principal components.
    The `weights_` start near equal and move as far as held-out errors justify. No estimate leaves the range of
    the training targets. `n_estimators` counts both kinds of trees; by default 500, and fewer past 5000 rows.

    >>> X = np.random.default_rng(0).random((200, 3))
    >>> y = X[:, 0] - X[:, 1]
    >>> Blend(random_state=0).fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.98
    True
    """

    def __init__(
        self, n_estimators: int | None = None, *, n_jobs: int | None = None, random_state: Any = None
    ) -> None:
        self.n_estimators = n_estimators
        self.n_jobs = n_jobs
        self.random_state = random_state

    def describe(self, names: Sequence[str], target: str = "y") -> dict[str, Any]:
        return {"weights": dict(zip(PRIOR, self.weights_.round(3).tolist(), strict=True))}

    def check_arrays(self) -> None:
        each = (self.n_features_in_,)
        self._expect(limits_=(4, *each), range_=(2,), weights_=(len(PRIOR),))
        self._expect_model("forest_", Forest, *each)
        self._expect_model("extra_trees_", Forest, *each)
        if not isinstance(getattr(self, "processes_", None), list) or len(self.processes_) != 2:
            raise self._damaged("processes_")
        for process in self.processes_:
            self._expect(process, axes=(*each, None), weights=(None,), level=())
            self._expect(process, centres=(len(process["weights"]), process["axes"].shape[1]))

    def _fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> None:
        self.range_ = np.array([y.min(), y.max()])
        held_out = self._fit_trees(X, y, groups)
        importance = self.forest_.oob_importance(X, y, groups, kind="raw")
        for trees in (self.forest_, self.extra_trees_):
            trees.set_params(n_jobs=None)
        shared = shared_noise(held_out[0] - y, groups)
        self.limits_ = learn_limits(X)
        X, y, groups = X[:PROCESS_ROWS], y[:PROCESS_ROWS], groups[:PROCESS_ROWS]
        cells = soften(X, self.limits_)
        held_out = [estimates[:PROCESS_ROWS] for estimates in held_out]
        self.processes_: list[dict[str, Any]] = []
        for axes in (weighted_axes(cells, importance), component_axes(cells)):
            process = fit_process(cells.T.astype(float) @ axes, y, groups, shared=shared)
            axes = np.ascontiguousarray(axes / process.length, np.float32)
            centres = along_axes(cells[:, : len(process.weights)].copy(), axes).T.copy()
            self.processes_.append(
                {"axes": axes, "centres": centres, "weights": process.weights, "level": process.level}
            )
            held_out.append(process.held_out)
        self.weights_ = blend_weights(np.column_stack(held_out) - y[:, None])

    def _fit_trees(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> list[np.ndarray]:
        """Grow both kinds of trees, and return their out-of-bag estimates."""
        count = (
            int(np.clip(500 * MANY_ROWS / len(y), 150, 500))
            if self.n_estimators is None
            else self.n_estimators
        )
        half = -(-whole_number("n_estimators", count, least=1) // 2)
        seed = draw_seed(self.random_state)
        shared: dict[str, Any] = {"min_samples_split": 3 + len(y) // (2 * MANY_ROWS), "n_jobs": self.n_jobs}
        self.forest_ = Forest(half, oob_score=True, random_state=seed, **shared).fit(X, y, groups)
        extra = Forest(half, 0.5, splitter="random", oob_score=True, random_state=seed + 1, **shared)
        # Extra trees do best on all rows, which leaves none out of bag: a bagged twin stands in for their errors.
        bagged = [self.forest_.oob_prediction_, extra.fit(X, y, groups).oob_prediction_]
        self.extra_trees_ = extra.set_params(bootstrap=False, oob_score=False).fit(X, y)
        return [np.where(np.isnan(estimates), y.mean(), estimates) for estimates in bagged]

    def _predict(self, X: np.ndarray) -> np.ndarray:
        total = np.zeros(len(X))
        for trees, weight in zip((self.forest_, self.extra_trees_), self.weights_[:2], strict=True):
            if weight:
                total += weight * trees.predict(X)
        for part, sums in zip(in_parts(X), in_parts(total), strict=True):
            cells = soften(part, self.limits_)
            for process, weight in zip(self.processes_, self.weights_[2:], strict=True):
                if weight:
                    axes, centres = (
                        np.array(process[key], np.float32, order="C") for key in ("axes", "centres")
                    )
                    waves = radial_sum(
                        along_axes(cells, axes), centres, np.array(process["weights"], float), True
                    )
                    sums += weight * (process["level"] + waves)
        return total.clip(*self.range_)


def blend_weights(errors: np.ndarray) -> np.ndarray:
    """Weights of at least 0 that add up to 1: least squares on held-out errors, pulled towards `PRIOR`."""
    prior = np.array(list(PRIOR.values()))
    errors = errors / (np.sqrt(np.mean((errors @ prior) ** 2)) or 1.0)
    # Where a few outliers make up the loss, the rows are worth less.
    strength = PRIOR_ROWS * max(1, np.mean((errors @ prior) ** 4) / 3)
    pull = np.sqrt(strength) * (np.eye(len(prior)) - prior[:, None])
    # With weights that add up to 1 the loss is |A w|^2, so any positive total gives the same proportions.
    system = np.vstack([errors, pull]) / np.sqrt(len(errors) + strength)
    weights = nnls(np.vstack([system, np.ones(len(prior))]), np.append(np.zeros(len(system)), 1))[0]
    weights[weights < LEAST_WEIGHT * weights.sum()] = 0
    return weights / weights.sum()
