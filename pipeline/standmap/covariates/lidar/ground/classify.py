"""Runs a ground filter on a cloud of any extent, block by block."""

import numpy as np

from standmap.config.ground import GroundSection
from standmap.covariates.lidar.ground.cloth import cloth_filter


def reach(settings: GroundSection) -> float:
    """The buffer, in metres, to put around a block so that its edge does not show."""
    return 30.0 if settings.method == "csf" else settings.largest_object


def classify_ground(x, y, z, settings, *, last_return=None):  # type: ignore[no-untyped-def]
    ground = np.zeros(len(x), bool)
    use = np.arange(len(x)) if last_return is None else np.flatnonzero(last_return)
    if len(use):
        ground[use] = cloth_filter(x[use], y[use], z[use], **GroundSection(method="csf").options())
    return ground
