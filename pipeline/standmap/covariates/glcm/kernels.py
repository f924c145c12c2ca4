"""The compiled loops: pairs of pixels to bins, bins to window sums, and sums to measures.

Indices that are read from arrays are unsigned, which spares numba a test for negative ones.
"""

import numpy as np

from standmap.compiled import inlined, kernel
from standmap.covariates.glcm.tables import Tables

# The orders of `tables.SUMS` and `tables.MEASURES`.
PAIRS, LEVELS, SQUARES, CLOSENESS, GAP_SQUARES, GAPS, COUNT_LOGS, COUNT_SQUARES = range(8)
MEAN, VARIANCE, HOMOGENEITY, CONTRAST, DISSIMILARITY, ENTROPY, SECOND_MOMENT, CORRELATION = range(8)


@kernel
def measure_rows(
    grey: np.ndarray, window: int, tables: Tables, measures: np.ndarray, out: np.ndarray, first_row: int
) -> None:
    """Fill `out[:, first_row:]` with the numbered measures of every whole window of `grey`."""
    width = out.shape[2]
    pair_words, count_words = len(tables.pair_terms), len(tables.count_steps)
    # The bins of the last `window + 1` rows, in a ring. Rows above the image hold nodata.
    ring = window + 1
    # Rows take an odd number of cache lines, or those of a column would evict each other.
    bins = np.zeros((4, ring, 32 * ((grey.shape[1] + 31) // 32 | 1)), np.uint16)
    columns = np.zeros((4, pair_words, grey.shape[1]), np.uint64)
    running = np.zeros(grey.shape[1] + 1, np.uint64)
    sums = np.zeros((pair_words + count_words, width), np.uint64)
    histogram = tables.empty_bins.copy()
    totals = np.zeros((len(measures), width))
    directions = np.zeros(width)

    for row in range(len(grey)):
        top = row - window + 1
        for direction in range(4):
            # East, south, south-east and south-west. A pair is filed under its lower row and left column.
            down, across = min(direction, 1), int(direction != 1)
            if row < down:
                continue
            height, span = window - down, window - across
            entering, leaving = bins[direction, row % ring], bins[direction, (row - height) % ring]
            upper, lower = (across, 0) if direction == 3 else (0, across)
            _bin_pairs(grey[row - down, upper:], grey[row, lower:], entering)
            for word in range(pair_words):
                _move_down(entering, leaving, tables.pair_terms[word], columns[direction, word], running)
                _subtract(running[span:], running, sums[word])
            if top < 0:
                continue
            for word in range(count_words):
                _slide(
                    bins[direction],
                    top + down,
                    height,
                    span,
                    tables.count_steps[word],
                    tables.empty_bins,
                    histogram,
                    sums[pair_words + word],
                )
            _add_direction(sums, tables, measures, totals, directions)
        if top >= 0:
            for index in range(len(measures)):
                _average(totals[index], directions, out[index, first_row + top])
            directions[:] = 0


@kernel
def _bin_pairs(first: np.ndarray, second: np.ndarray, bins: np.ndarray) -> None:
    for x in range(min(len(first), len(second))):
        low, high = min(first[x], second[x]), max(first[x], second[x])
        bins[x] = (np.uint16(high * (high + 1)) >> 1) + low + 1 if low >= 0 else 0


@kernel
def _move_down(
    entering: np.ndarray, leaving: np.ndarray, terms: np.ndarray, columns: np.ndarray, running: np.ndarray
) -> None:
    """Move each column's sum down a row, and accumulate the columns. Overflow cancels in differences."""
    total = np.uint64(0)
    for x in range(len(columns)):
        column = columns[x] + terms[entering[x]] - terms[leaving[x]]
        columns[x] = column
        total += column
        running[x + 1] = total


@kernel
def _subtract(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    for x in range(len(out)):
        out[x] = first[x] - second[x]


@kernel
def _slide(
    bins: np.ndarray,
    top: int,
    height: int,
    span: int,
    steps: np.ndarray,
    empty: np.ndarray,
    histogram: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Slide a histogram along a row of windows, following a sum over its bins' counts."""
    one = np.uint32(1)
    for index in range(len(empty)):
        histogram[index] = empty[index]
    # The window takes all of the ring but a row or two, as two runs of rows.
    start = top % len(bins)
    stop = start + height
    runs = ((start, min(stop, len(bins))), (0, max(stop - len(bins), 0)))
    total = np.uint64(0)
    for x in range(span):
        for first, last in runs:
            for y in range(np.uint64(first), np.uint64(last)):
                new = bins[y, x]
                total += steps[histogram[new]]
                histogram[new] += one
    sums[0] = total
    for x in range(len(sums) - 1):
        ahead = np.uint64(x + span)
        for first, last in runs:
            for y in range(np.uint64(first), np.uint64(last)):
                old, new = bins[y, x], bins[y, ahead]
                position = histogram[old] - one
                histogram[old] = position
                total -= steps[position]
                position = histogram[new]
                histogram[new] = position + one
                total += steps[position]
        sums[x + 1] = total


@inlined
def _field(sums: np.ndarray, tables: Tables, name: int) -> tuple:
    return sums[tables.fields[name, 0]], tables.fields[name, 1], tables.fields[name, 2]


@kernel
def _add_direction(
    sums: np.ndarray, tables: Tables, measures: np.ndarray, totals: np.ndarray, directions: np.ndarray
) -> None:
    """Add one direction's measures to the totals. A direction without pairs adds zero."""
    width = len(directions)
    # The count of pairs leads the first word, and never needs 32 bits.
    pairs, pairs_mask = sums[0], tables.fields[PAIRS, 2] & np.uint64(0x7FFFFFFF)
    for x in range(width):
        directions[x] += 1.0 if pairs[x] & pairs_mask else 0.0

    for index in range(len(measures)):
        measure, total = measures[index], totals[index]
        if measure in (VARIANCE, CORRELATION):
            levels, levels_shift, levels_mask = _field(sums, tables, LEVELS)
            squares, squares_shift, squares_mask = _field(sums, tables, SQUARES)
            gaps, gaps_shift, gaps_mask = _field(sums, tables, GAP_SQUARES)
            levels_mask &= np.uint64(0x7FFFFFFF)
            for x in range(width):
                cells = (pairs[x] & pairs_mask) << np.uint64(1)
                level_sum = levels[x] >> levels_shift & levels_mask
                # The variance times cells squared, in integers so that nothing cancels.
                spread = float(cells * (squares[x] >> squares_shift & squares_mask) - level_sum * level_sum)
                size = float(np.int32(cells))
                if measure == VARIANCE:
                    total[x] += spread / max(size * size, 1.0)
                else:
                    # In a symmetric matrix, correlation is 1 - contrast / (2 variance).
                    gap_sum = float(gaps[x] >> gaps_shift & gaps_mask)
                    total[x] += min(size, 1.0) - size * gap_sum / max(spread, 1.0)
        elif measure == ENTROPY:
            words, shift, mask = _field(sums, tables, COUNT_LOGS)
            uniform, unit = tables.uniform_logs, tables.log_unit
            for x in range(width):
                count = pairs[x] & pairs_mask
                logs = float(np.int64(words[x] >> shift & mask))
                total[x] += (uniform[count] - logs) / (max(float(np.int32(count)), 1.0) * unit)
        else:
            if measure == MEAN:
                name, unit = LEVELS, 2.0
            elif measure == HOMOGENEITY:
                name, unit = CLOSENESS, tables.closeness_unit
            elif measure == CONTRAST:
                name, unit = GAP_SQUARES, 1.0
            elif measure == DISSIMILARITY:
                name, unit = GAPS, 1.0
            else:
                name, unit = COUNT_SQUARES, 2.0
            words, shift, mask = _field(sums, tables, name)
            for x in range(width):
                size = max(float(np.int32(pairs[x] & pairs_mask)), 1.0)
                divisor = size * size if measure == SECOND_MOMENT else size
                total[x] += float(words[x] >> shift & mask) / (divisor * unit)


@kernel
def _average(total: np.ndarray, directions: np.ndarray, out: np.ndarray) -> None:
    """Hand over the mean of the directions, NaN where there are none, and clear the total."""
    for x in range(len(out)):
        out[x] = total[x] / directions[x]
        total[x] = 0.0
