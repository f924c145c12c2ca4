"""The `ground` section of a LiDAR source, and the options of `standmap ground`."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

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

    @model_validator(mode="after")
    def _refuse_settings_without_effect(self) -> Self:
        for method, names in OWN_SETTINGS.items():
            for name in names:
                if method != self.method and getattr(self, name) != type(self).model_fields[name].default:
                    raise ValueError(
                        f"{name} is a setting of the method {method}. Choose it, or leave {name} out."
                    )
        return self

    def options(self) -> dict[str, Any]:
        """The chosen method's own settings."""
        return {name: getattr(self, name) for name in OWN_SETTINGS[self.method]}
