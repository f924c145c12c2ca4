"""What a run was made from."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import rasterio

from standmap.config.base import is_url
from standmap.config.schema import Config
from standmap.covariates.stack import Stack
from standmap.grid import Grid
from standmap.locations import fingerprint
from standmap.projection import crs_label
from standmap.threads import thread_map

LIBRARIES = ("standmap", "numpy", "numba", "scikit-learn", "rasterio", "pyproj", "geopandas", "dask", "deap")


def input_files(config: Config, stack: Stack | None) -> list[str]:
    files = [section.path for section in (config.plots, config.trees) if section]
    files += filter(None, (config.grid.like, config.grid.area, config.grid.mask))
    files += [file for source in (stack.sources.values() if stack else ()) for file in source.files]
    return list(dict.fromkeys(files))


def describe_grid(grid: Grid) -> dict[str, Any]:
    return {
        "crs": crs_label(grid.crs),
        "wkt": grid.crs,
        "cell_m": grid.cell_metres,
        "shape": list(grid.shape),
        "transform": list(grid.transform[:6]),
    }


def provenance(config: Config, stack: Stack | None, *, workers: int) -> dict[str, Any]:
    files = input_files(config, stack)
    versions = {name: version(name) for name in LIBRARIES}
    return {
        "inputs": dict(zip(without_secrets(files), thread_map(fingerprint, files, workers), strict=True)),
        "config": without_secrets(config.model_dump(mode="json", exclude_none=True)),
        "versions": versions | {"python": platform.python_version(), "gdal": rasterio.__gdal_version__},
    }


def without_secrets(value: Any) -> Any:
    """Outputs get shared, so URLs lose their passwords and signatures.

    >>> without_secrets({"path": ["https://me:secret@example.org/dem.tif?token=secret"]})
    {'path': ['https://example.org/dem.tif']}
    """
    if isinstance(value, dict):
        return {key: without_secrets(part) for key, part in value.items()}
    if isinstance(value, list):
        return [without_secrets(part) for part in value]
    if isinstance(value, str) and is_url(value):
        scheme, _, rest = value.partition("?")[0].partition("://")
        host, slash, path = rest.partition("/")
        return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"
    return value


def write_json(document: Any, path: Path) -> None:
    path.write_text(json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False), encoding="utf-8")
