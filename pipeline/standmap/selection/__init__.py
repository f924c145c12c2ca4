"""Feature selectors as scikit-learn transformers."""

from importlib import import_module
from typing import Any

# Imported on first use, as each brings libraries that the others do not need.
_HOMES = {
    "BoostedImportance": "importance",
    "Chain": "chain",
    "ComponentLeaders": "components",
    "ForestImportance": "importance",
    "GeneticSearch": "genetic",
    "ParetoSearch": "pareto",
    "PearsonFilter": "pearson",
    "PrincipalComponents": "components",
    "RecursiveRemoval": "removal",
    "RepeatedSearch": "repeated",
    "SupportVectorElimination": "svm",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
