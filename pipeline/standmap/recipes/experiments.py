"""Experiments that a config describes."""

from pathlib import Path

import pandas as pd

from standmap.config.load import load_config
from standmap.workflows.compare import compare
from standmap.workflows.run import run

CONFIG = "standmap.yaml"


def compare_and_map(folder: Path, *, seed: int, workers: int | None) -> pd.DataFrame:
    table = compare(folder / CONFIG, workers=workers)
    run(folder / CONFIG, workers=workers)
    return table


def compare_pool_and_map(folder: Path, *, seed: int, workers: int | None) -> pd.DataFrame:
    """Also the rice yield paper's test of transfer, which adds the second district's fields to the first's."""
    table, config = compare_and_map(folder, seed=seed, workers=workers), load_config(folder / CONFIG)
    if not (config.plots and config.compare):
        return table
    published = config.validation.model_validate({"method": "loo", "nested": False})
    pooled = {
        "plots": config.plots.model_copy(update={"keep": None}),
        "compare": config.compare.model_copy(
            update={"validations": {"districts pooled, as published": published}}
        ),
    }
    more = compare(config.model_copy(update=pooled), output=Path(config.output, "pooled"), workers=workers)
    return pd.concat([table, more], ignore_index=True)
