"""The median or the commonest of the values that overlap on each pixel."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from standmap.compiled import kernel
from standmap.grid import Grid

# Pixels sorted at once: few enough that a deep pile of them stays in the processor's cache.
LANES = 256


def middle_of(
    window: Grid, parts: list[Grid], layers: Iterable[np.ndarray], *, commonest: bool = False
) -> np.ndarray:
    """Join layers that each cover a part of the window. They are taken one at a time, so pass a generator."""
    if len(parts) == 1 and parts[0].shape == window.shape:
        return next(iter(layers))
    # Known values are piled up per pixel, so memory follows the depth of overlap, not the number of layers.
    depth = np.zeros(window.shape, np.int32)
    for part in parts:
        depth[part.slices(window)] += 1
    pile = np.empty((depth.max(initial=1), *window.shape), np.float32)
    depth[:] = 0
    for part, layer in zip(parts, layers, strict=True):
        _pile_up(np.ascontiguousarray(layer), part.row - window.row, part.column - window.column, pile, depth)
    values = np.empty(window.shape, np.float32)
    _middle_values(pile.reshape(len(pile), -1), depth.ravel(), _network(len(pile)), commonest, values.ravel())
    return values


@lru_cache
def _network(count: int) -> np.ndarray:
    """Batcher's merge exchange: pairs of places which, put in order one after another, sort any values."""
    pairs = []
    powers = [2**bit for bit in reversed(range((count - 1).bit_length()))]
    for power in powers:
        for gap, side in [(power, 0), *((larger - power, power) for larger in powers if larger > power)]:
            pairs += [(place, place + gap) for place in range(count - gap) if place & power == side]
    return np.array(pairs, np.int64).reshape(-1, 2)


@kernel
def _pile_up(values: np.ndarray, top: int, left: int, pile: np.ndarray, depth: np.ndarray) -> None:
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value, level = values[row, column], depth[top + row, left + column]
            pile[level, top + row, left + column] = value
            depth[top + row, left + column] = level + (value == value)


@kernel
def _middle_values(
    pile: np.ndarray, depth: np.ndarray, network: np.ndarray, commonest: bool, out: np.ndarray
) -> None:
    # A network makes the same exchanges for every pixel, so many are sorted by each instruction.
    ordered = np.zeros((len(pile), LANES), np.float32)
    for start in range(0, len(out), LANES):
        counts = depth[start : start + LANES]
        deepest = counts.max()
        for level in range(deepest):
            line, lanes = pile[level, start : start + LANES], ordered[level]
            for lane in range(len(counts)):
                value = line[lane]
                lanes[lane] = value if level < counts[lane] else np.float32(np.inf)
        for pair in range(len(network)):
            if network[pair, 1] < deepest:
                lower, upper = ordered[network[pair, 0]], ordered[network[pair, 1]]
                for lane in range(len(counts)):
                    first, second = lower[lane], upper[lane]
                    lower[lane] = first if first < second else second
                    upper[lane] = second if first < second else first
        for lane in range(len(counts)):
            count = counts[lane]
            if count == 0:
                out[start + lane] = np.nan
            elif commonest:
                run, longest = 0, 0
                for place in range(count):
                    run = run + 1 if place and ordered[place, lane] == ordered[place - 1, lane] else 1
                    if run > longest:
                        longest, out[start + lane] = run, ordered[place, lane]
            else:
                out[start + lane] = (ordered[(count - 1) // 2, lane] + ordered[count // 2, lane]) / 2
