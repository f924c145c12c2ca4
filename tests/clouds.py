"""Small point clouds with known contents."""

import laspy
import numpy as np
import pandas as pd
from laspy.vlrs.known import GeoKeyDirectoryVlr, GeoKeyEntryStruct
from pyproj import CRS

from builders import UTM
from standmap.config.load import load_config
from standmap.covariates.stack import Stack

# Multiples of 30 m, with a corner of four blocks 19 m east and 36 m north.
WEST, SOUTH = 499_890, 7_649_850


def stand(*, size=90, density=2, canopy=20.0, ground=lambda east, north: 800 + 0 * east, seed=0):
    """Rough crowns up to `canopy` metres over a surface, with a third of the returns from the ground."""
    random = np.random.default_rng(seed)
    count = int(size**2 * density)
    east, north = random.integers(1, size * 100, (2, count)) / 100
    floor = random.random(count) < 1 / 3
    height = np.where(floor, 0, canopy * random.random(count) ** 0.5).round(2)
    return pd.DataFrame(
        {
            "x": WEST + east,
            "y": SOUTH + north,
            "z": ground(east, north) + height,
            "height": height,
            "classification": np.where(floor, 2, 5),
            "return_number": random.choice([1, 1, 2], count),
            "number_of_returns": 2,
            "withheld": 0,
        }
    )


def write_cloud(path, points, *, crs=UTM, keys=None, point_format=1, scale=0.001):
    """`keys` are GeoTIFF keys, written instead of the CRS."""
    header = laspy.LasHeader(point_format=point_format)
    header.scales = np.broadcast_to(scale, 3).copy()
    header.offsets = np.floor(points[["x", "y", "z"]].min().fillna(0).to_numpy(float))
    if keys:
        record = GeoKeyDirectoryVlr()
        record.geo_keys = [GeoKeyEntryStruct(key, 0, 1, value) for key, value in keys.items()]
        record.geo_keys_header.number_of_keys = len(keys)
        header.vlrs.append(record)
    elif crs:
        header.add_crs(CRS(crs))
    cloud = laspy.LasData(header)
    for name in points.columns.drop("height"):
        setattr(cloud, name, points[name].to_numpy())
    path.parent.mkdir(parents=True, exist_ok=True)
    cloud.write(path)
    return str(path)


def open_cloud(folder, path, grid=None, **settings):
    """A stack of one source named `als`, on 30 m cells unless `grid` says otherwise."""
    source = {"kind": "lidar", "path": path, **settings}
    config = {"grid": grid or {"cell": 30}, "covariates": {"als": source}, "cache": folder / "cache"}
    return Stack.open(load_config(config))


def everything(stack, support=None):
    """Every feature, without the source's name."""
    values = stack.compute(support or stack.grid, list(stack.features))
    return {name.removeprefix("als_"): array for name, array in values.items()}


def assert_same(found, expected, atol=0.0):
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], rtol=0, atol=atol, err_msg=name)
