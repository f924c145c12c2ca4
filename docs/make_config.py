"""Writes config.md from the schema: python docs/make_config.py"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from standmap.config.base import Section
from standmap.config.covariates.pixels import PixelsSection
from standmap.config.schema import Config
from standmap.config.tables import TableFile

INTRODUCTION = """\
# Config reference

One YAML file of at most 1 MB. Paths are relative to it. An unknown key is an error that names the nearest known one.
Where a list is expected, a single item will do. `selection`, `model` and `validation` take a name, or a mapping
with `method`.

`make docs` writes this page from the schema.
"""
SHARED = {TableFile: "Any table", PixelsSection: "Any covariate of pixels"}


def inside(annotation: Any) -> Iterator[Any]:
    yield annotation
    for part in get_args(annotation) if get_origin(annotation) is not Literal else ():
        yield from inside(part)


def choices(field: FieldInfo) -> list[str]:
    return [
        str(word)
        for part in inside(field.annotation)
        if get_origin(part) is Literal
        for word in get_args(part)
    ]


def sections(model: type[Section], path: str, seen: dict[type[Section], str]) -> None:
    for name, field in model.model_fields.items():
        for part in inside(field.annotation):
            if isinstance(part, type) and issubclass(part, Section) and part not in seen:
                part.model_rebuild()
                tag = {"covariates": "kind", "selection": "method", "model": "method"}.get(name)
                tagged = tag and not path
                seen[part] = (
                    f"{name}: {', '.join(choices(part.model_fields[tag]))}" if tagged else f"{path}{name}"
                )
                sections(part, f"{name}.", seen)


def table(model: type[Section], title: str) -> str:
    base = next((shared for shared in SHARED if issubclass(model, shared) and model is not shared), None)
    about = " ".join((model.__dict__.get("__doc__") or "").partition(">>>")[0].split())
    if base:
        about += (
            f" It also takes the keys of [{SHARED[base].lower()}](#{SHARED[base].lower().replace(' ', '-')})."
        )
    rows = []
    for name, field in model.model_fields.items():
        inherited = (
            base and name in base.model_fields and field.description == base.model_fields[name].description
        )
        if inherited or (field.is_required() and name in ("kind", "method") and ":" in title):
            continue
        default = None if field.is_required() or field.default_factory else to_jsonable_python(field.default)
        shown = (
            "required"
            if field.is_required()
            else ""
            if default in (None, [], {}, "")
            else f"`{json.dumps(default)}`"
        )
        words = ", ".join(f"`{word}`" for word in dict.fromkeys(choices(field)))
        meaning = " ".join((field.description or "").split()) + (f" Choices: {words}." if words else "")
        rows.append(f"| `{field.alias or name}` | {shown if len(shown) < 110 else ''} | {meaning.strip()} |")
    head = ["| Key | Default | Meaning |", "|---|---|---|"] if rows else []
    return "\n\n".join(filter(None, [f"## {title}", about.strip(), "\n".join(head + rows)])) + "\n"


def page() -> str:
    seen: dict[type[Section], str] = {Config: "Top level"}
    Config.model_rebuild()
    sections(Config, "", seen)
    return "\n".join([INTRODUCTION, *(table(model, title) for model, title in (seen | SHARED).items())])


if __name__ == "__main__":
    Path(__file__).with_name("config.md").write_text(page(), encoding="utf-8")
