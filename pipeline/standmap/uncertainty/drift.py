"""How far new data has moved from what a model knows, so that a wrong scale or offset is caught."""

from typing import Any

import numpy as np

from standmap.uncertainty.applicability import Applicability


def drift(
    applicability: Applicability, medians: dict[str, Any], mapped_before: dict[str, Any]
) -> dict[str, float]:
    """By feature, largest first: the move of its median over the map, in SDs of the training rows.

    Plots need not be typical of their map, so it counts from the nearer of their median and the first map's.
    """
    moves = {}
    for name, values in applicability.training.items():
        if name not in applicability.categorical and medians[name] is not None and np.ptp(values):
            known = [
                float(np.median(values)),
                *filter(lambda median: median is not None, [mapped_before.get(name)]),
            ]
            moves[name] = min(abs(medians[name] - median) for median in known) / float(
                values.std(dtype=float)
            )
    return dict(sorted(moves.items(), key=lambda move: -move[1]))
