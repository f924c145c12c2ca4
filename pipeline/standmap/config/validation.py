"""The `validation` section."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from standmap.config.methods import MethodSection, by_name


class ValidationSection(MethodSection):
    method: Literal["auto", "random"]
    """How training rows are held out. Rows of one group always stay together."""
    folds: int = Field(default=5, ge=2, le=100)
    """The number of folds."""


Validation = Annotated[ValidationSection, BeforeValidator(by_name)]
