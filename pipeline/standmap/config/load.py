"""Reading a config file."""

import datetime
import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from standmap.config.checking import checked
from standmap.config.schema import Config
from standmap.errors import ConfigError

ConfigLike = Config | Mapping[str, Any] | str | PathLike[str]

MOST_BYTES = 2**20
MOST_VALUES = 100_000
MOST_DEPTH = 20


def load_config(
    config: ConfigLike, *, output: str | PathLike[str] | None = None, date: datetime.date | None = None
) -> Config:
    """A checked config from a YAML file, or from a mapping whose paths are relative to the working folder.

    `date` is the day that relative date windows count from; by default, today.
    """
    if not isinstance(config, Config):
        config = checked(*read_settings(config, date=date))
    return config if output is None else config.writing_to(str(Path(output).absolute()))


def read_settings(
    config: Mapping[str, Any] | str | PathLike[str], *, date: datetime.date | None = None
) -> tuple[Any, dict[str, Any], str]:
    """The settings as given, what they are relative to, and their name in messages."""
    context: dict[str, Any] = {"date": date or datetime.date.today()}
    if isinstance(config, Mapping):
        return dict(config), context | {"folder": Path.cwd()}, "config"
    file = Path(config).absolute()
    return _read_yaml(Path(config)), context | {"folder": file.parent, "file": str(file)}, str(config)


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
