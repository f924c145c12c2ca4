"""How alike a model's errors are in nearby places."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

MOST_ROWS = 400
RANGES = 8
SHARES = np.linspace(0.025, 0.975, 20)


@dataclass(eq=False)
class Correlation:
    """Between two different cells: the sum of share x exp(-distance / range)."""

    ranges: np.ndarray
    shares: np.ndarray

    @classmethod
    def fit(
        cls, errors: np.ndarray, points: np.ndarray, groups: np.ndarray, *, cell: float, seed: int
    ) -> "Correlation":
        """Average over exponential models by their restricted likelihood. `points` are in metres.

        A survey seldom pins down one range, and the best-fitting one alone would understate the error of a total.
        """
        # Whole groups are kept, since only they show what happens at short distances.
        rows = np.argsort(np.random.default_rng(seed).permutation(groups.max() + 1)[groups], kind="stable")[
            :MOST_ROWS
        ]
        errors, distances, count = errors[rows], cdist(points[rows], points[rows]), len(rows)
        ranges = np.geomspace(cell, max(distances.max() / 3, 2 * cell), RANGES)
        if not np.ptp(errors):
            return cls(ranges, np.zeros(RANGES))
        logs = np.empty((RANGES, len(SHARES)))
        for place, length in enumerate(ranges):
            values, vectors = np.linalg.eigh(np.exp(-distances / length))
            turned, ones = errors @ vectors, vectors.sum(axis=0)
            inverse = 1 / (1 - SHARES[:, None] + SHARES[:, None] * values)
            information = inverse @ ones**2
            squares = inverse @ turned**2 - (inverse @ (ones * turned)) ** 2 / information
            logs[place] = (
                np.log(inverse).sum(axis=1) - np.log(information) - (count - 1) * np.log(squares)
            ) / 2
        weights = np.exp(logs - logs.max())
        return cls(ranges, weights @ SHARES / weights.sum())

    def at(self, distances: np.ndarray) -> np.ndarray:
        # A table is much quicker than eight exponentials per pair.
        steps = np.append(0, np.geomspace(self.ranges[0] / 20, self.ranges[-1] * 15, 200))
        return np.interp(distances, steps, np.exp(-steps[:, None] / self.ranges) @ self.shares, right=0)

    def mean_covariance(self, points: np.ndarray, others: np.ndarray, sds: np.ndarray) -> np.ndarray:
        """Of an error with SD 1 at each point with the mean error at the others."""
        batches = np.array_split(points, -(-len(points) // 1000))
        return np.concatenate([(self.at(cdist(batch, others)) * sds).mean(axis=1) for batch in batches])

    def mean_variance(self, sds: np.ndarray, points: np.ndarray, *, population: float) -> float:
        """The variance of the mean error of `population` cells, from a random sample of them."""
        count = len(sds)
        own = float(np.mean(sds**2))
        if count < 2 or population <= 1:
            return own
        between = (sds @ self.at(cdist(points, points)) @ sds - self.shares.sum() * count * own) / (
            count * (count - 1)
        )
        return own / population + max(float(between), 0) * (1 - 1 / population)
