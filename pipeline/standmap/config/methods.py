"""What the `selection`, `model` and `validation` sections share."""

from typing import Any

from standmap.config.base import Section


class MethodSection(Section):
    method: str

    def options(self) -> dict[str, Any]:
        """The settings that were given; the estimator's own defaults hold for the rest."""
        return self.model_dump(exclude={"method"}, exclude_none=True)


def by_name(given: Any) -> Any:
    """`forest` is short for `{method: forest}`."""
    if given is None or isinstance(given, str):
        given = {"method": given or "none"}
    if isinstance(given, dict):
        return {**given, "method": str(given.get("method", "auto")).lower()}
    return given
