import json

import numpy as np
import pandas as pd
import pytest

from builders import command, read_raster
from standmap.errors import InputError
from standmap.simulation import Landscape, survey
from standmap.simulation.points import scan, write_scan

LANDSCAPE = Landscape(seed=3, size_km=1)


def test_neighbouring_scans_add_up_to_the_whole():
    west, south, *_ = LANDSCAPE.bounds
    whole, *halves = (
        pd.DataFrame(scan(LANDSCAPE, (west + start, south, west + end, south + 60))._asdict()).round(6)
        for start, end in ((0, 100), (0, 37), (37, 100))
    )
    assert sorted(map(tuple, pd.concat(halves).to_numpy())) == sorted(map(tuple, whole.to_numpy()))


def test_returns_follow_the_true_ground_and_cover():
    returns = scan(LANDSCAPE, LANDSCAPE.bounds, density=0.05)
    truth, first = LANDSCAPE.at(returns.x, returns.y), returns.return_number == 1
    assert np.abs(returns.z - returns.height - truth.elevation).mean() < 0.1
    assert (returns.height[first] > 0).mean() == pytest.approx(truth.cover[first].mean(), abs=0.05)


def test_square_plots_and_a_scan_give_the_true_height_map(tmp_path):
    write_scan(LANDSCAPE, tmp_path / "scan", density=0.3)
    with pytest.raises(InputError, match="exists already"):
        write_scan(LANDSCAPE, tmp_path / "scan")
    survey(LANDSCAPE, plots=80, cluster_size=1).to_csv(tmp_path / "plots.csv", index=False)
    config = {
        "grid": {"cell": 30},
        "plots": {"path": "plots.csv", "x": "easting", "y": "northing", "crs": LANDSCAPE.crs, "side": 30},
        "targets": {"height": {"column": "height", "unit": "m"}},
        "covariates": {"als": {"kind": "lidar", "path": "scan", "layers": ["point_density"]}},
        "selection": "none",
        "model": {"method": "forest", "trees": 50},
    }
    (tmp_path / "a.yaml").write_text(json.dumps(config))
    assert command("run", tmp_path / "a.yaml") == 0
    error = read_raster(tmp_path / "out" / "height.tif")[:33] - LANDSCAPE.at(*LANDSCAPE.centres()).height
    assert np.median(np.abs(error)) < 1

    row = pd.read_csv(tmp_path / "out" / "training.csv").iloc[40]
    inside = scan(LANDSCAPE, (row["x"] - 15, row["y"] - 15, row["x"] + 15, row["y"] + 15), density=0.3)
    assert row["als_point_density"] * 900 == pytest.approx(len(inside.x), abs=2)
