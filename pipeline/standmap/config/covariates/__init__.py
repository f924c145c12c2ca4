"""The settings of each kind of covariate."""

from typing import Annotated

from pydantic import Field

from standmap.config.covariates.imagery import ImagerySection
from standmap.config.covariates.lidar import LidarSection
from standmap.config.covariates.points import PointsSection
from standmap.config.covariates.polygons import PolygonsSection
from standmap.config.covariates.raster import RasterSection
from standmap.config.covariates.simple import ColumnsSection, CoordinatesSection
from standmap.config.covariates.terrain import TerrainSection

Covariate = Annotated[
    RasterSection
    | ImagerySection
    | TerrainSection
    | PointsSection
    | PolygonsSection
    | LidarSection
    | CoordinatesSection
    | ColumnsSection,
    Field(discriminator="kind"),
]
