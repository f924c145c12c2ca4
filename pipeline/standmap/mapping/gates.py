"""Quality gates: each gives a sentence for every limit that a target fails."""

from typing import Any

from standmap.config.outputs import GatesSection
from standmap.errors import listing


def score_failures(name: str, validation: dict[str, Any], gates: GatesSection) -> list[str]:
    if gates.min_r2 is None or validation["r2"] >= gates.min_r2:
        return []
    return [
        f"{name}: the held-out R2 is {validation['r2']:.3f}, below gates.min_r2 ({gates.min_r2:g}). "
        "Add plots or covariates, or lower the gate."
    ]


def map_failures(name: str, facts: dict[str, Any], gates: GatesSection) -> list[str]:
    if facts["unmapped_share"] == 1:
        return [
            f"{name}: no cell of the area has all the model's features. Check grid.area, grid.mask and the covariates."
        ]
    limits = {
        "unmapped": (gates.max_unmapped, "Fill the covariates' holes"),
        "extrapolated": (gates.max_extrapolated, "Check the covariates' scale and offset, add plots there"),
    }
    return [
        f"{name}: {facts[f'{what}_share']:.1%} of the area is {what}, over gates.max_{what} ({limit:.3g}). "
        f"{way_out}, or raise the gate."
        for what, (limit, way_out) in limits.items()
        if limit is not None and facts[f"{what}_share"] > limit
    ]


def drift_failures(name: str, drift: dict[str, float], gates: GatesSection) -> list[str]:
    moved = [f"{feature} by {move:.3g}" for feature, move in drift.items() if move > gates.max_drift]
    if not moved:
        return []
    return [
        f"{name}: features have drifted from the training data by more than gates.max_drift ({gates.max_drift:g} SD): "
        f"{listing(moved)}. Check their scale, offset, units and season, or raise the gate."
    ]
