"""Random draws. Each tree has its own stream, so it does not matter which thread grows it, or when."""

import numpy as np

from standmap.compiled import kernel

# What a tree's stream is used for.
BAG, SPLITS, SHUFFLE = range(3)


@kernel
def advance(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The next state and 64 random bits (SplitMix64)."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, bits ^ (bits >> np.uint64(31))


@kernel
def below(state: np.uint64, limit: int) -> tuple[np.uint64, np.uint64]:
    """The next state and a whole number from 0 to `limit` - 1."""
    state, bits = advance(state)
    return state, ((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)


@kernel
def stream(seed: int, tree: int, purpose: int) -> np.uint64:
    """The first state of one of a tree's streams."""
    return advance(advance(np.uint64(seed))[1] + np.uint64(3 * tree + purpose))[1]


@kernel
def draw_bag(seed: int, tree: int, groups: np.ndarray, weights: np.ndarray) -> None:
    """Fill `weights` with how often a tree's bootstrap draws each row. Whole groups are drawn."""
    count = 0
    for row in range(len(groups)):
        count = max(count, groups[row] + 1)
        weights[row] = 0
    state = stream(seed, tree, BAG)
    for _ in range(count):
        state, group = below(state, count)
        weights[group] += 1
    # Groups are numbered by first appearance, so going backwards reads each count before overwriting it.
    for row in range(len(groups) - 1, -1, -1):
        weights[row] = weights[groups[row]]
