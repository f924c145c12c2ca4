"""Folds from the plots' places, in metres: square blocks, and nearest-neighbour distance matching (kNNDM)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial import KDTree
from scipy.stats import ks_2samp, wasserstein_distance

CANDIDATES = 100
LARGEST_FOLD = 0.5
SIGNIFICANCE = 0.05
# Ward's memory grows with the square of its points, so beyond this it clusters small blocks of plots.
MOST_WARD_POINTS = 2000
# The rows whose distances stand for all.
MOST_PROBES = 2000


def deal(sizes: np.ndarray, count: int, seed: int, *, largest_first: bool = False) -> np.ndarray:
    """A fold for each unit: in random order, each joins the fold with the fewest rows so far."""
    order = np.random.default_rng(seed).permutation(len(sizes))
    if largest_first:
        order = order[np.argsort(-sizes[order], kind="stable")]
    folds, filled = np.empty(len(sizes), int), np.zeros(count, int)
    for unit in order:
        folds[unit] = fold = filled.argmin()
        filled[fold] += sizes[unit]
    return folds


def group_centres(places: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(groups, axis) / np.bincount(groups) for axis in places.T])


def blocks_of(points: np.ndarray, side: float) -> np.ndarray:
    """The number of each point's square, counting only the squares that hold a point."""
    column, row = np.floor((points - points.min(axis=0)) / side).T
    return np.unique(row * (column.max() + 1) + column, return_inverse=True)[1]


def default_block(points: np.ndarray, wanted: int) -> float:
    """The largest side, to two digits, at which the points fill this many squares, or each place its own."""
    wanted = min(wanted, int(blocks_of(points, 1).max()) + 1)
    side = float(np.ptp(points, axis=0).max())
    while side > 1 and blocks_of(points, side).max() + 1 < wanted:
        side = float(f"{0.9 * side:.2g}")
    return max(side, 1.0)


@dataclass(frozen=True)
class Match:
    numbers: np.ndarray
    # None where the random folds are kept.
    clusters: np.ndarray | None
    # Median distances to the nearest training plot: from the map, and from rows held out by these and by random folds.
    medians: dict[str, float]


def match_distances(places: np.ndarray, groups: np.ndarray, mapped: np.ndarray, random: np.ndarray) -> Match:
    """The folds whose held-out rows are as far from their training rows as `mapped` points are from all rows.

    `random` are the folds to beat. They are kept unless their distances are significantly too short.
    """
    wanted, count = KDTree(places).query(mapped)[0], int(random.max()) + 1
    probes = np.random.default_rng(0).permutation(len(places))[:MOST_PROBES]
    best, clusters = random, None
    nearest = by_chance = held_out_distances(places, random, probes)
    if ks_2samp(by_chance, wanted, alternative="greater", method="asymp").pvalue < SIGNIFICANCE:
        centred = places - places.mean(axis=0)
        along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
        gap = wasserstein_distance(by_chance, wanted)
        # One group may be so large that no split does better than the random one.
        limit = max(LARGEST_FOLD * len(places), np.bincount(random).max())
        for labels in _clusterings(group_centres(places, groups), count):
            numbers = _merge(labels[groups], along, count)
            sizes = np.bincount(numbers, minlength=count)
            if sizes.min() > 0 and sizes.max() <= limit:
                distances = held_out_distances(places, numbers, probes)
                if (distance := wasserstein_distance(distances, wanted)) < gap:
                    gap, best, clusters, nearest = distance, numbers, labels[groups], distances
    medians = {"map": wanted, "held_out": nearest, "random": by_chance}
    return Match(best, clusters, {name: round(float(np.median(each)), 1) for name, each in medians.items()})


def held_out_distances(places: np.ndarray, numbers: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """From each probed row to the nearest row of another fold."""
    nearest = np.full(len(probes), np.inf)
    for fold in range(numbers.max() + 1):
        others = numbers[probes] != fold
        tree = KDTree(places[numbers == fold], balanced_tree=False)
        nearest[others] = np.minimum(nearest[others], tree.query(places[probes[others]])[0])
    return nearest


def _clusterings(centres: np.ndarray, fewest: int) -> Iterator[np.ndarray]:
    """Cluster numbers for the points, from many small clusters to `fewest` large ones."""
    atoms, side = np.arange(len(centres)), float(np.ptp(centres, axis=0).max()) / 2**16 or 1.0
    while atoms.max() >= MOST_WARD_POINTS:
        before, atoms = atoms.max(), blocks_of(centres, side)
        side *= 1.25
        if atoms.max() < 0.95 * before:
            yield atoms
    if atoms.max() + 1 >= fewest:
        tree = ward(group_centres(centres, atoms))
        counts = np.geomspace(fewest, max(fewest, atoms.max() - 1), CANDIDATES).round().astype(int)
        for count in np.unique(counts)[::-1]:
            yield fcluster(tree, count, "maxclust")[atoms] - 1


def _merge(clusters: np.ndarray, along: np.ndarray, count: int) -> np.ndarray:
    """A fold for each row. A large cluster is a fold; the rest are dealt in turn, so that neighbours part."""
    sizes = np.bincount(clusters)
    order = np.argsort(np.bincount(clusters, along) / sizes, kind="stable")
    large = order[sizes[order] >= len(clusters) / count][: count - 1]
    small = order[~np.isin(order, large)]
    folds = np.empty(len(sizes), int)
    folds[large] = np.arange(len(large))
    folds[small] = len(large) + np.arange(len(small)) % (count - len(large))
    return np.asarray(folds[clusters])
