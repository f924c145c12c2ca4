"""The `validation` section."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from standmap.config.base import Location
from standmap.config.methods import MethodSection, by_name
from standmap.config.plots import PlotsSection

# Settings that belong to one method.
OWNERS = {"share": "holdout", "block": "spatial", "plots": "independent", "trees": "independent"}


def _path_alone(given: Any) -> Any:
    return given if given is None or isinstance(given, dict | PlotsSection) else {"path": given}


class ValidationSection(MethodSection):
    """How rows are held out to score the model."""

    method: Literal["auto", "random", "loo", "holdout", "spatial", "knndm", "independent"]
    """`auto` holds rows out as far from the rest as the mapped cells are from the plots."""
    folds: int = Field(default=5, ge=2, le=100)
    """The number of folds."""
    share: float = Field(default=0.3, gt=0, lt=1)
    """For `holdout`: the share of the rows to hold out."""
    block: PositiveFloat | None = None
    """For `spatial`: the side of a block in metres. Default: the largest that gives four blocks a fold."""
    plots: Annotated[PlotsSection | None, BeforeValidator(_path_alone)] = None
    """For `independent`: the file of other plots, or their settings. Settings left out are those of `plots`."""
    trees: Location | None = None
    """For `independent`: those plots' tree list, with the columns of `trees`. Default: the same file."""
    grouped: bool = True
    """`false` lets the rows of a cluster or repeated plot straddle folds, which flatters the score."""
    nested: bool = True
    """`false` selects features once, on all rows, which flatters the score."""

    @model_validator(mode="after")
    def _settings_fit_the_method(self) -> Self:
        for key, owner in OWNERS.items():
            if self.method != owner and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"`{key}` needs `method: {owner}`")
        if self.method == "independent" and self.plots is None:
            raise ValueError("give the file of independent plots as `plots`")
        return self


Validation = Annotated[ValidationSection, BeforeValidator(by_name)]
