"""Finding a node's best split among some features.

Each row of the node comes as one integer: its weighted deviation from the node's mean in the high bits and its
weight in the low bits. One exact addition then sums both, in any order. As the deviations total zero, a split
that sends sum s and weight w of W to the left lowers the squared error in proportion to s * s / (w * (W - w)).

Every search returns (feature, cut): rows with values up to the cut go left. The feature is -1 if no split is
allowed. Among equal splits, the feature drawn first wins.

numba's cache does not see edits here: after one, delete this folder's `__pycache__`.
"""

from typing import Any

import numpy as np

from standmap.compiled import inlined, kernel
from standmap.models.forest.sampling import advance
from standmap.models.lanes import as_float, full, load, lowest_bit, smallest, where

WIDTH = 8
_STEPS = np.arange(WIDTH, dtype=np.int32)
# Up to this many rows, comparing all pairs in vectors is quicker than sorting.
FEW_ROWS = 48
# Bits that hold the weight: in an int32 for few rows, otherwise in an int64.
NARROW_BITS, WIDE_BITS = 10, 32

# Indexing with an unsigned number spares the test for a negative one.
at = np.uintp


@inlined
def _loss(sums: Any, bits: int, weight: int) -> Any:
    """Minus the gain of each lane's split, and whether it leaves rows on both sides."""
    deviation = as_float(sums >> bits)
    left = as_float(sums & ((1 << bits) - 1))
    product = left * (left - weight)
    return deviation * deviation / product, product < 0


@kernel
def split_few(
    columns: np.ndarray,
    features: np.ndarray,
    rows: np.ndarray,
    packed: np.ndarray,
    weight: int,
    min_leaf: int,
    values: np.ndarray,
) -> tuple[int, np.float32]:
    """Try each row's value as the cut, summing the rows at or below it. Ties need no special care."""
    size = len(rows)
    for drawn in range(len(features)):
        feature = features[drawn]
        for row in range(size):
            values[at(drawn * FEW_ROWS + row)] = columns[feature, rows[row]]
    zero = full(WIDTH, np.int32(0))
    best, best_drawn, best_cut = full(WIDTH, np.float32(1)), zero, full(WIDTH, np.float32(0))
    for drawn in range(len(features)):
        first = drawn * FEW_ROWS
        for start in range(0, size, WIDTH):
            cuts = load(values, first + start, WIDTH)
            # Lanes past the last row repeat the first, so that leftovers in `values` decide nothing.
            cuts = where(load(_STEPS, 0, WIDTH) >= size - start, values[at(first)], cuts)
            sums = zero
            for row in range(size):
                sums = sums + where(cuts >= values[at(first + row)], packed[row], zero)
            loss, allowed = _loss(sums, NARROW_BITS, weight)
            if min_leaf > 1:
                count = zero
                for row in range(size):
                    count = count + where(cuts >= values[at(first + row)], 1, zero)
                allowed = allowed & (count >= min_leaf) & (count < size - min_leaf + 1)
            better = allowed & (loss < best)
            best = where(better, loss, best)
            best_drawn = where(better, drawn, best_drawn)
            best_cut = where(better, cuts, best_cut)
    lowest = smallest(best)
    if lowest > 0:
        return -1, np.float32(0)
    winner = smallest(where(best == lowest, best_drawn, zero + len(features)))
    cut = smallest(
        where((best == lowest) & (best_drawn == winner), best_cut, full(WIDTH, np.float32(np.inf)))
    )
    return int(features[at(winner)]), cut


@kernel
def split_many(
    ordered: np.ndarray,
    ranks: np.ndarray,
    features: np.ndarray,
    rows: np.ndarray,
    packed: np.ndarray,
    weight: int,
    min_leaf: int,
    values: np.ndarray,
    sums: np.ndarray,
    by_rank: np.ndarray,
    words: np.ndarray,
    summary: np.ndarray,
) -> tuple[int, np.float32]:
    """Order the rows by setting their ranks in a bitset and walking its bits, then try every cut.

    `words` is the bitset, and is left empty. In a large table, `summary` marks its words that are in use.
    """
    size = len(rows)
    sparse = len(words) > size
    steps = load(_STEPS, 0, WIDTH)
    best_loss, best_feature, best_cut = np.float32(1), -1, np.float32(0)
    for drawn in range(len(features)):
        feature = features[drawn]
        for row in range(size):
            rank = np.int64(ranks[feature, rows[row]])
            by_rank[at(rank)] = packed[row]
            words[at(rank >> 6)] |= 1 << (rank & 63)
            if sparse:
                summary[at(rank >> 12)] |= 1 << ((rank >> 6) & 63)
        total = place = 0
        for block in range(len(summary)):
            used = summary[block]
            summary[block] = 0
            if not sparse:
                used = -1 if len(words) - 64 * block >= 64 else (1 << (len(words) - 64 * block)) - 1
            while used:
                word = 64 * block + lowest_bit(used)
                used &= used - 1
                bits = words[at(word)]
                words[at(word)] = 0
                while bits:
                    rank = 64 * word + lowest_bit(bits)
                    bits &= bits - 1
                    total += by_rank[at(rank)]
                    sums[at(place)] = total
                    values[at(place)] = ordered[feature, at(rank)]
                    place += 1
        best, cut = full(WIDTH, best_loss), full(WIDTH, np.float32(0))
        for start in range(min_leaf - 1, size - min_leaf, WIDTH):
            loss, _ = _loss(load(sums, start, WIDTH), WIDE_BITS, weight)
            cuts = load(values, start, WIDTH)
            allowed = (cuts < load(values, start + 1, WIDTH)) & (steps < size - min_leaf - start)
            better = allowed & (loss < best)
            best = where(better, loss, best)
            cut = where(better, cuts, cut)
        lowest = smallest(best)
        if lowest < best_loss:
            best_loss, best_feature = lowest, int(feature)
            best_cut = smallest(where(best == lowest, cut, full(WIDTH, np.float32(np.inf))))
    return best_feature, best_cut


@kernel
def split_random(
    columns: np.ndarray,
    features: np.ndarray,
    rows: np.ndarray,
    packed: np.ndarray,
    weight: int,
    min_leaf: int,
    values: np.ndarray,
    state: np.uint64,
) -> tuple[int, np.float32]:
    """Try one cut per feature, drawn evenly between its extremes in the node, as extra trees do."""
    size = len(rows)
    best_gain, best_feature, best_cut = -1.0, -1, np.float32(0)
    for drawn in range(len(features)):
        feature = features[drawn]
        low = high = columns[feature, rows[0]]
        for row in range(size):
            value = columns[feature, rows[row]]
            values[row] = value
            low, high = min(low, value), max(high, value)
        state, bits = advance(state)
        cut = np.float32(low + (np.float64(high) - low) * np.int64(bits >> np.uint64(11)) * 2.0**-53)
        cut = cut if cut < high else low
        total = count = 0
        for row in range(size):
            goes_left = int(values[row] <= cut)
            total += packed[row] & -goes_left
            count += goes_left
        if min_leaf <= count <= size - min_leaf:
            deviation, left = np.float64(total >> WIDE_BITS), total & ((1 << WIDE_BITS) - 1)
            gain = deviation * deviation / (left * (weight - left))
            if gain > best_gain:
                best_gain, best_feature, best_cut = gain, int(feature), cut
    return best_feature, best_cut
