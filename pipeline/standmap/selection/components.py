"""Principal components of the standardised features: as scores, or as a way to pick features."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.decomposition import PCA
from sklearn.utils.validation import validate_data

from standmap.models.parameters import probability, whole_number
from standmap.selection.base import Projector, Selector, standardise


class PrincipalComponents(Projector):
    """Replace the features by their first principal components, which together hold `variance` of the total.

    Use it before a model that suffers from collinear features. It makes no map cheaper: every feature that
    varies is still needed. `components` fixes their number instead. `shares_` holds each one's share of the variance.

    >>> X = np.random.default_rng(0).random((100, 2))[:, [0, 0, 0, 1, 1]]
    >>> PrincipalComponents().fit_transform(X).shape
    (100, 2)
    """

    def __init__(self, variance: float = 0.85, *, components: int | None = None) -> None:
        self.variance = variance
        self.components = components

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        self.support_, axes, self.shares_ = _leading(X, self.variance, self.components)
        kept = X[:, self.support_]
        spread = np.where(np.ptp(kept, axis=0) > 0, kept.std(axis=0), 1)
        self.projection_ = {"centre": kept.mean(axis=0), "weights": axes / spread[:, None]}
        self.component_names_ = [f"PC{number + 1}" for number in range(len(self.shares_))]
        return self

    def findings(self, labels: Sequence[str]) -> dict[str, Any]:
        return {"variance": dict(zip(self.component_names_, self.shares_.tolist(), strict=True))}


class ComponentLeaders(Selector):
    """Keep the feature best correlated with each leading principal component, as in the Gaofeng paper.

    The components are those of `PrincipalComponents`. The target plays no part, so a feature that predicts
    well may be lost. `leaders_` holds each component's feature; two components may share one.

    >>> X = np.random.default_rng(0).random((100, 2))[:, [0, 0, 0, 1, 1]]
    >>> ComponentLeaders().fit(X).get_support(indices=True).tolist()
    [0, 3]
    """

    def __init__(self, variance: float = 0.85, *, components: int | None = None) -> None:
        self.variance = variance
        self.components = components

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        varying, axes, self.shares_ = _leading(X, self.variance, self.components)
        # A standardised feature's correlation with a component is in proportion to its loading.
        self.leaders_ = np.flatnonzero(varying)[np.abs(axes).round(9).argmax(axis=0)]
        self._keep(self.leaders_)
        return self

    def findings(self, labels: Sequence[str]) -> dict[str, Any]:
        pairs = zip(self.leaders_, self.shares_.tolist(), strict=True)
        return {"components": [{"feature": labels[leader], "variance": share} for leader, share in pairs]}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags


def _leading(X: np.ndarray, variance: Any, components: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns that vary, their loadings on the leading components, and those components' shares."""
    variance = probability("variance", variance)
    count = None if components is None else whole_number("components", components, least=1)
    varying = np.ptp(X, axis=0) > 0
    if not varying.any():
        return np.arange(X.shape[1]) == 0, np.ones((1, 1)), np.ones(1)
    analysis = PCA(svd_solver="covariance_eigh" if len(X) > X.shape[1] else "full").fit(
        standardise(X[:, varying])
    )
    shares = analysis.explained_variance_ratio_
    count = count or int(np.searchsorted(shares.cumsum(), variance - 1e-9)) + 1
    # Beyond the rank of the table, a component is rounding error.
    count = min(count, int((shares > 1e-10).sum()))
    return varying, analysis.components_[:count].T, shares[:count]
