"""Reading a covariate's table or vector file, and settling its CRS."""

from collections.abc import Iterable

from standmap.config.covariates.points import PointsSection
from standmap.config.covariates.polygons import PolygonsSection
from standmap.covariates.source import plain_word
from standmap.errors import ConfigError, InputError
from standmap.projection import parse_crs
from standmap.tables import Table, read_table


def kept_rows(settings: PointsSection | PolygonsSection, columns: Iterable[str | None]) -> Table:
    """The rows that pass `keep`. `columns` tell the right sheet or layer from the others."""
    table = read_table(settings.path, settings, expect=[column for column in columns if column])
    kept = table.passes(settings.keep)
    if not kept.any():
        raise InputError(f"{table.source}: no row passes `keep: {settings.keep}`.")
    return table.take(kept)


def feature_words(table: Table, columns: Iterable[str], *, key: str) -> dict[str, str]:
    """Each column as the file spells it, with its word in features' names, which is the config's: files change."""
    words: dict[str, str] = {}
    for column in columns:
        words.setdefault(table.name(column), plain_word(column))
    if len(set(words.values())) < len(words):
        raise ConfigError(f"{key}: two of {list(words)} would give features of the same name. Rename one.")
    return words


def table_crs(table: Table, given: str | None, *, key: str) -> str:
    """The CRS of the setting, else of the file's geometry, as WKT."""
    if given is None and table.crs is None:
        raise ConfigError(
            f"{table.source} does not state the system of its coordinates. Set {key}.crs, such as EPSG:4326 "
            "for longitude and latitude."
        )
    return parse_crs(given or table.crs.to_wkt(), f"{key}.crs").to_wkt()
