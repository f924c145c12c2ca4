"""Regressors as scikit-learn estimators."""

from standmap.lazy import exports

# Each regressor's module, imported on first use. Only these classes can come out of a saved model.
HOMES = {
    "Blend": "blend",
    "Forest": "forest",
    "KNN": "knn",
    "LightGBM": "boosting",
    "Linear": "linear",
    "MLP": "mlp",
    "SVR": "svr",
    "Stepwise": "linear",
    "TunedForest": "search",
}

__all__ = list(HOMES)
__getattr__, __dir__ = exports(__name__, HOMES)
