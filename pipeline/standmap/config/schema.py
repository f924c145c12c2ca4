"""The whole config."""

import re
from pathlib import Path

from pydantic import Field, field_validator

from standmap.config.base import Location, Name, Section
from standmap.config.covariates import Covariate
from standmap.config.grid import GridSection
from standmap.config.model import Model
from standmap.config.plots import PlotsSection
from standmap.config.selection import Selection
from standmap.config.targets import Target
from standmap.config.trees import TreesSection
from standmap.config.validation import Validation

# Columns that training.csv and plots.gpkg have besides the targets and features.
OWN_COLUMNS = (
    "x",
    "y",
    "plot_id",
    "group",
    "row",
    "status",
    "reason",
    "in_area",
    "training_row",
    "geometry",
    "fid",
)
# Endings of the rasters that go with a target's map.
COMPANION = re.compile(r"(.+)_(lower|upper|applicable|dissimilarity|classes)")


class Config(Section):
    grid: GridSection = Field(default_factory=GridSection)
    """The cells to map."""
    plots: PlotsSection | None = None
    """The field plots."""
    trees: TreesSection | None = None
    """A list of the plots' trees."""
    targets: dict[Name, Target] = Field(default={})
    """What to map, by name."""
    covariates: dict[Name, Covariate] = Field(min_length=1)
    """The sources of features, by name."""
    selection: Selection = Field(default="auto", validate_default=True)
    """How features are chosen."""
    model: Model = Field(default="auto", validate_default=True)
    """The regressor."""
    validation: Validation = Field(default="auto", validate_default=True)
    """How the score is held out."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """The same seed gives the same map."""
    output: Location = Field(default="out", validate_default=True)
    """The folder to write."""
    cache: Location | None = None
    """Where results are kept between runs. Default: `.standmap/cache` in the output folder."""

    @property
    def cache_folder(self) -> Path:
        return Path(self.cache) if self.cache else Path(self.output, ".standmap", "cache")

    @field_validator("targets")
    @classmethod
    def _distinct_files(cls, targets: dict[str, Target]) -> dict[str, Target]:
        # Windows and macOS take names that differ only in case for one file.
        names = [name.casefold() for name in targets]
        for name in names:
            companion = COMPANION.fullmatch(name)
            if name in OWN_COLUMNS or names.count(name) > 1 or (companion and companion[1] in names):
                raise ValueError(
                    f"the name {name!r} is taken by another column or file of the output: rename it"
                )
        return targets
