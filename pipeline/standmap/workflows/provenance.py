"""What a run was made from."""

import json
import platform
import shlex
from importlib.metadata import version
from pathlib import Path
from typing import Any

import rasterio

from standmap.config.schema import Config
from standmap.covariates.stack import Stack
from standmap.locations import fingerprint
from standmap.projection import crs_label
from standmap.threads import thread_map
from standmap.urls import without_secrets

LIBRARIES = ("standmap", "numpy", "numba", "scikit-learn", "rasterio", "pyproj", "geopandas", "dask", "deap")


def input_files(config: Config, stack: Stack | None) -> list[str]:
    files = [
        section.path
        for section in (config.plots, config.trees, config.zones, config.validation.plots)
        if section
    ]
    files += filter(None, (config.grid.like, config.grid.area, config.grid.mask, config.validation.trees))
    files += [file for source in (stack.sources.values() if stack else ()) for file in source.files]
    return list(dict.fromkeys(files))


def command_line(command: str, config: Config, *more: str) -> str:
    """What repeats the run. A config given in Python has no file, but the summary holds it whole."""
    date = ["--date", str(config.date)] if config.counts_from_date else []
    return shlex.join(
        ["standmap", command, config.file or "CONFIG", *more, *date, "--output", config.output_pattern]
    )


def describe_stack(stack: Stack) -> dict[str, Any]:
    grid = stack.grid
    return {
        "grid": {
            "crs": crs_label(grid.crs),
            "wkt": grid.crs,
            "cell_m": grid.cell_metres,
            "shape": list(grid.shape),
            "transform": list(grid.transform[:6]),
        },
        "covariates": {
            name: {"transformations": stack.moves[name], **without_secrets(source.notes())}
            for name, source in stack.sources.items()
        },
    }


def provenance(config: Config, files: list[str], *, workers: int) -> dict[str, Any]:
    versions = {name: version(name) for name in LIBRARIES}
    return {
        "inputs": dict(zip(without_secrets(files), thread_map(fingerprint, files, workers), strict=True)),
        "config": without_secrets(config.model_dump(mode="json", exclude_none=True)),
        "versions": versions | {"python": platform.python_version(), "gdal": rasterio.__gdal_version__},
    }


def write_json(document: Any, path: Path) -> None:
    path.write_text(json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False), encoding="utf-8")
