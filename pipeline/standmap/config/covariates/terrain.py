"""`kind: terrain`."""

from typing import Any, Literal, get_args

from pydantic import Field, field_validator

from standmap.config.base import OneOrMore
from standmap.config.covariates.pixels import PixelsSection
from standmap.errors import suggest

Variable = Literal[
    "elevation",
    "slope",
    "northness",
    "eastness",
    "hillshade",
    "plan_curvature",
    "profile_curvature",
    "convergence",
    "depressions",
    "catchment_area",
    "wetness",
    "ls_factor",
    "channel_base_level",
    "vertical_distance",
    "valley_depth",
    "slope_position",
    "direct_insolation",
    "diffuse_insolation",
]


class TerrainSection(PixelsSection):
    """A digital elevation model, in one file or many, and what can be derived from it."""

    kind: Literal["terrain"]
    variables: OneOrMore[Variable] = Field(
        default=["elevation", "slope", "northness", "eastness", "plan_curvature", "profile_curvature"],
        min_length=1,
    )
    """What to derive, or `all`. `aspect` stands for northness and eastness."""
    resolution: float | None = Field(default=None, ge=0.1)
    """Resample the heights to pixels of this many metres first. Default: the DEM's own pixels."""
    height_unit: Literal["m", "ft", "us-ft", "dm", "cm"] | None = None
    """The unit of the heights. Default: the file's, else metres."""
    channel_order: int = Field(default=5, ge=1, le=12)
    """The Strahler order at which channels and ridges begin. A lower one gives a denser network."""

    @field_validator("variables", mode="before")
    @classmethod
    def _spelled_out(cls, given: Any) -> Any:
        known = get_args(Variable)
        meanings = {name: [name] for name in known} | {"all": known, "aspect": ["northness", "eastness"]}
        names: list[str] = []
        for word in map(str, given if isinstance(given, list | tuple) else [given]):
            if word.lower() not in meanings:
                raise ValueError(f"unknown variable {word!r}. {suggest(word, meanings)}")
            names += meanings[word.lower()]
        return list(dict.fromkeys(names))
