"""The page that compares selectors and models."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from standmap.report.figures import GREEN, INK, MUTED, agreement, embed
from standmap.report.page import write_page
from standmap.validation.comparison import Comparison

MOST_DRAWN = 60
MOST_FEATURES = 8


def write_compare_page(
    comparisons: dict[tuple[str, str], Comparison], path: Path, *, note: str | None
) -> None:
    """`comparisons` are by target and the name of the validation."""
    several = len({validation for _, validation in comparisons}) > 1
    sections = [
        _section(comparison) | {"title": f"{target}: {validation}" if several else target}
        for (target, validation), comparison in comparisons.items()
    ]
    write_page("compare.html", path, sections=sections, note=note)


def _section(comparison: Comparison) -> dict[str, Any]:
    table, best = comparison.table, comparison.best
    unit, drawn = best.samples.unit, table.head(MOST_DRAWN)
    worse = (table["rmse_over_best_lower"] > 0).to_numpy()
    chosen = {selector: comparison.chosen(selector) for selector, _ in comparison.results}
    # One wild model must not squeeze the rest against the axis.
    reach = (
        min(drawn["rmse_over_best_upper"].fillna(drawn["rmse_over_best"]).max(), table["baseline_rmse"][0])
        or 1
    )

    def draw_differences(figure: Figure) -> None:
        axes, places = figure.subplots(), np.arange(len(drawn))
        colours = np.where(worse[: len(drawn)], MUTED, GREEN)
        ends = drawn[["rmse_over_best_lower", "rmse_over_best_upper"]].clip(-reach, reach).to_numpy().T
        axes.hlines(places, ends[0], ends[1], colors=colours.tolist(), linewidth=1.4)
        for beyond, marker in (
            (drawn["rmse_over_best"] <= reach, "o"),
            (drawn["rmse_over_best"] > reach, ">"),
        ):
            excess = drawn["rmse_over_best"][beyond].clip(upper=reach)
            axes.scatter(excess, places[beyond], s=22, c=colours[beyond], marker=marker, zorder=3)
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.set_yticks(places, [f"{row.selector:.40} · {row.model:.30}" for row in drawn.itertuples()])
        axes.set(ylim=(len(drawn) - 0.5, -0.5), xlabel="RMSE over the best" + f" ({unit})" * bool(unit))

    def draw_best(figure: Figure) -> None:
        agreement(
            figure.subplots(), best.observed[best.held], best.predicted[best.held], unit=unit or "no unit"
        )

    return {
        "unit": unit,
        "rows": table.assign(worse=worse).to_dict("records"),
        "rivals": int((~worse).sum()) - 1,
        "scheme": max(table["scheme"], key=len),
        "decimals": max(0, 4 - len(str(int(table["baseline_rmse"][0])))),
        "candidates": len(best.samples.features),
        "folds": len(best.fits),
        "chosen": {
            selector: {
                "features": list(shares.items())[:MOST_FEATURES],
                "more": max(0, len(shares) - MOST_FEATURES),
            }
            for selector, shares in chosen.items()
            if len(shares) < len(best.samples.features) or min(shares.values()) < 1
        },
        "differences": embed(
            draw_differences, alt="Each pair's RMSE over the best", height=0.8 + 0.21 * len(drawn)
        ),
        "agreement": embed(draw_best, alt="Observed against held-out predictions", height=3.8, width=4.2),
    }
