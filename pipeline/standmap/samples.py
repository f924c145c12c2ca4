"""One target's training rows, as selectors, models and validation take them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from standmap.covariates.source import Feature


@dataclass(frozen=True, eq=False)
class Samples:
    name: str
    unit: str
    # Float32 without NaN, one column per feature.
    values: pd.DataFrame
    features: dict[str, Feature]
    observed: np.ndarray
    # Rows with the same number share a cluster, cell or plot, and never straddle folds.
    groups: np.ndarray
    # x and y in the grid's CRS, or NaN.
    places: np.ndarray
    # Each row's position in the training table.
    rows: np.ndarray
    # Predictions are kept at or above this.
    lowest: float | None = 0.0

    def __len__(self) -> int:
        return len(self.observed)

    def take(self, chosen: np.ndarray) -> "Samples":
        return replace(
            self,
            values=self.values.iloc[chosen].reset_index(drop=True),
            observed=self.observed[chosen],
            groups=self.groups[chosen],
            places=self.places[chosen],
            rows=self.rows[chosen],
        )


def thinned(count: int, most: int) -> slice:
    """Evenly spaced rows, at most `most` of them."""
    return slice(None, None, -(-count // most))
