"""What measuring one height in each block would have cost and saved, on a fully measured trial."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr
from scipy.stats import kstwo

from standmap.config.heights import HeightsSection
from standmap.errors import InputError
from standmap.inventory.heights.curves import Curves
from standmap.inventory.heights.filling import checked_sizes, encode_usable, fill_heights
from standmap.inventory.heights.model import Network, estimate
from standmap.inventory.heights.stems import encode

SETS = ("training", "validation", "generalisation")
CLASS_CENTRES = np.arange(-50, 51, 5)
P_CLASSES = {"< 0.01": 0.01, "< 0.05": 0.05, "< 0.10": 0.1, "< 0.15": 0.15, "< 0.20": 0.2, "≥ 0.20": np.inf}
FEWEST_TO_TEST = 4
MINUTES_PER_DAY = 8 * 60


@dataclass(frozen=True)
class Study:
    sets: np.ndarray
    """Each row's part in the paper's protocol: one of `SETS`, or "" without both a diameter and a height."""
    network: np.ndarray
    """The estimate of the paper's network, for every row in a set."""
    filled: np.ndarray
    """The kept heights, and the chosen method's estimates of the others."""
    summary: dict[str, Any]


def study_heights(
    dbh: ArrayLike,
    height: ArrayLike,
    categories: pd.DataFrame,
    *,
    keep: Literal["first", "random"] = "first",
    blocks: pd.DataFrame | None = None,
    number: ArrayLike | None = None,
    age: ArrayLike | None = None,
    treatment: ArrayLike | None = None,
    minutes: float = 1.0,
    settings: HeightsSection | None = None,
    seed: int = 0,
) -> Study:
    """Keep one height for each combination of `blocks` (default: `categories`), and estimate the others.

    The first tree has the lowest `number`, or else the first row. Residuals are tested within each
    `age` and `treatment`. One height takes `minutes` to measure.

    >>> from standmap.simulation.trial import genetics_trial
    >>> trial = genetics_trial(genotypes=8, blocks=3, ages=[2, 4])
    >>> study = study_heights(trial.dbh, trial.height, trial[["age", "genotype", "block"]])
    >>> study.summary["kept"], study.summary["days_saved"]
    (48, 0.4)
    """
    settings, seed = settings or HeightsSection(), seed % 2**32
    dbh, height = checked_sizes(dbh, height)
    whole = (dbh > 0) & (height > 0)
    kept = np.zeros(len(dbh), bool)
    numbers = np.arange(len(dbh)) if number is None else np.asarray(number, float)
    units = (categories if blocks is None else blocks)[whole]
    kept[whole] = _one_per_block(
        dbh[whole], height[whole], units, numbers[whole] if keep == "first" else None, seed
    )
    hidden = whole & ~kept
    if not hidden.any():
        raise InputError("No block has more than one measured height, so there is nothing to test on.")
    sample = np.where(kept, height, np.nan)

    stems, _ = encode_usable(dbh, sample, categories)
    usable, order = np.flatnonzero(dbh > 0), stems.measured()
    known = stems.take(order)
    paper = Network(known, settings.model_copy(update={"method": "paper"}), seed=seed)
    network = np.full(len(dbh), np.nan)
    network[usable] = estimate(stems, known, Curves(known, "korf"), paper)
    sets = np.where(hidden, "generalisation", "").astype(object)
    held = paper.mlp.held_back(paper.inputs(known), known.height)
    sets[usable[order]] = np.where(held, "validation", "training")

    fills = {
        method: fill_heights(
            dbh, sample, categories, settings=settings.model_copy(update={"method": method}), seed=seed
        )
        for method in ("auto", "curves", "mlp")
    }
    estimates = {method: fill.height for method, fill in fills.items()} | {"paper": network}
    chosen = estimates[settings.method]
    ages, treatments = (
        pd.Categorical(np.full(len(dbh), "all") if labels is None else labels) for labels in (age, treatment)
    )
    summary = {
        "keep": keep,
        "method": settings.method,
        "trees": int(whole.sum()),
        "kept": int(kept.sum()),
        "skipped": int((~whole).sum()),
        "minutes": minutes,
        "days_saved": float(hidden.sum() * minutes / MINUTES_PER_DAY),
        "sets": {name: accuracy(height[sets == name], network[sets == name]) for name in SETS},
        "methods": {name: accuracy(height[hidden], each[hidden]) for name, each in estimates.items()},
        "normality": normality((height - network)[whole], ages[whole], treatments[whole]),
        "ranking": _ranking(
            height[whole], np.where(kept, height, chosen)[whole], ages[whole], treatments[whole]
        ),
        "warnings": fills["auto"].summary["warnings"],
    }
    return Study(sets, np.where(whole, network, np.nan), np.where(kept, height, chosen), summary)


