"""The `selection` section."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from standmap.config.methods import MethodSection, by_name


class AllFeatures(MethodSection):
    """Keep every feature."""

    method: Literal["auto", "none"]


class Removal(MethodSection):
    """Drop the least important feature, one at a time, and keep the set with the lowest out-of-bag error."""

    method: Literal["rf-removal"]
    trees: int | None = Field(default=None, ge=10, le=100_000)
    """Trees in each forest."""


class Genetic(MethodSection):
    """Evolve sets of features for low out-of-bag error (`ga-uni`), or low error and few features (`ga-multi`)."""

    method: Literal["ga-uni", "ga-multi"]
    population: int | None = Field(default=None, ge=4, le=10_000)
    """Sets in each generation."""
    generations: int | None = Field(default=None, ge=1, le=10_000)
    """Generations to evolve."""
    trees: int | None = Field(default=None, ge=10, le=100_000)
    """Trees that score a contending set."""
    error_scale: float | None = Field(default=None, gt=0)
    """The squared error that weighs as much as using every feature. Default: from the target's variance."""


Selection = Annotated[
    AllFeatures | Removal | Genetic, Field(discriminator="method"), BeforeValidator(by_name)
]
