"""Checking a config's values, and saying plainly what is wrong with them."""

import re
from copy import deepcopy
from typing import Any

from pydantic import ValidationError

from standmap.config.schema import Config
from standmap.errors import ConfigError, suggest

Key = tuple[str | int, ...]


def checked(given: Any, context: dict[str, Any], name: str) -> Config:
    """The config, or one error that lists all its faults. `name` is its file, for the message."""
    if not isinstance(given, dict):
        raise ConfigError(f"{name} must hold keys such as `plots`, `targets` and `covariates`.")
    try:
        return Config.model_validate(given, context=context)
    except ValidationError as error:
        # A value that fits no member of a union fails once for each; the first says enough.
        causes: dict[str, str] = {}
        for problem in error.errors():
            causes.setdefault(".".join(map(str, _key(problem, given))), _cause(problem))
        lines = [": ".join(filter(None, (name, key, cause))) for key, cause in causes.items()]
        raise ConfigError("\n".join(lines)) from None


def sound_part(given: dict[str, Any], context: dict[str, Any]) -> Config:
    """What is left of a config without its faulty settings, so that its files can still be checked."""
    given = deepcopy(given)
    while True:
        try:
            return Config.model_validate(given, context=context)
        except ValidationError as error:
            problem = error.errors()[0]
        path = _key(problem, given)
        *parents, last = (path[:-1] if problem["type"] == "missing" else path) or ("",)
        holder: Any = given
        for parent in parents:
            holder = holder[parent]
        if not path:
            given = {}
        else:
            del holder[last]


def _key(problem: Any, given: Any) -> Key:
    """The key as the user wrote it, without the names that pydantic gives to union members."""
    parts = []
    for part in problem["loc"]:
        if (isinstance(given, dict) and part in given) or (
            isinstance(given, list) and part in range(len(given))
        ):
            parts.append(part)
            given = given[part]
    if problem["type"] == "missing":
        parts.append(problem["loc"][-1])
    return tuple(parts)


def _cause(problem: Any) -> str:
    context = problem.get("ctx", {})
    match problem["type"]:
        case "value_error":
            return str(context["error"])
        case "missing":
            return "this is required."
        case "union_tag_not_found":
            return f"the key {context['discriminator']} is required."
        case "union_tag_invalid" | "literal_error":
            word = str(context.get("tag", problem["input"]))
            choices = re.findall(r"'([^']*)'", context.get("expected_tags") or context["expected"])
            return f"{word!r} is not known. {suggest(word, choices)}"
        case "string_pattern_mismatch":
            return f"{problem['input']!r} may hold only letters, digits, _ and -."
        case "model_type" | "model_attributes_type" | "dict_type":
            return f"this needs keys and values, as in `{{key: value}}`, not {problem['input']!r:.60}."
    return f"{problem['msg'].replace('Input should', 'this must')}; it is {problem['input']!r:.60}."
