"""The `trees.heights` section."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from standmap.config.base import OneOrMore, Section

Method = Literal["auto", "curves", "mlp", "paper"]
Form = Literal["auto", "schumacher", "korf", "power", "henriksen", "naslund", "michaelis-menten"]


class HeightsSection(Section):
    """How heights that were not measured are estimated. It may be written as just the method."""

    method: Method = "auto"
    """`auto` blends `curves` and `mlp` by cross-validation. `paper` is the eucalyptus paper's network."""
    by: OneOrMore[str] | None = None
    """The columns that group trees, such as plot, species, age, genotype or block."""
    curve: Form = "auto"
    """The form of the height-diameter curves. Default: the best in cross-validation."""
    hidden: Annotated[int, Field(ge=1, le=256)] = 8
    """The network's hidden units."""
    unseen: Literal["pool", "stop"] = "pool"
    """What to do with a category that has no measured height: use the pooled curve, or stop."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"method": given.strip().lower()} if isinstance(given, str) else given
