"""What grown trees say about the rows they left out: permutation importance, and error by number of trees."""

import numpy as np

from standmap.compiled import inlined, kernel
from standmap.models.forest.prediction import link
from standmap.models.forest.sampling import SHUFFLE, below, draw_bag, stream
from standmap.models.forest.training import Table, Trees, batches
from standmap.threads import thread_map

KINDS = ("scaled", "raw", "percent")

at = np.uintp


def importance(table: Table, trees: Trees, seed: int, *, kind: str, n_jobs: int | None) -> np.ndarray:
    """Each feature's out-of-bag permutation importance, as `Forest.oob_importance` defines it."""
    forest = (*link(trees), trees.features, trees.values)
    parts = thread_map(
        lambda batch: _permute(table.columns, table.y, table.groups, *forest, seed, batch.start, batch.stop),
        batches(0, len(trees.sizes)),
        n_jobs,
    )
    plain, rises = map(np.concatenate, zip(*parts, strict=True))
    # A tree that left no row out has no error, and one without error has no percentage.
    usable = plain > 0 if kind == "percent" else plain >= 0
    plain, rises = plain[usable], rises[usable]
    if not usable.any():
        return np.zeros(len(table.columns))
    if kind == "percent":
        return 100 * (rises / plain[:, None]).mean(axis=0)
    mean = rises.mean(axis=0)
    if kind == "raw":
        return mean
    error = rises.std(axis=0) / np.sqrt(len(rises))
    return np.divide(mean, error, out=np.zeros_like(mean), where=error > 0)


def error_curve(table: Table, trees: Trees, seed: int) -> np.ndarray:
    """The out-of-bag MSE of the first 1, 2, ... trees."""
    return _curve(table.columns, table.y, table.groups, *link(trees), trees.features, trees.values, seed)


@inlined
def _child(node: np.uintp, value: float, children: np.ndarray, values: np.ndarray) -> np.uintp:
    return at(children[node] + (value > values[node]))


@kernel
def _permute(
    columns: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    seed: int,
    start: int,
    stop: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each tree's out-of-bag MSE, and its rise when each feature is shuffled among the out-of-bag rows.

    A row is walked again only from where a shuffled value first turns it off its own path.
    """
    plain, rises = np.zeros(stop - start), np.zeros((stop - start, len(columns)))
    weights, rows, donors = (
        np.empty(len(y), np.uint32),
        np.empty(len(y), np.uint32),
        np.empty(len(y), np.uint32),
    )
    path = np.empty(roots[stop] - roots[start], np.uint32)
    offsets, turned = np.empty(len(columns), np.int64), np.empty(len(columns), np.int64)
    for tree in range(start, stop):
        draw_bag(seed, tree, groups, weights)
        state = stream(seed, tree, SHUFFLE)
        size = 0
        for row in range(len(y)):
            if weights[row] == 0:
                state, other = below(state, size + 1)
                rows[size], donors[size] = row, donors[other]
                donors[other] = row
                size += 1
        # Any rotation of a random shuffle is a random shuffle, so one serves all features.
        for feature in range(len(columns)):
            state, offset = below(state, size)
            offsets[feature], turned[feature] = offset, -1
        for index in range(size):
            row, node, depth = rows[index], at(roots[tree]), 0
            path[0] = node
            while features[node] >= 0:
                node = _child(node, columns[at(features[node]), row], children, values)
                depth += 1
                path[at(depth)] = node
            error = (values[node] - y[row]) ** 2
            plain[tree - start] += error
            for level in range(depth):
                node = at(path[level])
                shuffled = at(features[node])
                place = index + offsets[shuffled]
                donor = donors[at(place - size if place >= size else place)]
                node = _child(node, columns[shuffled, donor], children, values)
                if node == path[level + 1] or turned[shuffled] == index:
                    continue
                turned[shuffled] = index
                while features[node] >= 0:
                    used = at(features[node])
                    node = _child(node, columns[used, donor if used == shuffled else row], children, values)
                rises[tree - start, shuffled] += ((values[node] - y[row]) ** 2 - error) / size
        plain[tree - start] /= size
    return plain, rises


@kernel
def _curve(
    columns: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    seed: int,
) -> np.ndarray:
    curve = np.empty(len(roots) - 1)
    weights, sums, counts = np.empty(len(y), np.uint32), np.zeros(len(y)), np.zeros(len(y))
    for tree in range(len(curve)):
        draw_bag(seed, tree, groups, weights)
        total, seen = 0.0, 0
        for row in range(len(y)):
            if weights[row] == 0:
                node = at(roots[tree])
                while features[node] >= 0:
                    node = _child(node, columns[at(features[node]), row], children, values)
                sums[row] += values[node] - y[row]
                counts[row] += 1
            if counts[row]:
                total += (sums[row] / counts[row]) ** 2
                seen += 1
        curve[tree] = total / seen
    return curve
