"""Figures that show how a model was chosen and how it errs."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from standmap.report.figures import GREEN, INK, ORANGE, agreement, dots

MOST_BARS = 15
CLASSES = 5


def draw_errors(figure: Figure, observed: np.ndarray, predicted: np.ndarray, unit: str) -> None:
    both, residuals, classes = figure.subplots(1, 3)
    agreement(both, observed, predicted, unit=unit)
    both.set(title="Observed against predicted", xlabel=f"Predicted ({unit})")
    dots(residuals, predicted, predicted - observed)
    residuals.set(title="Residuals", xlabel=f"Predicted ({unit})", ylabel="Predicted − observed")
    edges = np.unique(np.quantile(observed, np.linspace(0, 1, CLASSES + 1)))
    errors = (
        pd.Series(predicted - observed).groupby(np.searchsorted(edges[1:-1], observed)).agg(["mean", "sem"])
    )
    labels = [f"{edges[at]:.3g}–\n{edges[min(at + 1, len(edges) - 1)]:.3g}" for at in errors.index]
    classes.bar(
        range(len(errors)),
        errors["mean"],
        yerr=2 * errors["sem"].fillna(0),
        color=GREEN,
        ecolor=INK,
        tick_label=labels,
    )
    classes.set(title="Bias by class", xlabel=f"Observed ({unit})", ylabel="Mean of predicted − observed")
    for axes in (residuals, classes):
        axes.axhline(0, color=INK, linewidth=0.8)


def draw_importance(figure: Figure, importance: dict[str, float], bagged: dict[str, Any], unit: str) -> None:
    own, forest = figure.subplots(1, 2)
    _bars(own, importance)
    own.set(title="Importance in this model", xlabel=f"Change when shuffled ({unit})")
    _bars(forest, bagged["inc_mse"])
    forest.set(title="Out of bag" if bagged["own"] else "In a random forest", xlabel="%IncMSE")


def _bars(axes: Axes, values: dict[str, float]) -> None:
    top = pd.Series(values).nlargest(MOST_BARS)[::-1]
    axes.barh(range(len(top)), top, color=GREEN, tick_label=[name[-36:] for name in top.index])
    axes.grid(axis="y", visible=False)


def draw_search(figure: Figure, selection: dict[str, Any], bagged: dict[str, Any], unit: str) -> None:
    steps = pd.DataFrame(selection.get("front") or selection.get("path") or [])
    trees, path = figure.subplots(1, 2)
    trees.plot(np.arange(len(bagged["mse_by_trees"])) + 1, np.sqrt(bagged["mse_by_trees"]))
    trees.set(title="Error against trees", xlabel="Trees", ylabel=f"Out-of-bag RMSE ({unit})")
    if not {"n_features", "mse"} <= set(steps):
        path.remove()
        return
    across = "generation" if "generation" in steps else "n_features"
    path.plot(steps[across], np.sqrt(steps["mse"]), marker="o", markersize=3)
    title = "Front of error against features" if selection.get("front") else "Selection path"
    path.set(
        title=title, xlabel="Generation" if across == "generation" else "Features", ylabel=f"RMSE ({unit})"
    )
    path.xaxis.set_major_locator(MaxNLocator(integer=True))
    if across == "generation":
        counts = path.twinx()
        counts.plot(steps[across], steps["n_features"], color=ORANGE)
        counts.set_ylabel("Features", color=ORANGE)
        counts.grid(visible=False)
