"""Maps of forest carbon, volume and height from field plots and imagery or LiDAR."""

from standmap.lazy import exports

__version__ = "0.1.0"

_HOMES = {
    "Forest": "models.forest",
    "change": "workflows.change",
    "glcm": "covariates.glcm",
    "open_stack": "workflows.stack",
    "predict": "workflows.predict",
    "run": "workflows.run",
}

__all__ = list(_HOMES)
__getattr__, __dir__ = exports(__name__, _HOMES)
