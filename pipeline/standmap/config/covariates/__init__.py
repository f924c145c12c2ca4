"""The settings of each kind of covariate."""

from typing import Annotated

from pydantic import Field

from standmap.config.covariates.imagery import ImagerySection
from standmap.config.covariates.raster import RasterSection
from standmap.config.covariates.simple import ColumnsSection, CoordinatesSection

Covariate = Annotated[
    RasterSection | ImagerySection | CoordinatesSection | ColumnsSection,
    Field(discriminator="kind"),
]
