"""Regressors as scikit-learn estimators, and the saved model."""

from importlib import import_module
from typing import Any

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


def __getattr__(name: str) -> Any:
    if name not in HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