def _one_per_block(
    dbh: np.ndarray, height: np.ndarray, blocks: pd.DataFrame, numbers: np.ndarray | None, seed: int
) -> np.ndarray:
    stems, _ = encode(dbh, height, blocks)
    order = stems.measured()
    ranks = np.random.default_rng(seed).permutation(len(order)) if numbers is None else numbers[order]
    order = order[np.argsort(ranks, kind="stable")]
    return np.isin(np.arange(len(order)), order[np.unique(stems.cell[order], return_index=True)[1]])


def accuracy(observed: np.ndarray, estimated: np.ndarray) -> dict[str, Any]:
    """The paper's statistics, whose residual is 100 (observed - estimated) / observed, and RMSE and bias in m.

    `histogram` has the percentage of trees nearest to each of `CLASS_CENTRES`.
    """
    order = np.lexsort([estimated, observed])
    observed, estimated = observed[order], estimated[order]
    residuals, count = 100 * (observed - estimated) / observed, len(observed)
    classes = np.digitize(residuals, CLASS_CENTRES[:-1] + 2.5)
    varies = np.ptp(observed) > 0 and np.ptp(estimated) > 0
    return {
        "n": count,
        "correlation": float(np.corrcoef(observed, estimated)[0, 1]) if varies else None,
        "standard_error": float(np.sqrt(residuals.var(ddof=1) / count)) if count > 1 else None,
        "rmse": float(np.sqrt(np.mean((estimated - observed) ** 2))),
        "bias": float(np.mean(estimated - observed)),
        "within_10_percent": float(np.mean(np.abs(residuals) <= 10)),
        "histogram": (100 * np.bincount(classes, minlength=len(CLASS_CENTRES)) / count).tolist(),
    }


def normality(residuals: np.ndarray, age: ArrayLike, treatment: ArrayLike) -> list[dict[str, Any]]:
    """A Kolmogorov-Smirnov test of the residuals of each age and treatment against their own normal curve.

    That curve is fitted to them, so the test passes too easily. Lilliefors's, at 5%, allows for it.
    """
    frame = pd.DataFrame({"age": age, "treatment": treatment, "residual": residuals}).sort_values("residual")
    tests = []
    for (age_name, name), group in frame.groupby(["age", "treatment"], observed=True).residual:
        values, count = group.to_numpy(), len(group)
        if count < FEWEST_TO_TEST or not np.ptp(values):
            continue
        ahead = ndtr((values - values.mean()) / values.std(ddof=1)) - np.arange(count) / count
        distance = float(max(ahead.max(), 1 / count - ahead.min()))
        # Stephens (1974) gives Lilliefors's critical value for any sample size.
        passes = distance * (count**0.5 - 0.01 + 0.85 / count**0.5) <= 0.895
        test = {"n": count, "distance": distance, "p": float(kstwo.sf(distance, count)), "lilliefors": passes}
        tests.append({"age": str(age_name), "treatment": str(name), **test})
    return tests


def _ranking(
    observed: np.ndarray, filled: np.ndarray, age: ArrayLike, treatment: ArrayLike
) -> dict[str, float]:
    """By age, Spearman's correlation of the treatments' true and filled mean heights: what selection uses."""
    frame = pd.DataFrame({"age": age, "treatment": treatment, "observed": observed, "filled": filled})
    means = frame.groupby(["age", "treatment"], observed=True).mean().round(9)
    return {
        str(name): float(part.observed.corr(part.filled, method="spearman"))
        for name, part in means.groupby("age", observed=True)
        if part.nunique().min() > 2
    }
