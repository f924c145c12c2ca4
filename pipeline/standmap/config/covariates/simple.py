"""The covariates that need no file of their own."""

from typing import Literal

from pydantic import Field

from standmap.config.base import OneOrMore, Section


class CoordinatesSection(Section):
    """The cell centre's x and y in the grid's CRS."""

    kind: Literal["coordinates"]


class ColumnsSection(Section):
    """Columns of the plot table. They exist only at the plots, so a model that is offered them makes no map."""

    kind: Literal["columns"]
    columns: OneOrMore[str] = Field(min_length=1)
    """The columns to use."""
    categorical: OneOrMore[str] = Field(default=[])
    """Those of them that hold classes or text."""
    missing: OneOrMore[float] = Field(default=[])
    """Numbers that mean no value."""
