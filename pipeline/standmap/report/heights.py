"""The page of a height study."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from standmap.inventory.heights.study import CLASS_CENTRES, P_CLASSES, Study
from standmap.report.figures import GREEN, INK, agreement, dots, embed
from standmap.report.page import write_page

METHOD_NAMES = {
    "auto": "curves and network, blended",
    "curves": "pooled curves",
    "mlp": "five networks with weight decay",
    "paper": "the paper's network",
}


def write_study_page(
    study: Study,
    dbh: np.ndarray,
    height: np.ndarray,
    path: Path,
    *,
    source: str,
    blocks: Sequence[str],
    age: str | None,
    treatment: str | None,
) -> None:
    hidden = study.sets == "generalisation"
    observed, estimated = height[hidden], study.filled[hidden]

    def draw_agreement(figure: Figure) -> None:
        left, right = figure.subplots(1, 2, width_ratios=[1, 1.5])
        agreement(left, observed, estimated, unit="m")
        dots(right, dbh[hidden], 100 * (observed - estimated) / observed)
        right.axhline(0, color=INK, linewidth=0.8)
        right.axhspan(-10, 10, color=GREEN, alpha=0.07, linewidth=0)
        left.set(title="Heights")
        right.set(title="Residuals", xlabel="Diameter (cm)", ylabel="Residual (%)")

    def draw_histograms(figure: Figure) -> None:
        panels = figure.subplots(1, 3, sharey=True)
        for axes, (name, scores) in zip(panels, study.summary["sets"].items(), strict=True):
            axes.bar(CLASS_CENTRES, scores["histogram"], width=4.4)
            axes.set(title=name.capitalize(), xlabel="Residual (%)")
        panels[0].set_ylabel("Trees (%)")

    write_page(
        "heights.html",
        path,
        **study.summary,
        source=source,
        blocks=blocks,
        age=age,
        treatment=treatment,
        method_names=METHOD_NAMES,
        p_classes=[f"p {name}" for name in P_CLASSES],
        normality_by_age=normality_by_age(study.summary["normality"]),
        agreement=embed(draw_agreement, alt="Observed against estimated heights, and residuals", height=3.6),
        histograms=embed(draw_histograms, alt="Histograms of the residuals of each set", height=2.6),
    )


def normality_by_age(tests: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The tests counted by p-value, for each age and then for all."""
    ages: dict[str, list[dict[str, Any]]] = {}
    for test in tests:
        ages.setdefault(test["age"], []).append(test)
    rows = []
    for age, own in [*ages.items(), *[("All", tests)] * (len(ages) > 1)]:
        p = np.array([test["p"] for test in own])
        counts = np.bincount(np.digitize(p, list(P_CLASSES.values())), minlength=len(P_CLASSES))
        shares = {"passed": np.mean(p >= 0.05), "lilliefors": np.mean([test["lilliefors"] for test in own])}
        rows.append({"age": age, "tests": len(own), "counts": counts.tolist(), **shares})
    return rows
