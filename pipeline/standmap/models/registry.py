"""From the `model` section to a regressor. Only the classes named here can come out of a saved model."""

from pkgutil import resolve_name
from typing import Any

from standmap.config.methods import MethodSection

MODELS = {
    "auto": "standmap.models.forest:Forest",
    "forest": "standmap.models.forest:Forest",
}
# Settings that scikit-learn calls something else.
PARAMETER_NAMES = {"trees": "n_estimators"}


def make_model(settings: MethodSection) -> Any:
    options = {PARAMETER_NAMES.get(key, key): value for key, value in settings.options().items()}
    return resolve_name(MODELS[settings.method])(**options)


def model_class(name: str) -> Any:
    homes = {home.partition(":")[2]: home for home in MODELS.values()}
    if name not in homes:
        raise ValueError(f"{name!r} is not a model of this version.")
    return resolve_name(homes[name])
