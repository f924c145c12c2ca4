"""Writing the totals as a table and as polygons."""

from pathlib import Path

import geopandas
import numpy as np
import pandas as pd

from standmap.area import Area
from standmap.grid import Grid
from standmap.polygons import write_features
from standmap.tables import write_csv
from standmap.totals.ground import shape_hectares
from standmap.totals.zones import Zones

FILES = ("totals.csv", "totals.gpkg")


def write_totals(tables: dict[str, pd.DataFrame], zones: Zones, area: Area, grid: Grid, folder: Path) -> None:
    shapes = np.append([area.boundary], zones.shapes)
    table = pd.concat(tables.values(), ignore_index=True)
    # The rest of a polygon is outside the area or off the mask.
    table.insert(2, "polygon_ha", np.tile(shape_hectares(shapes, grid.crs), len(tables)))
    write_csv(table, folder / FILES[0])
    write_features(
        geopandas.GeoDataFrame(table, geometry=np.tile(shapes, len(tables)), crs=grid.crs), folder / FILES[1]
    )
