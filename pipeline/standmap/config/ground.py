"""The `ground` section of a LiDAR source, and the options of `standmap ground`."""

from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator

from standmap.config.base import Section

OWN_SETTINGS = {
    "auto": ("largest_object",),
    "csf": ("resolution", "rigidness", "threshold", "slope_smoothing", "time_step", "iterations"),
}


class GroundSection(Section):
    """How ground points are told from the rest. It may be written as just the method."""

    method: Literal["auto", "csf"] = "auto"
    """`auto` needs no tuning. `csf` is the Gaofeng paper's cloth simulation filter, with lidR's defaults."""
    largest_object: float = Field(default=50, ge=10, le=200)
    """auto: the width in metres of the widest roof, or patch of canopy that no pulse gets through."""
    resolution: float = Field(default=0.5, ge=0.1, le=20)
    """csf: metres between the cloth's particles."""
    rigidness: int = Field(default=1, ge=1, le=3)
    """csf: 1 for steep terrain, 2 for gentle slopes, 3 for flat land."""
    threshold: float = Field(default=0.5, gt=0, le=10)
    """csf: points within this many metres of the cloth are ground."""
    slope_smoothing: bool = False
    """csf: afterwards, lay the cloth onto slopes that it hangs just clear of."""
    time_step: float = Field(default=0.65, ge=0.1, le=2)
    """csf: the simulation's step. A longer one pulls the cloth harder."""
    iterations: int = Field(default=500, ge=1, le=10_000)
    """csf: the most steps to simulate."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if isinstance(given, str):
            given = {"method": given}
        if isinstance(given, dict) and isinstance(given.get("method"), str):
            return {**given, "method": given["method"].strip().lower()}
        return given

    @field_validator(*OWN_SETTINGS["auto"], *OWN_SETTINGS["csf"])
    @classmethod
    def _refuse_without_effect(cls, value: Any, info: ValidationInfo) -> Any:
        name = str(info.field_name)
        owner = next(method for method, names in OWN_SETTINGS.items() if name in names)
        if info.data.get("method", owner) != owner and value != cls.model_fields[name].default:
            raise ValueError(
                f"only the method {owner} has this setting. Choose that method, or leave it out."
            )
        return value

    def options(self) -> dict[str, Any]:
        """The chosen method's own settings."""
        return {name: getattr(self, name) for name in OWN_SETTINGS[self.method]}
