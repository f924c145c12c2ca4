"""A simulated eucalyptus progeny trial, shaped like that of the eucalyptus heights paper."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def genetics_trial(
    *,
    genotypes: int = 215,
    blocks: int = 10,
    trees_per_plot: int = 5,
    ages: Sequence[float] = (2.0, 3.1, 3.6, 4.0, 5.3),
    rows: int | None = 36_793,
    seed: int = 0,
) -> pd.DataFrame:
    """A fully measured trial: `age`, `genotype`, `block`, `tree`, `dbh` (cm) and `height` (m).

    Genotypes, blocks, plots and trees each differ in vigour and in slenderness, and keep those differences
    as they age. Weak trees die first, until at most `rows` measurements are left. The defaults give the
    size and roughly the diameters and heights of the paper's progeny test.

    >>> trial = genetics_trial()
    >>> len(trial), trial.genotype.nunique(), round(trial.dbh.mean()), round(trial.height.mean())
    (36793, 215, 13, 19)
    """
    random = np.random.default_rng(seed)
    shape = (len(ages), genotypes, blocks, trees_per_plot)
    occasion, genotype, block, tree = np.indices(shape).reshape(4, -1)
    age = np.asarray(ages, float)[occasion]

    def effect(sd: float, *axes: int) -> np.ndarray:
        """A normal draw for each combination of some axes of the design."""
        sizes = [size if axis in axes else 1 for axis, size in enumerate(shape)]
        return np.broadcast_to(random.normal(0, sd, sizes), shape).ravel()

    site = effect(0.025, 2) + effect(0.03, 1, 2)
    vigour = effect(0.09, 1) + site + effect(0.22, 1, 2, 3)
    # Competition widens the gap between strong and weak trees.
    size = np.exp(vigour * (age / 3.5) ** 0.3 + effect(0.02, 0, 1, 2, 3))
    dbh = 17.5 * (1 - np.exp(-0.33 * age)) * size
    slenderness = effect(0.04, 1) + effect(0.01, 0, 1) + site + effect(0.04, 1, 2, 3)
    curve = np.exp((0.55 + effect(0.06, 1)) * (1 - 1 / size))
    height = 1.3 + 30 * (1 - np.exp(-0.32 * age)) ** 1.35 * curve * np.exp(slenderness)
    height += effect(0.7, 0, 1, 2, 3)

    frailty = effect(1, 1, 2, 3) - 2 * vigour + 0.15 * age
    alive = np.sort(np.argsort(frailty, kind="stable")[:rows])
    columns = {
        "age": age,
        "genotype": np.array([f"G{number + 1:03}" for number in range(genotypes)])[genotype],
        "block": block + 1,
        "tree": tree + 1,
        "dbh": dbh.round(1),
        "height": height.clip(1.5).round(1),
    }
    return pd.DataFrame({name: values[alive] for name, values in columns.items()})
