"""Which rows are held out together."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from standmap.config.validation import ValidationSection
from standmap.errors import ConfigError, InputError
from standmap.samples import Samples
from standmap.validation.layout import Layout
from standmap.validation.spatial import blocks_of, deal, default_block, group_centres, match_distances

NEVER = -1
MOST_FOLDS = 5000


@dataclass(frozen=True)
class Folds:
    scheme: str
    # For each row, the fold that holds it out, or NEVER.
    numbers: np.ndarray
    # For each row, its block or cluster where whole ones are held out. None: single groups are.
    clusters: np.ndarray | None = None
    # What the summary says of them besides the scheme, as JSON values.
    facts: dict[str, Any] = field(default_factory=dict)


def make_folds(
    samples: Samples, settings: ValidationSection, *, seed: int, layout: Layout | None = None
) -> Folds:
    """The folds that `settings` ask for. Without a `layout`, places are in metres and nothing is mapped.

    `independent` gives the folds of `auto`: they still serve the intervals and the area of applicability.
    """
    groups = np.unique(samples.groups, return_inverse=True)[1]
    label = " by group" if groups.max() + 1 < len(samples) else ""
    if label and not settings.grouped:
        groups, label = np.arange(len(samples)), ", groups split (flatters the score)"
    sizes, layout = np.bincount(groups), layout or Layout()
    if len(sizes) < 2:
        raise InputError(
            f"All training rows of {samples.name} are in one group, so none can be held out. Check `plots.group`."
        )
    if settings.method == "loo":
        if len(sizes) > MOST_FOLDS:
            raise ConfigError(
                f"validation: `loo` would fit {len(sizes):,} models of {samples.name}; the limit is "
                f"{MOST_FOLDS:,}. Use `random`, which gives nearly the same score with so many rows."
            )
        return Folds(f"leave-one-out{label}", groups)
    if settings.method == "holdout":
        percent = round(100 * settings.share)
        return Folds(
            f"{100 - percent}/{percent} holdout{label}", _holdout(sizes, settings.share, seed)[groups]
        )
    count = min(settings.folds, len(sizes))
    random = Folds(f"random {count}-fold{label}", deal(sizes, count, seed)[groups])
    located = bool(np.isfinite(samples.places).all())
    if settings.method in ("spatial", "knndm") and not located:
        raise ConfigError(
            f"validation: `{settings.method}` needs the plots' places. Give `plots.x`, `y` and `crs`."
        )
    if settings.method == "spatial":
        return _by_block(layout.metres(samples.places), groups, settings, seed, label)
    if settings.method == "knndm" or (settings.method != "random" and located and layout.calls_for_matching):
        return _matched(samples, groups, random, layout, label)
    return random


def _holdout(sizes: np.ndarray, share: float, seed: int) -> np.ndarray:
    order = np.random.default_rng(seed).permutation(len(sizes))
    last = np.abs(sizes[order].cumsum()[:-1] - share * sizes.sum()).argmin()
    return np.where(np.argsort(order) <= last, 0, NEVER)


def _by_block(
    places: np.ndarray, groups: np.ndarray, settings: ValidationSection, seed: int, label: str
) -> Folds:
    centres = group_centres(places, groups)
    side = settings.block or default_block(centres, 4 * settings.folds)
    blocks = blocks_of(centres, side)[groups]
    if not blocks.any():
        raise ConfigError(f"validation.block: all plots are in one block of {side:g} m. Give a smaller size.")
    count = min(settings.folds, int(blocks.max()) + 1)
    numbers = deal(np.bincount(blocks), count, seed, largest_first=True)[blocks]
    return Folds(
        f"spatial {count}-fold{label}", numbers, blocks, {"block_m": side, "blocks": int(blocks.max()) + 1}
    )


def _matched(samples: Samples, groups: np.ndarray, random: Folds, layout: Layout, label: str) -> Folds:
    mapped = layout.mapped_points(samples.places)
    if not len(mapped):
        return random
    places, mapped = np.split(layout.metres(np.concatenate([samples.places, mapped])), [len(samples)])
    match = match_distances(places, groups, mapped, random.numbers)
    facts: dict[str, Any] = {"median_distance_m": match.medians}
    if match.clusters is None:
        return Folds(random.scheme, random.numbers, None, facts)
    facts |= {"clusters": int(match.clusters.max()) + 1}
    return Folds(f"kNNDM {match.numbers.max() + 1}-fold{label}", match.numbers, match.clusters, facts)
