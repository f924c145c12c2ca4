"""A STAC item that describes an output, so that catalogues can list it."""

import datetime
import json
from pathlib import Path
from typing import Any

import pystac
import shapely

from standmap.grid import reproject_shapes
from standmap.mapping.maps import Maps
from standmap.projection import LONGITUDE_LATITUDE

ITEM = "stac-item.json"
PROJECTION = "https://stac-extensions.github.io/projection/v2.0.0/schema.json"
OTHER_FILES = {
    "totals.csv": ("text/csv", "data"),
    "summary.json": (pystac.MediaType.JSON, "metadata"),
    "report.html": (pystac.MediaType.HTML, "metadata"),
}


def write_item(maps: Maps, summary: dict[str, Any], date: datetime.date, folder: Path) -> None:
    grid = maps.grid
    outline = reproject_shapes(grid.outline(), grid.crs, LONGITUDE_LATITUDE).simplify(1e-4)
    properties = {
        "proj:wkt2": grid.crs,
        "proj:shape": list(grid.shape),
        "proj:transform": list(grid.transform[:6]),
    }
    item = pystac.Item(
        id="-".join(["standmap", *summary["targets"], str(date)]),
        geometry=shapely.geometry.mapping(shapely.orient_polygons(outline)),
        bbox=list(outline.bounds),
        datetime=datetime.datetime.combine(date, datetime.time(), datetime.UTC),
        properties=properties,
        stac_extensions=[PROJECTION],
    )
    for target in maps.targets:
        for raster in target.rasters.values():
            band = {"data_type": raster.dtype, "nodata": raster.nodata if raster.categorical else "nan"}
            band |= {"unit": raster.unit} if raster.unit else {}
            asset = pystac.Asset(
                f"./{raster.name}.tif", raster.description, None, pystac.MediaType.COG, ["data"], band
            )
            item.add_asset(raster.name, asset)
        preview = pystac.Asset(f"./{target.name}.png", media_type=pystac.MediaType.PNG, roles=["thumbnail"])
        item.add_asset(f"{target.name}.png", preview)
    for name, (media_type, role) in OTHER_FILES.items():
        item.add_asset(name, pystac.Asset(f"./{name}", media_type=media_type, roles=[role]))
    (folder / ITEM).write_text(json.dumps(item.to_dict(include_self_link=False), indent=2), encoding="utf-8")
