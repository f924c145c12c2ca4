"""Runs each kind of work once on a tiny landscape, so that numba compiles its kernels while the image is built."""

from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas
import shapely
import yaml

import standmap
from standmap.simulation import Landscape, write_landscape
from standmap.simulation.points import write_scan
from standmap.workflows.compare import compare

with TemporaryDirectory() as temporary:
    folder, landscape = Path(temporary), Landscape(size_km=3)
    path = write_landscape(folder, size_km=landscape.size_km, plots=120)
    standmap.run(path)
    selectors, models = (
        ["none", "rf-removal", "ga-multi"],
        ["forest", "extra-trees", "linear", "knn", "svr", "lightgbm", "mlp"],
    )
    config = yaml.safe_load(path.read_text())
    config |= {
        "targets": {"carbon": {"column": "carbon"}},
        "features": ["landsat_n??", "landsat_ndvi", "elevation"],
    }
    path.write_text(yaml.safe_dump(config))
    compare(path, selectors=selectors, models=models)

    west, south, *_ = landscape.bounds
    box = (west, south, west + 200, south + 200)
    write_scan(landscape, folder / "laz", bounds=box, classified=False)
    stands = geopandas.GeoDataFrame(
        {"age": [9], "kind": ["pine"]}, geometry=[shapely.box(*box)], crs=landscape.crs
    )
    stands.to_file(folder / "stands.gpkg")
    soil = {
        "kind": "points",
        "path": folder / "plots.csv",
        "x": "easting",
        "y": "northing",
        "crs": landscape.crs,
    }
    lidar = {
        "kind": "lidar",
        "path": folder / "laz",
        "layers": ["elevation", "canopy_height", "point_density"],
    }
    covariates = {
        "dem": {"kind": "terrain", "path": folder / "dem.tif", "variables": "all"},
        "kriged": soil | {"columns": "height"},
        "weighted": soil | {"columns": "height", "method": "idw"},
        "stands": {"kind": "polygons", "path": folder / "stands.gpkg", "columns": ["age", "kind"]},
        "als": lidar,
        "cloth": lidar | {"ground": "csf"},
        "rough": {"kind": "raster", "path": folder / "dem.tif", "texture": [{"window": 3}, {"window": 61}]},
    }
    standmap.open_stack({"grid": {"cell": 50}, "covariates": covariates, "output": folder / "out"}).compute()
