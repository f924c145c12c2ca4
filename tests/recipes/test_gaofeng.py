import numpy as np
import pandas as pd
import yaml

from builders import read_raster
from standmap.recipes.follow import follow, prepare
from standmap.simulation import forest_farm


def test_the_gaofeng_recipe_goes_from_an_unclassified_scan_to_height_classes(tmp_path, monkeypatch):
    for name, value in {"LENGTH": 900, "WIDTH": 600, "PULSES": 0.3}.items():
        monkeypatch.setattr(forest_farm, name, value)
    config = prepare("gaofeng", tmp_path) / "standmap.yaml"
    settings = yaml.safe_load(config.read_text())
    settings["covariates"]["als"]["ground"] = {"method": "csf", "resolution": 1}
    del settings["compare"]["validations"]["honest"]
    config.write_text(yaml.safe_dump(settings))
    table = follow("gaofeng", tmp_path)
    assert len(table.query("model in ['RFR', 'KNN', 'LR']")) == 12 and table["r2"].max() > 0.8
    assert pd.read_csv(tmp_path / "out" / "training.csv").filter(like="als_").shape == (105, 35)
    height, classes = (read_raster(tmp_path / "out" / f"height{end}.tif") for end in ("", "_classes"))
    assert (classes == 1 + np.digitize(height, [6, 10, 14, 18, 22], right=True)).all()
    assert len(np.unique(classes)) >= 3
