"""The regression forest. `docs/forest.md` gives its method and conventions."""

from standmap.models.forest.estimator import Forest

__all__ = ["Forest"]
