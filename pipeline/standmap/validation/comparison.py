"""Selectors and models on the same folds, and how sure their differences are."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from standmap.config.methods import MethodSection
from standmap.method.fitted import Method
from standmap.progress import progress
from standmap.validation.crossvalidate import Validated, cross_validate_models
from standmap.validation.metrics import rmse_difference
from standmap.validation.plan import Plan

SCORES = ("rmse", "rrmse", "bias", "mae", "mre", "r2", "r2_pearson", "skill")


@dataclass(frozen=True)
class Comparison:
    """One target under one validation."""

    # By the names of selector and model.
    results: dict[tuple[str, str], Validated]

    @cached_property
    def best(self) -> Validated:
        return min(
            self.results.values(), key=lambda result: np.nanmean((result.predicted - result.observed) ** 2)
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each pair, from the lowest RMSE up."""
        best, rows = self.best, []
        units = best.samples.groups if best.folds.clusters is None else best.folds.clusters
        for (selector, model), result in self.results.items():
            scores = result.scores()
            excess, margin = rmse_difference(result.observed, result.predicted, best.predicted, units)
            rows.append(
                {
                    "selector": selector,
                    "model": model,
                    "features": np.mean([len(fit.features) for fit in result.fits]),
                    **{key: scores[key] for key in SCORES},
                    "rmse_over_best": excess,
                    "rmse_over_best_lower": excess - margin,
                    "rmse_over_best_upper": excess + margin,
                    "baseline_rmse": scores["baseline"]["rmse"],
                    # Medians, as the first fit also loads libraries.
                    "selection_seconds": round(np.median([fit.selection_seconds for fit in result.fits]), 3),
                    "model_seconds": round(np.median([fit.model_seconds for fit in result.fits]), 3),
                    "held_out": scores["held_out"],
                    "scheme": scores["scheme"],
                }
            )
        table = pd.DataFrame(rows).astype({"rrmse": float, "mre": float})
        return table.sort_values("rmse", kind="stable", ignore_index=True)

    def chosen(self, selector: str) -> dict[str, float]:
        """The share of folds in which some model used each feature after this selector, the highest first."""
        folds = list(
            zip(*(result.fits for (own, _), result in self.results.items() if own == selector), strict=True)
        )
        counts = Counter(
            name for fits in folds for name in sorted({name for fit in fits for name in fit.features})
        )
        return {name: count / len(folds) for name, count in counts.most_common()}


def compare_methods(
    plan: Plan,
    selectors: Mapping[str, MethodSection],
    models: Mapping[str, MethodSection],
    *,
    seed: int,
    workers: int,
) -> Comparison:
    samples, folds = plan.independent or (plan.samples, plan.folds)
    nested = plan.nested or plan.independent is not None
    results: dict[tuple[str, str], Validated] = {}
    fits = len(selectors) * len(models) * (int(folds.numbers.max()) + 1)
    with progress(f"Comparing for {samples.name}", fits) as advance:
        for name, selection in selectors.items():
            methods = [Method(selection, model, seed) for model in models.values()]
            found = cross_validate_models(
                samples, methods, folds, workers=workers, nested=nested, advance=advance
            )
            results |= {(name, model): result for model, result in zip(models, found, strict=True)}
    return Comparison(results)
