"""The integer tables that the kernels add up.

Every measure follows from a few sums over a window. Six are sums of a term for each pair of pixels, and two
are sums of a term for each bin of the pairs' histogram. The terms are integers, so a running sum is exact
wherever it started. Sums share a 64-bit word where they fit, so that one addition advances several.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

# In the order in which the kernel numbers them.
SUMS = ("pairs", "levels", "squares", "closeness", "gap_squares", "gaps", "count_logs", "count_squares")
_NEEDS = {
    "mean": {"levels"},
    "variance": {"levels", "squares"},
    "homogeneity": {"closeness"},
    "contrast": {"gap_squares"},
    "dissimilarity": {"gaps"},
    "entropy": {"count_logs"},
    "second_moment": {"count_squares"},
    "correlation": {"levels", "squares", "gap_squares"},
}
MEASURES = tuple(_NEEDS)


class Tables(NamedTuple):
    """What the kernel needs for one window size, number of levels and set of measures."""

    pair_terms: np.ndarray  # (word, bin): what a pair adds
    count_steps: np.ndarray  # (word, position): what a bin adds when its count rises by one
    empty_bins: np.ndarray  # (bin,): the position in `count_steps` of a count of zero
    fields: np.ndarray  # (sum, 3): word, shift and mask; the words of pairs come before those of counts
    uniform_logs: np.ndarray  # (pairs,): `count_logs` of a constant window, whose entropy is zero
    closeness_unit: float  # the integers that stand for 1 in the two sums of fractions
    log_unit: float


@lru_cache(maxsize=16)
def build_tables(window: int, levels: int, measures: frozenset[str]) -> Tables:
    """The tables for just these measures. A measure's value does not depend on which others are asked for."""
    most = window * (window - 1)
    needed = {"pairs"}.union(*(_NEEDS[measure] for measure in measures))

    # A bin is an unordered pair of levels. Bin 0 takes the pairs with nodata, and adds nothing.
    high, low = np.tril_indices(levels)
    gap = high - low
    closeness_unit = 2.0**40
    by_pair = {
        "pairs": np.ones_like(gap),
        "levels": high + low,
        "squares": high**2 + low**2,
        "closeness": np.rint(closeness_unit / (1 + gap**2)),
        "gap_squares": gap**2,
        "gaps": gap,
    }
    by_pair = {name: np.append(0, terms) for name, terms in by_pair.items() if name in needed}

    # A count c fills two cells of the symmetric matrix with c, or one on its diagonal with 2c.
    # So the tables of counts have three rows: nodata, unequal levels and equal levels.
    count = np.arange(most + 1)
    weight = np.arange(3)[:, None]
    logs = (weight > 0) * count * np.log(np.maximum(weight * count, 1))
    squares = weight * count**2
    spare_bits = 64 - int(logs.max() + 1).bit_length() - int(squares.max()).bit_length()
    log_unit = 2.0 ** min(max(spare_bits, 24), 40)
    logs = np.rint(logs * log_unit)
    by_count = {"count_logs": logs.ravel(), "count_squares": squares.ravel()}
    by_count = {name: terms for name, terms in by_count.items() if name in needed}

    fields = np.zeros((len(SUMS), 3), np.uint64)
    pair_terms = _pack(by_pair, fields, times=most, first_word=0)
    count_terms = _pack(by_count, fields, times=1, first_word=len(pair_terms))
    return Tables(
        pair_terms=pair_terms,
        count_steps=np.diff(count_terms, axis=1),
        empty_bins=(np.append(0, np.where(gap > 0, 1, 2)) * (most + 1)).astype(np.uint32),
        fields=fields,
        uniform_logs=logs[2].copy(),
        closeness_unit=closeness_unit,
        log_unit=log_unit,
    )


def _pack(sums: dict[str, np.ndarray], fields: np.ndarray, *, times: int, first_word: int) -> np.ndarray:
    """Lay terms side by side in words, with room for `times` the largest, and note where in `fields`."""
    words = np.zeros((len(sums), max(map(len, sums.values()), default=1)), np.uint64)
    used = [0] * len(sums)
    for name, terms in sums.items():
        bits = (int(terms.max()) * times).bit_length()
        word = next(word for word, taken in enumerate(used) if taken + bits <= 64)
        words[word] |= terms.astype(np.uint64) << np.uint64(used[word])
        fields[SUMS.index(name)] = first_word + word, used[word], (1 << bits) - 1
        used[word] += bits
    return words[: np.count_nonzero(used)]
