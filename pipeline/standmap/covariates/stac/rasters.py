"""One asset of each item, as the files of a `raster` covariate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from standmap.covariates.source import plain_word
from standmap.covariates.stac.items import Asset, Item
from standmap.errors import ConfigError, InputError, suggest
from standmap.rasters.files import RasterFile


def asset_of(item: Item, name: str | None, key: str) -> Asset:
    """By its key, else by its band's common name. An item's only raster needs no name."""
    rasters = [asset for asset in item.assets if asset.is_raster]
    if not rasters:
        raise InputError(f"{key}: the item {item.id} has no raster among its assets.")
    if name is None:
        fitting = [asset for asset in rasters if not asset.is_picture] or rasters
    else:
        word = plain_word(name)
        fitting = [asset for asset in rasters if plain_word(asset.key) == word] or [
            asset for asset in rasters if [band.common_name for band in asset.bands] == [word]
        ]
    if len(fitting) != 1:
        problem = f"has no single asset {name!r}" if name else "has several rasters, so name one"
        raise ConfigError(
            f"{key}.asset: the item {item.id} {problem}. {suggest(name or '', (asset.key for asset in rasters))}"
        )
    return fitting[0]


def as_catalogued(file: RasterFile, asset: Asset) -> RasterFile:
    """The catalogue's scale and offset replace the file's own, so neither is applied twice."""
    bands = asset.bands * file.count if len(asset.bands) == 1 else asset.bands
    if len(bands) < file.count:
        raise InputError(f"{file.address} has {file.count} bands, but its catalogue describes {len(bands)}.")

    def either(first: Sequence[Any], second: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(other if one is None else one for one, other in zip(first, second, strict=False))

    return replace(
        file,
        scales=either([band.scale for band in bands], file.scales),
        offsets=either([band.offset for band in bands], file.offsets),
        nodata=either(file.nodata, [band.nodata for band in bands]),
        units=either(file.units, [band.unit for band in bands]),
        descriptions=either(file.descriptions, [band.common_name or band.name or None for band in bands]),
    )
