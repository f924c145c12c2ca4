"""From the `model` section to a regressor."""

from typing import Any

from standmap import models
from standmap.config.methods import MethodSection

# A method's class, and the parameters that its name stands for.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "auto": ("Blend", {}),
    "forest": ("Forest", {}),
    "extra-trees": ("Forest", {"splitter": "random", "bootstrap": False, "max_features": 0.5}),
    "linear": ("Linear", {}),
    "stepwise": ("Stepwise", {}),
    "knn": ("KNN", {}),
    "svr": ("SVR", {}),
    "lightgbm": ("LightGBM", {}),
    # Plot tables are small and noisy, and there the mean of the networks beats the best of them.
    "mlp": ("MLP", {"keep": "mean"}),
}
# Settings that scikit-learn calls something else.
PARAMETER_NAMES = {"trees": "n_estimators"}


def make_model(settings: MethodSection) -> Any:
    name, preset = MODELS[settings.method]
    options = {PARAMETER_NAMES.get(key, key): value for key, value in settings.options().items()}
    if options.pop("search", False):
        name = "TunedForest"
    elif any(isinstance(value, list) for value in options.values()):
        usual = models.Forest()
        name, preset = (
            "TunedForest",
            {key: getattr(usual, key) for key in ("max_features", "min_samples_leaf")},
        )
    return model_class(name)(**(preset | options))


def model_class(name: str) -> Any:
    if name not in models.HOMES:
        raise ValueError(f"{name!r} is not a model of this version.")
    return getattr(models, name)
