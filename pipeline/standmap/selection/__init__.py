"""Feature selectors as scikit-learn transformers."""

from standmap.lazy import exports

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
    "Pruning": "pruning",
    "RecursiveRemoval": "removal",
    "RepeatedSearch": "repeated",
    "SupportVectorElimination": "svm",
}

__all__ = list(_HOMES)
__getattr__, __dir__ = exports(__name__, _HOMES)
