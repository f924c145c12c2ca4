"""The `compare` section."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from standmap.config.base import Section
from standmap.config.methods import MethodSection
from standmap.config.model import Model
from standmap.config.selection import Selection
from standmap.config.validation import Validation

DEFAULT_SELECTORS = ("none", "pearson-vif", "pca-p", "svm-rfe", "lightgbm", "ga-multi")
DEFAULT_MODELS = ("forest", "stepwise", "knn", "svr")

Label = Annotated[str, Field(min_length=1, max_length=200)]
Some = Field(min_length=1, max_length=50)


class CompareSection(Section):
    """What `standmap compare` tries. Each setting is a list of methods, or a mapping from your own names to them."""

    selectors: Annotated[dict[Label, Selection], Some] | None = None
    """Default: `selection`, and none, pearson-vif, pca-p, svm-rfe, lightgbm and ga-multi."""
    models: Annotated[dict[Label, Model], Some] | None = None
    """Default: `model`, and forest, stepwise, knn and svr."""
    validations: Annotated[dict[Label, Validation], Some] | None = None
    """The whole comparison is made under each of these. Default: `validation`."""
    note: str | None = None
    """A line for the top of the page and every row of the table."""

    @field_validator("selectors", "models", "validations", mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        if given is None or (isinstance(given, dict) and "method" not in given):
            return given
        methods = given if isinstance(given, list | tuple) else [given]
        return {label(method): method for method in methods}


def label(method: Any) -> str:
    """A name for a method as a config gives it.

    >>> label(["pearson", {"method": "svm-rfe", "features": 5}])
    'pearson+svm-rfe (features 5)'
    """
    if isinstance(method, MethodSection):
        method = {"method": method.method} | method.model_dump(exclude_defaults=True)
    if isinstance(method, list | tuple):
        return "+".join(map(label, method))
    if not isinstance(method, dict):
        return str(method).lower()
    if "steps" in method:
        return label(method["steps"])
    # `plots` is a path, or a URL that may be signed.
    shown = {key: value for key, value in method.items() if key not in ("method", "plots")}
    settings = ", ".join(f"{key} {value}" for key, value in shown.items())
    return label(method.get("method", "auto")) + (f" ({settings})" if settings else "")
