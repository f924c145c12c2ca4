"""The tree list behind a simulated survey."""

import numpy as np
import pandas as pd

from standmap.simulation.forest import FORM_FACTOR

PLOT_AREA = 400.0
# Crews measure every diameter, but the height of only one tree in this many.
HEIGHT_EVERY = 4


def tree_list(plots: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
    """Trees on 400 m2 that add up to each plot's height, volume (by form factor) and carbon (by Chave 2014)."""
    random = np.random.default_rng(seed)
    plots = plots[plots["height"] > 0]
    lorey, volume, carbon = plots[["height", "volume", "carbon"]].to_numpy().T
    basal_area = volume / (FORM_FACTOR * lorey) * PLOT_AREA / 10_000
    typical_dbh = 2 + 0.95 * lorey * random.lognormal(0, 0.08, len(plots))
    counts = np.maximum(np.round(basal_area / (np.pi * (typical_dbh / 200) ** 2)), 3).astype(int)
    plot = np.repeat(np.arange(len(plots)), counts)

    def per_plot(values: np.ndarray) -> np.ndarray:
        return np.bincount(plot, values)[plot]

    dbh = 0.3 + random.gamma(5, 0.14, len(plot))
    dbh *= 200 * np.sqrt(basal_area[plot] / (np.pi * per_plot(dbh**2)))
    height = dbh**0.5 * random.lognormal(0, 0.06, len(plot))
    height = np.maximum(height * lorey[plot] * per_plot(dbh**2) / per_plot(dbh**2 * height), 1.4)
    kilograms = carbon / 0.47 * 1000 * PLOT_AREA / 10_000
    density = (kilograms[plot] / per_plot(0.0673 * (dbh**2 * height) ** 0.976)) ** (1 / 0.976)
    number = np.arange(len(plot)) - (np.cumsum(counts) - counts)[plot]
    return pd.DataFrame(
        {
            "plot_id": plots["plot_id"].to_numpy()[plot],
            "tree": number + 1,
            "dbh_cm": dbh.round(1),
            "height_m": np.where(number % HEIGHT_EVERY == 0, height.round(1), np.nan),
            "wood_density": density.round(2),
        }
    )
