"""Maps of forest carbon, volume and height from field plots and imagery or LiDAR."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use: the numeric libraries take seconds to load, and `--help` must not wait for them.
_HOMES = {
    "Forest": "standmap.models.forest",
    "change": "standmap.workflows.change",
    "glcm": "standmap.covariates.glcm",
    "open_stack": "standmap.workflows.stack",
    "predict": "standmap.workflows.predict",
    "run": "standmap.workflows.run",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'standmap' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
