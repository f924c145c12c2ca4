import numpy as np
import rasterio
from affine import Affine

from builders import NORTH, UTM, WEST
from standmap.config.load import load_config
from standmap.covariates.sampling import sample_stack
from standmap.covariates.stack import Stack
from standmap.rasters.files import RasterFile

SIDE = 9782


def empty_region(path, count):
    """86,110 km2 at 30 m. No block is stored, so it takes no room and reads as zeros."""
    layout = {"height": SIDE, "width": SIDE, "crs": UTM, "transform": Affine(30, 0, WEST, 0, -30, NORTH)}
    rasterio.open(
        path, "w", count=count, dtype="int16", nodata=-1, tiled=True, sparse_ok=True, **layout
    ).close()
    return path


def test_training_in_a_large_region_reads_only_the_pixels_near_its_cells(tmp_path, monkeypatch):
    indices = ["ndvi", "ndmi", "evi", "savi", "msavi", "nbr", "nbr2"]
    image = {"kind": "imagery", "path": empty_region(tmp_path / "image.tif", 6), "indices": indices}
    image |= {
        "bands": ["blue", "green", "red", "nir", "swir1", "swir2"],
        "texture": {"of": indices, "window": 61},
    }
    dem = {"kind": "terrain", "path": empty_region(tmp_path / "dem.tif", 1)}
    stack = Stack.open(load_config({"covariates": {"l8": image, "dem": dem}, "output": tmp_path}))
    random = np.random.default_rng(0)
    cells = random.integers(50, 2850, (28, 2))[np.arange(671) % 28] + random.integers(0, 8, (671, 2))

    read, seen = RasterFile.read, np.zeros((SIDE // 256 + 1,) * 2, bool)

    def watched(file, number, window):
        rows, columns = window.slices(file.grid)
        seen[
            rows.start // 256 : (rows.stop - 1) // 256 + 1,
            columns.start // 256 : (columns.stop - 1) // 256 + 1,
        ] = True
        return read(file, number, window)

    monkeypatch.setattr(RasterFile, "read", watched)
    table = sample_stack(
        stack, cells[:, 0] + stack.grid.row, cells[:, 1] + stack.grid.column, None, workers=2
    )
    assert table.shape == (671, 6 + 7 + 56 + 6)
    blocks, pixels = np.argwhere(seen) * 256 + 128, cells * 100 / 30
    assert np.abs(blocks[:, None] - pixels).max(axis=2).min(axis=1).max() < 128 + 61
    assert 0.01 < seen.mean() < 0.06
