"""The default selector: it drops what costs mapping time and adds no accuracy."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from standmap.models.axes import component_axes, learn_limits, soften
from standmap.models.base import one_blas_thread, settled_rows
from standmap.models.forest import Forest
from standmap.models.forest.parameters import draw_seed, whole_number
from standmap.models.process import MOST_CENTRES, fit_process, shared_noise
from standmap.selection.base import Selector, by_label

MOST_ROWS = 5000
# The features that hold the first share of the importance are needed; with many rows, the second.
SHARES = (0.95, 0.99)
MANY_ROWS = 2000
# A forest overlooks features that only work together, so up to this many are kept unless shown to do harm.
USUAL = 24
MOST = 48
# A feature that costs this many times the median is kept only if it is needed.
DEAR = 4.0
BEYOND_CHANCE = 4.0


class Pruning(Selector):
    """Keep the features that matter to a forest, and enough cheap others to lose no accuracy.

    Searches for the smallest set overfit a plot table; this does not search. It drops constants and copies, keeps
    the features that hold 95% of the out-of-bag importance (at most 48, or one for every 20 rows), and fills up
    to 24 with the next best for their `costs`. The fill goes too if a forest and a Gaussian process both do
    clearly better without it.

    >>> X = np.random.default_rng(0).random((150, 8))
    >>> Pruning(random_state=0).fit(X, X[:, 1] + X[:, 4]).get_support(indices=True).tolist()
    [1, 4]
    """

    def __init__(
        self,
        *,
        trees: int = 300,
        costs: Sequence[float] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.trees = trees
        self.costs = costs
        self.random_state = random_state
        self.n_jobs = n_jobs

    def findings(self, labels: Sequence[str]) -> dict[str, Any]:
        return {"candidates": len(labels), "importance": by_label(labels, self.importance_, self.support_)}

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """With `groups`, such as clusters of plots, whole groups are held out. `importance_` adds up to 1."""
        whole_number("trees", self.trees, least=1)
        X, y, groups = settled_rows(*self._numbers(X, y, np.float32), groups)
        costs = np.ones(X.shape[1]) if self.costs is None else np.asarray(self.costs, float)
        if costs.shape != X.shape[1:] or not (costs >= 0).all():
            raise ValueError(f"costs must hold a number of at least 0 for each of the {X.shape[1]} features.")
        usable = _distinct(X, costs)
        rows = X[:MOST_ROWS, usable], y[:MOST_ROWS], groups[:MOST_ROWS]
        seed = draw_seed(self.random_state)
        rises = self._forest(seed).fit(*rows).oob_importance(*rows, kind="raw")
        gains = np.maximum(rises, 0)
        self.importance_ = np.zeros(X.shape[1])
        self.importance_[usable] = gains = gains / (gains.sum() or 1)

        needed = _leaders(gains, SHARES[len(y) > MANY_ROWS])[: max(MOST, len(y) // 20)]
        kept = _filled(needed, gains, costs[usable])
        # Useless features scatter around 0, so the lowest importance shows how high one can score by chance.
        plain = np.flatnonzero(rises > -BEYOND_CHANCE * rises.min())
        trials = sorted([plain, *(_leaders(gains, share) for share in SHARES)], key=len)
        shorter = {len(few): few for few in trials if 0 < len(few) < len(kept)}
        with one_blas_thread():
            kept = next((few for few in shorter.values() if self._beats(few, kept, *rows, seed)), kept)
        self._keep(usable[kept])
        return self

    def _forest(self, seed: int) -> Forest:
        return Forest(self.trees, oob_score=True, n_jobs=self.n_jobs, random_state=seed)

    def _beats(
        self, few: np.ndarray, many: np.ndarray, X: np.ndarray, y: np.ndarray, groups: np.ndarray, seed: int
    ) -> bool:
        """Whether both kinds of model are clearly better with the few features than with the many."""
        tables = X[:, np.sort(few)], X[:, np.sort(many)]
        errors = [self._forest(seed + 1).fit(table, y, groups).oob_prediction_ - y for table in tables]
        errors = [np.nan_to_num(each) for each in errors]
        if not _clearly_lower(*errors, groups=groups):
            return False
        shared, y, groups = shared_noise(errors[0], groups), y[:MOST_CENTRES], groups[:MOST_CENTRES]
        errors = []
        for table in tables:
            cells = soften(table[:MOST_CENTRES], learn_limits(table))
            errors.append(fit_process(cells.T @ component_axes(cells), y, groups, shared=shared).held_out - y)
        return _clearly_lower(*errors, groups=groups)


def _distinct(X: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The columns that vary, and of identical ones the cheapest."""
    firsts: dict[bytes, int] = {}
    for column in np.argsort(costs, kind="stable"):
        if X[:, column].min() < X[:, column].max():
            firsts.setdefault(X[:, column].tobytes(), column)
    return np.sort(list(firsts.values()) or [int(costs.argmin())])


def _leaders(gains: np.ndarray, share: float) -> np.ndarray:
    """The fewest features that hold this share of the importance, best first."""
    order = np.argsort(-gains, kind="stable")
    return order[: np.searchsorted(np.cumsum(gains[order]), share * gains.sum()) + 1]


def _filled(needed: np.ndarray, gains: np.ndarray, costs: np.ndarray) -> np.ndarray:
    relative = np.maximum(costs / max(np.median(costs), 1), 1)
    order = np.lexsort((costs, -gains / np.sqrt(relative)))
    others = order[~np.isin(order, needed) & (relative[order] < DEAR)]
    return np.concatenate([needed, others[: max(USUAL - len(needed), 0)]])


def _clearly_lower(first: np.ndarray, second: np.ndarray, *, groups: np.ndarray) -> bool:
    """Whether the first squared errors are lower by two standard errors: the few were picked on these very rows."""
    savings = np.bincount(groups, second**2 - first**2)
    return bool(savings.mean() > 2 * savings.std() / np.sqrt(len(savings)))
