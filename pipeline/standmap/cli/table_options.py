"""Options of the commands that take a tree list and no config."""

from typing import Annotated, Literal

from typer import Argument, Option

TreesFile = Annotated[str, Argument(metavar="TREES", help="One tree a row: CSV, TSV, XLSX, XLS or ODS.")]
Keep = Annotated[
    str | None, Option(metavar="TEST", help="Use only rows that pass, as in 'status != \"dead\"'.")
]
DbhUnit = Annotated[Literal["cm", "mm", "m", "in"] | None, Option(help="Default: the heading's, else cm.")]
HeightUnit = Annotated[Literal["m", "dm", "cm", "ft"] | None, Option(help="Default: the heading's, else m.")]
Missing = Annotated[list[str] | None, Option(metavar="CODE", help='A code for "no value". May be repeated.')]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook. Default: found.")]
HeaderRow = Annotated[int | None, Option(metavar="N", help="The row of column names. Default: found.")]
Separator = Annotated[str | None, Option(metavar="CHAR", help="The character between cells. Default: found.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark. Default: found.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Such as cp1252 or gbk. Default: found.")]


def columns(names: str | None) -> list[str]:
    """The names in `a,b`."""
    return [name.strip() for name in (names or "").split(",") if name.strip()]
