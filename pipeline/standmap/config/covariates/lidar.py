"""`kind: lidar`."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from standmap.config.base import Location, OneOrMore, Section
from standmap.config.ground import GroundSection
from standmap.errors import suggest

PERCENTILES = (1, 5, 10, 20, 25, 30, 40, 50, 60, 70, 75, 80, 90, 95, 99)
SLICES = 10
# The Gaofeng paper's 35, with their units.
METRICS = {
    **{f"h{percent}": "m" for percent in PERCENTILES},
    **{"hmax": "m", "hmin": "m", "hmean": "m", "hsd": "m", "hvar": "m2"},
    **{"hcv": "", "hskew": "", "hkurt": "", "hiqr": "m"},
    **{f"d{number}": "" for number in range(SLICES)},
    "cover": "",
}
LAYERS = {"elevation": "m", "canopy_height": "m", "point_density": "points/m2"}


def _known_metric(name: str) -> str:
    if name.lower() not in METRICS:
        raise ValueError(f"there is no metric {name!r}. {suggest(name, METRICS)}")
    return name.lower()


PointClass = Annotated[int, Field(ge=0, le=255)]


class LidarSection(Section):
    """Airborne point clouds, as metrics of the returns' heights above the ground."""

    kind: Literal["lidar"]
    path: OneOrMore[Location] = Field(min_length=1)
    """LAS, LAZ or COPC files, folders or globs."""
    crs: str | None = None
    """For files that name no CRS, or a wrong one."""
    z_unit: Literal["m", "ft", "us-ft"] | None = None
    """Default: the header's, else the unit of X and Y."""
    metrics: OneOrMore[Annotated[str, AfterValidator(_known_metric)]] = Field(default=list(METRICS))
    """Default: all 35."""
    layers: OneOrMore[Literal["elevation", "canopy_height", "point_density"]] = Field(default=[])
    """Further features, which suit cells of any size."""
    cutoff: float = Field(default=2, ge=0, le=100)
    """Returns from this many metres up are canopy."""
    highest: float = Field(default=120, gt=0, le=1000)
    """Returns more than this many metres above the ground are noise."""
    min_points: int = Field(default=10, ge=1)
    """A cell or plot with fewer returns has no metrics."""
    ground: GroundSection = Field(default_factory=GroundSection)
    """The filter that finds ground where the files class none."""
    reclassify: bool = False
    """Ignore the files' ground classes, and use the filter everywhere."""
    normalised: bool = False
    """Take Z as height above the ground. Normalised clouds that still have their ground returns need no setting."""
    ground_classes: OneOrMore[PointClass] = Field(default=[2, 8, 9])
    """Ground, its key points, and water."""
    noise_classes: OneOrMore[PointClass] = Field(default=[7, 18])
    """Dropped, as are withheld points."""
    structure_classes: OneOrMore[PointClass] = Field(default=[6])
    """Buildings and the like: their returns count as open ground, not as canopy."""
    denoise: bool = True
    """Drop returns that lie alone or in tiny clumps, far above or below the rest."""
    block: float = Field(default=250, ge=30, le=1000)
    """About how many metres across the squares are that are processed at once. Lower it for very dense clouds."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        classes = [*{*self.ground_classes}, *{*self.noise_classes}, *{*self.structure_classes}]
        if twice := [code for code in classes if classes.count(code) > 1]:
            raise ValueError(
                f"class {twice[0]} is in two of ground_classes, noise_classes and structure_classes"
            )
        if not self.metrics and not self.layers:
            raise ValueError("with no `metrics`, give at least one of `layers`")
        if self.highest <= self.cutoff:
            raise ValueError("`highest` must be above `cutoff`")
        if self.normalised and (self.reclassify or "elevation" in self.layers):
            raise ValueError("a normalised cloud has no ground to reclassify, and no elevation layer")
        return self
