"""The fate of every plot, as plots.gpkg gives it."""

import geopandas
import numpy as np
import pandas as pd
import shapely

from standmap.covariates.stack import Stack
from standmap.inventory.training import Training


def plots_in_area(training: Training, stack: Stack) -> np.ndarray:
    """Which plots lie in the mapped area. The others still train the model if the covariates reach them."""
    assert training.placement is not None
    grid, x, y = stack.grid, training.placement.x, training.placement.y
    rows, columns = np.floor(grid.positions(x, y))
    inside = (rows >= grid.row) & (rows < grid.row + grid.height)
    inside &= (columns >= grid.column) & (columns < grid.column + grid.width)
    inside &= shapely.intersects_xy(stack.area.boundary, x, y)
    inside[inside] = stack.area.on_mask(x[inside], y[inside], grid.crs)
    return np.asarray(inside)


def plots_frame(training: Training, stack: Stack | None, extra: pd.DataFrame) -> geopandas.GeoDataFrame:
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
    return geopandas.GeoDataFrame(frame, geometry=geometry, crs=plots.crs)
