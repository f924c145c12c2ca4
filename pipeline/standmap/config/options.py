"""Settings given as a command's options."""

from typing import Any, TypeVar

from pydantic import ValidationError

from standmap.config.base import Section
from standmap.errors import ConfigError

Settings = TypeVar("Settings", bound=Section)


def from_options(section: type[Settings], /, **options: Any) -> Settings:
    """Settings from the options that were given, with errors that name the option."""
    try:
        return section.model_validate({key: value for key, value in options.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        option = "-".join(map(str, problem["loc"][:1])).replace("_", "-")
        raise ConfigError(f"--{option}: {problem['msg'].removeprefix('Value error, ')}") from None
