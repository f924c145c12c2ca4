"""The page of a fitted equation."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from standmap.inventory.allometry import Allometry
from standmap.report.figures import INK, agreement, dots, embed, log_scale
from standmap.report.page import write_page


def write_allometry_page(
    fit: Allometry,
    sizes: Mapping[str, np.ndarray],
    measured: np.ndarray,
    path: Path,
    *,
    unit: str,
    **context: Any,
) -> None:
    """`sizes` holds the diameters and perhaps the heights, by their label. `context` fills the template."""
    residuals = np.log(measured * fit.correction / fit.estimates)

    def draw_fit(figure: Figure) -> None:
        plain, logs, quantiles = figure.subplots(1, 3)
        agreement(plain, measured, fit.estimates, unit=unit)
        agreement(logs, measured, fit.estimates, unit=unit, log=True)
        dots(quantiles, ndtri((np.arange(fit.n) + 0.5) / fit.n), np.sort(fit.studentised))
        quantiles.axline((0, 0), slope=1, color=INK, linewidth=0.8)
        plain.set(title="As measured")
        logs.set(title="On logarithmic axes")
        quantiles.set(title="Normality", xlabel="Normal quantile", ylabel="Studentised residual")

    def draw_residuals(figure: Figure) -> None:
        against = {f"Estimated ({unit})": fit.estimates, **sizes}
        panels = figure.subplots(1, len(against), sharey=True)
        for axes, (label, values) in zip(panels, against.items(), strict=True):
            dots(axes, values, residuals)
            axes.axhline(0, color=INK, linewidth=0.8)
            axes.set(xlabel=label)
            log_scale(axes, "x")
        panels[0].set_ylabel("Residual of ln")

    write_page(
        "allometry.html",
        path,
        **context,
        fit=fit,
        unit=unit,
        ranges={label: (values.min(), values.max()) for label, values in sizes.items()},
        agreement=embed(draw_fit, alt="Observed against estimated values, and a normal quantile plot"),
        residuals=embed(draw_residuals, alt="Residuals against the estimate and each size", height=2.8),
    )
