"""Reading a config, and saying plainly what is wrong with one."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from standmap.config.schema import Config
from standmap.errors import ConfigError, suggest

ConfigLike = Config | Mapping[str, Any] | str | PathLike[str]

MOST_BYTES = 2**20
MOST_VALUES = 100_000
MOST_DEPTH = 20


def load_config(config: ConfigLike, *, output: str | PathLike[str] | None = None) -> Config:
    """A checked config from a YAML file, or from a mapping whose paths are relative to the working folder."""
    if isinstance(config, Mapping):
        config = _checked(dict(config), Path.cwd(), "config")
    elif not isinstance(config, Config):
        config = _checked(_read_yaml(Path(config)), Path(config).absolute().parent, str(config))
    return config if output is None else config.model_copy(update={"output": str(Path(output).absolute())})


class _Loader(yaml.SafeLoader):
    """YAML as people mean it: `NO`, `007` and `12:30` are text, and a repeated key is a mistake."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag = str(super().resolve(kind, value, implicit))
        surprising = isinstance(value, str) and re.fullmatch(
            r"(?i)yes|no|on|off|0\d+|\d+(:\d+)+|\d+(_\d+)+", value
        )
        return "tag:yaml.org,2002:str" if surprising else tag

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        # Aliases can unfold a small file into a huge or endless one.
        level, count = [node], 0
        for _ in range(MOST_DEPTH):
            parents, level = [parent for parent in level if isinstance(parent, yaml.CollectionNode)], []
            count += sum(len(parent.value) for parent in parents)
            if count > MOST_VALUES:
                raise RecursionError
            for parent in parents:
                pairs = isinstance(parent, yaml.MappingNode)
                level += [part for pair in parent.value for part in pair] if pairs else parent.value
        if level:
            raise RecursionError
        return super().construct_document(node)


def _read_yaml(path: Path) -> Any:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ConfigError(f"{path} is over {MOST_BYTES // 2**20} MB, so it is not a config file.")
        return yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Give the path of a YAML config file.") from None
    except RecursionError:
        raise ConfigError(f"{path} has over {MOST_VALUES:,} values or {MOST_DEPTH} levels.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = "Indent with spaces, and put single quotes around globs and Windows paths."
        raise ConfigError(
            f"{path}{line}: {error.problem}. {advice if error.context else ''}".strip()
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(f"{path} is not YAML saved as UTF-8: {error}") from None


def _checked(given: Any, folder: Path, name: str) -> Config:
    if not isinstance(given, dict):
        raise ConfigError(f"{name} must hold keys such as `plots`, `targets` and `covariates`.")
    try:
        return Config.model_validate(given, context={"folder": folder})
    except ValidationError as error:
        # A value that fits no member of a union fails once for each; the first says enough.
        problems: dict[str, str] = {}
        for problem in error.errors():
            problems.setdefault(_key(problem, given), _cause(problem))
        lines = [f"{name}: {key}: {cause}" if key else f"{name}: {cause}" for key, cause in problems.items()]
        raise ConfigError("\n".join(lines)) from None


def _key(problem: Any, given: Any) -> str:
    """The dotted key as the user wrote it, without the names that pydantic gives to union members."""
    parts = []
    for part in problem["loc"]:
        if (isinstance(given, dict) and part in given) or (
            isinstance(given, list) and part in range(len(given))
        ):
            parts.append(str(part))
            given = given[part]
    if problem["type"] == "missing" and isinstance(problem["loc"][-1], str):
        parts.append(problem["loc"][-1])
    return ".".join(parts)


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
