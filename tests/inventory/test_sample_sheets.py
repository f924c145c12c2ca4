"""The sample's sheets, saved in other ordinary ways, give the same training table."""

import numpy as np
import pandas as pd
import pytest
import yaml

from standmap.config.load import load_config
from standmap.inventory.training import build_training
from standmap.simulation import write_landscape
from standmap.workflows.prepare import open_inputs


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return write_landscape(tmp_path_factory.mktemp("sample"), size_km=3, plots=24).parent


def training(sample, **paths):
    config = yaml.safe_load((sample / "standmap.yaml").read_text())
    config["covariates"] = {"elevation": {"kind": "raster", "path": sample / "dem.tif"}}
    for section in ("plots", "trees"):
        config[section]["path"] = paths.get(section, sample / f"{section}.csv")
    config = load_config(config)
    return build_training(config, *open_inputs(config), workers=1)


def brazilian(frame, path):
    text = frame.rename(columns=lambda name: f" {name.upper()} ").to_csv(sep=";", decimal=",", index=False)
    path.write_bytes(f"Inventário florestal\n\n{text}\n".replace("\n", "\r\n").encode("cp1252"))


def chinese(frame, path):
    path.write_bytes(("样地调查表\n" + frame.assign(备注="杉木人工林").to_csv(index=False)).encode("gbk"))


def merged(frame, path):
    frame.assign(plot_id=frame["plot_id"].mask(frame["plot_id"].duplicated())).to_excel(
        path, index=False, startrow=2
    )


WAYS = {
    "br.csv": brazilian,
    "cn.csv": chinese,
    "merged.xlsx": merged,
    "unicode.txt": lambda frame, path: frame.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "r.csv": lambda frame, path: frame.iloc[::-1].to_csv(path, na_rep="NA", encoding="utf-8-sig"),
    "calc.ods": lambda frame, path: frame.to_excel(path, index=False),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_variant_gives_the_same_table(sample, tmp_path, way):
    paths = {section: tmp_path / f"{section}_{way}" for section in ("plots", "trees")}
    for section, path in paths.items():
        WAYS[way](pd.read_csv(sample / f"{section}.csv"), path)
    pd.testing.assert_frame_equal(training(sample, **paths).table, training(sample).table, check_exact=True)


def test_filled_heights_recover_the_values_of_a_full_measurement(sample):
    plots, full = training(sample).plots, pd.read_csv(sample / "plots.csv")
    assert plots.filled_heights["filled"] > 2 * plots.filled_heights["measured"]
    for name, values in plots.values.items():
        np.testing.assert_allclose(values, full[name], rtol=0.1)
        assert values.mean() == pytest.approx(full[name].mean(), rel=0.02)
