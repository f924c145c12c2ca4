"""What is worth a second look in a plot table, though it could be true."""

from contextlib import suppress

import numpy as np
import pandas as pd

from standmap.config.units import conversion
from standmap.errors import listing
from standmap.tables import Table

# About the most that any stand is known to hold.
RECORDS = {"Mg/ha": 3000, "m3/ha": 6000, "m2/ha": 250, "m": 120}


def odd_values(table: Table, column: str, values: np.ndarray, unit: str) -> list[str]:
    for known, record in RECORDS.items():
        with suppress(ValueError):
            if (beyond := values * conversion(unit, known) > record).any():
                return [
                    table.describe(beyond, column, f"implausible, over {record} {known}", f"Is it in {unit}?")
                ]
    if np.isfinite(values).sum() > 1 and np.nanmin(values) == np.nanmax(values):
        return [f"{table.source}, column {table.name(column)!r} holds the same value for every plot."]
    positive = values[values > 0]
    if len(positive) >= 10 and (far := values > 6 * np.quantile(positive, 0.9, method="lower")).any():
        return [
            table.describe(far, column, "implausibly far above the other plots", "Is a decimal mark missing?")
        ]
    return []


def shared_positions(ids: np.ndarray, x: np.ndarray, y: np.ndarray) -> list[str]:
    places = pd.DataFrame({"x": x, "y": y}, index=ids).dropna().sort_values(["x", "y"])
    twins = places.index[places.duplicated(keep=False)]
    return (
        [f"Plots {listing(twins)} have duplicate coordinates. They are validated together."]
        if len(twins)
        else []
    )
