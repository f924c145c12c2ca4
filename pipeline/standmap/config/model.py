"""The `model` section."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from standmap.config.methods import MethodSection, by_name


class AutoModel(MethodSection):
    """The forest."""

    method: Literal["auto"]


class ForestModel(MethodSection):
    """A random forest."""

    method: Literal["forest"]
    trees: int | None = Field(default=None, ge=1, le=100_000)
    """Default: 500."""
    max_features: (
        Annotated[int, Field(ge=1)] | Annotated[float, Field(gt=0, le=1)] | Literal["sqrt"] | None
    ) = None
    """Features tried at each split: a number, a share or `sqrt`. Default: a third."""
    min_samples_split: int | None = Field(default=None, ge=2)
    """The fewest rows in a node that is split."""
    min_samples_leaf: int | None = Field(default=None, ge=1)
    """The fewest rows in a leaf."""


Model = Annotated[AutoModel | ForestModel, Field(discriminator="method"), BeforeValidator(by_name)]
