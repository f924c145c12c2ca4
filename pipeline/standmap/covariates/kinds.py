"""The source class of each `kind`. They are imported when used, as some need slow libraries."""

from pkgutil import resolve_name
from typing import Any

from standmap.covariates.source import Context, Source
from standmap.retry import patiently

KINDS = {
    "raster": "standmap.covariates.raster:RasterSource",
    "imagery": "standmap.covariates.imagery.source:ImagerySource",
    "terrain": "standmap.covariates.terrain.source:TerrainSource",
    "points": "standmap.covariates.points.source:PointsSource",
    "polygons": "standmap.covariates.stands:PolygonsSource",
    "lidar": "standmap.covariates.lidar.source:LidarSource",
    "coordinates": "standmap.covariates.coordinates:CoordinatesSource",
}


def open_source(settings: Any, context: Context) -> Source:
    source: Source = patiently(lambda: resolve_name(KINDS[settings.kind])(settings, context))
    return source
