"""The exact distance from each of many cells to its nearest training row.

Rows are kept in small boxes. Most boxes are ruled out by their bounds and most of the rest after the first few
features, and what is left runs on whole vectors, which a k-d tree's walk does not.
"""

from typing import NamedTuple

import numpy as np

from standmap.compiled import inlined, kernel

BOX_ROWS = 32
# Features looked at before asking whether a box can still hold the nearest row.
STRIDE = 8
NO_FOLD = -1


class Boxes(NamedTuple):
    # By box, feature and row. Put the features that vary most first.
    rows: np.ndarray
    folds: np.ndarray
    # By leading feature and box.
    lows: np.ndarray
    highs: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, folds: np.ndarray | None = None) -> "Boxes":
        members, waiting = [], [np.arange(len(rows))]
        while waiting:
            part = waiting.pop()
            if len(part) <= BOX_ROWS:
                members.append(np.resize(part, BOX_ROWS))
                continue
            widest = rows[part, :STRIDE].std(axis=0).argmax()
            half = -(-len(part) // (2 * BOX_ROWS)) * BOX_ROWS
            waiting += np.split(part[np.argsort(rows[part, widest], kind="stable")], [half])
        boxed = np.ascontiguousarray(rows[np.array(members)].transpose(0, 2, 1), np.float32)
        folds = np.zeros(len(rows), np.int64) if folds is None else folds.astype(np.int64)
        leading = boxed[:, :STRIDE]
        return cls(
            boxed, folds[np.array(members)], leading.min(axis=2).T.copy(), leading.max(axis=2).T.copy()
        )

    def distances(self, points: np.ndarray, folds: np.ndarray | None = None) -> np.ndarray:
        """With `folds`, each point ignores the rows of its own fold."""
        own = np.full(len(points), NO_FOLD, np.int64) if folds is None else folds.astype(np.int64)
        squares = np.empty(len(points), np.float32)
        _nearest(*self, np.ascontiguousarray(points, np.float32), own, squares)
        return np.sqrt(squares)


@inlined
def _least(squares: np.ndarray) -> np.int32:
    """Floats from zero up sort as their bits do, and a minimum of integers is vectorised."""
    bits = squares.view(np.int32)
    least = bits[0]
    for place in range(len(bits)):
        least = min(least, bits[place])
    return np.int32(least)


@kernel
def _nearest(
    rows: np.ndarray,
    folds: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    points: np.ndarray,
    own_folds: np.ndarray,
    out: np.ndarray,
) -> None:
    boxes, features, size = rows.shape
    bounds, sums = np.empty(boxes, np.float32), np.empty(size, np.float32)
    bound_bits, out_bits = bounds.view(np.int32), out.view(np.int32)
    zero, endless = np.float32(0), np.float32(np.inf)
    for point in range(len(points)):
        for box in range(boxes):
            bounds[box] = zero
        for feature in range(len(lows)):
            value = points[point, feature]
            for box in range(boxes):
                gap = max(max(lows[feature, box] - value, value - highs[feature, box]), zero)
                bounds[box] += gap * gap
        out[point] = endless
        closest, first = _least(bounds), 0
        while bound_bits[first] != closest:
            first += 1
        for turn in range(boxes):
            # The closest box goes first, and box 0 takes its turn.
            box = first if turn == 0 else 0 if turn == first else turn
            if bound_bits[box] >= out_bits[point]:
                continue
            own = own_folds[point]
            for row in range(size):
                sums[row] = endless if folds[box, row] == own else zero
            least = np.int32(0)
            for start in range(0, features, STRIDE):
                for feature in range(start, min(start + STRIDE, features)):
                    value = points[point, feature]
                    for row in range(size):
                        gap = rows[box, feature, row] - value
                        sums[row] += gap * gap
                least = _least(sums)
                if least >= out_bits[point]:
                    break
            out_bits[point] = min(out_bits[point], least)
