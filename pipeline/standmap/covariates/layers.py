"""The images that a pixel source can make, and choosing among them by name."""

from collections.abc import Sequence
from dataclasses import dataclass

from standmap.covariates.source import Context, plain_word
from standmap.errors import ConfigError, suggest


@dataclass(frozen=True)
class Layer:
    """A band, index or other image that a source can make."""

    unit: str = ""
    categorical: bool = False
    cost: float = 1.0
    # The usual span of its values, for grey levels.
    limits: tuple[float, float] | None = None
    # Its name without the date window, which chooses it in every window at once.
    family: str | None = None


def choose_layers(names: Sequence[str], layers: dict[str, Layer], context: Context, key: str) -> list[str]:
    """The measured layers that a setting names; all of them if it names none."""
    choices: dict[str, list[str]] = {}
    measured = [name for name, layer in layers.items() if not layer.categorical]
    for name in measured:
        for word in {name or context.name, layers[name].family or name or context.name}:
            choices.setdefault(plain_word(word), []).append(name)
    for name in names:
        if plain_word(name) not in choices:
            raise ConfigError(f"{key}: there is no {name!r}. {suggest(name, sorted(choices))}")
    return list(dict.fromkeys(layer for name in names for layer in choices[plain_word(name)])) or measured
