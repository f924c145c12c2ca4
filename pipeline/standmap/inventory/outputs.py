"""Writing the training table and the fate of every plot."""

import warnings
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely

from standmap.covariates.stack import Stack
from standmap.inventory.training import Training
from standmap.tables import write_csv


def write_training(training: Training, path: Path) -> None:
    write_csv(training.table, path)


def plots_in_area(training: Training, stack: Stack) -> np.ndarray:
    """Which plots lie in the mapped area. The others still train the model if the covariates reach them."""
    assert training.placement is not None
    grid, x, y = stack.grid, training.placement.x, training.placement.y
    rows, columns = np.floor(grid.positions(x, y))
    inside = (rows >= grid.row) & (rows < grid.row + grid.height)
    inside &= (columns >= grid.column) & (columns < grid.column + grid.width)
    if stack.area.boundary is not None:
        inside &= shapely.intersects_xy(stack.area.boundary, x, y)
    inside[inside] = stack.area.on_mask_at(grid, rows[inside], columns[inside])
    return np.asarray(inside)


def write_plots(training: Training, stack: Stack | None, extra: pd.DataFrame, path: Path) -> None:
    """Every plot read, where its file puts it. `extra` has more columns, by row of the training table."""
    plots, used = training.plots, training.plot_rows >= 0
    frame = plots.frame[["plot_id", "row", "group"]].assign(
        status=np.where(used, "used", "excluded"),
        reason=training.reasons,
        training_row=pd.Series(training.plot_rows + 1, dtype="Int64").where(used),
    )
    if stack:
        frame["in_area"] = plots_in_area(training, stack)
    frame = pd.concat([frame, plots.values, extra.reindex(training.plot_rows).set_axis(frame.index)], axis=1)
    points = np.where(plots.frame["x"].notna(), shapely.points(plots.frame[["x", "y"]].to_numpy()), None)
    geometry = points if plots.shapes is None else plots.shapes
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        # Version 1.3 opens without a warning in the QGIS releases that are still common.
        geopandas.GeoDataFrame(frame, geometry=geometry, crs=plots.crs).to_file(
            path, layer="plots", VERSION="1.3"
        )
