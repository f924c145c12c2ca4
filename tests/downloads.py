"""Folders named as providers name them, with known contents, and a way to read them."""

import numpy as np

from builders import write_raster
from standmap.config.load import load_config
from standmap.covariates.stack import Stack

CLEAR = 21824


def landsat(folder, bands, *, date="20200605", satellite="LC08", place="218075", qa=CLEAR, **layout):
    """A Level-2 scene. `bands` are stored numbers by band number; a `qa` of None leaves that file out."""
    name = f"{satellite}_L2SP_{place}_{date}_20210101_02_T1"
    for number, values in bands.items():
        stored = np.atleast_2d(values).astype("uint16")
        write_raster(folder / f"{name}_SR_B{number}.TIF", stored, nodata=0, **layout)
    if qa is not None:
        write_raster(
            folder / f"{name}_QA_PIXEL.TIF", np.broadcast_to(qa, stored.shape).astype("uint16"), **layout
        )
    return name


def as_stored(reflectance):
    return np.round((np.asarray(reflectance) + 0.2) / 0.0000275)


def sentinel(folder, red, nir, *, offset, date="20230623", scl=4):
    """A .SAFE folder of 20 x 20 pixels of 10 m. `scl` is for its 20 m pixels."""
    root = folder / f"S2B_MSIL2A_{date}T130251_N0{510 if offset else 214}_R095_T23KNS_20240910T005418.SAFE"
    granule = root / "GRANULE" / f"L2A_T23KNS_A032890_{date}T130250"
    layers = [("B04", 10, red), ("B08", 10, nir), ("B04", 20, 9999), ("SCL", 20, scl)]
    for band, metres, values in layers:
        path = granule / "IMG_DATA" / f"R{metres}m" / f"T23KNS_{date}T130251_{band}_{metres}m.tif"
        write_raster(path, np.broadcast_to(values, (200 // metres,) * 2).astype("uint16"), pixel=metres)
    write_raster(granule / "QI_DATA" / "MSK_DETFOO_B04.tif", np.ones((20, 20), "uint8"), pixel=10)
    shift = f'<BOA_ADD_OFFSET band_id="0">{offset}</BOA_ADD_OFFSET>' if offset else ""
    (root / "MTD_MSIL2A.xml").write_text(f"<BOA_QUANTIFICATION_VALUE>10000</BOA_QUANTIFICATION_VALUE>{shift}")
    (granule / "MTD_TL.xml").write_text(
        '<Mean_Sun_Angle><ZENITH_ANGLE unit="deg">52</ZENITH_ANGLE><AZIMUTH_ANGLE unit="deg">35</AZIMUTH_ANGLE>'
    )
    return root


class Reader:
    """Opens one covariate, named `a`, with its cache in a folder of its own."""

    def __init__(self, kind, cache):
        self.kind, self.cache = kind, str(cache)

    def stack(self, path, grid=None, learned=None, **settings):
        path = [str(each) for each in path] if isinstance(path, list) else str(path)
        covariates = {"a": {"kind": self.kind, "path": path, **settings}}
        config = load_config({"grid": grid or {}, "covariates": covariates, "cache": self.cache})
        return Stack.open(config, learned=learned)

    def __call__(self, path, grid=None, tile=512, **settings):
        """Every feature, by its name without `a_`."""
        return computed(self.stack(path, grid, **settings), tile)


def computed(stack, tile=512):
    found = {name: np.empty(stack.grid.shape, np.float32) for name in stack.features}
    for window in stack.grid.tiles(tile):
        for name, values in stack.compute(window, list(found)).items():
            found[name][window.slices(stack.grid)] = values
    return {name.removeprefix("a_"): values for name, values in found.items()}
