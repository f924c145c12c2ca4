"""A field survey of a simulated landscape."""

import numpy as np
import pandas as pd

from standmap.errors import ConfigError
from standmap.simulation.landscape import Landscape

_PLOT_SPACING = 200.0


def survey(landscape: Landscape, *, plots: int = 400, cluster_size: int = 4, seed: int = 0) -> pd.DataFrame:
    """Clusters of plots at random places, measured with unbiased noise. Each `seed` is another survey.

    Every point is equally likely to hold a plot, so this is a probability sample, treeless plots included.
    To keep it so, a cluster that crosses an edge continues from the opposite one.

    >>> list(survey(Landscape(size_km=3), plots=8))
    ['plot_id', 'cluster', 'easting', 'northing', 'carbon', 'volume', 'height']
    """
    if plots < 1 or cluster_size < 1:
        raise ConfigError(f"plots and cluster_size must be at least 1, not {plots} and {cluster_size}.")
    random = np.random.default_rng(landscape.noise.key(f"survey {seed}"))
    cluster, member = np.divmod(np.arange(plots), cluster_size)
    corner = random.uniform(0, landscape.side, (cluster[-1] + 1, 2))
    layout = np.column_stack(np.divmod(member, int(np.ceil(np.sqrt(cluster_size))))) * _PLOT_SPACING
    x, y = ((corner[cluster] + layout) % landscape.side).round(1).T
    easting, northing = (landscape.west + x).round(1), (landscape.north - y).round(1)
    truth = landscape.at(easting, northing)

    def error(sd: float) -> np.ndarray:
        return random.lognormal(-(sd**2) / 2, sd, plots)

    # A plot that happens to hold large trees is high in all three.
    height_error = error(0.05)
    volume_error = height_error * error(0.10)
    return pd.DataFrame(
        {
            "plot_id": [f"C{group + 1:03}-P{plot + 1}" for group, plot in zip(cluster, member, strict=True)],
            "cluster": [f"C{group + 1:03}" for group in cluster],
            "easting": easting,
            "northing": northing,
            "carbon": (truth.carbon * volume_error * error(0.04)).round(2),
            "volume": (truth.volume * volume_error).round(2),
            "height": (truth.height * height_error).round(2),
        }
    )
