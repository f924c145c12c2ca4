import shutil

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from builders import NORTH, UTM, WEST, command, small_job, write_raster
from standmap.config.load import load_config
from standmap.simulation import write_landscape
from standmap.workflows.check import check
from standmap.workflows.init import init


def test_the_simulated_folder_gets_a_config_that_passes_check(tmp_path):
    write_landscape(tmp_path, size_km=3, plots=40, truth=True).unlink()
    assert command("init", tmp_path) == 0
    config = load_config(tmp_path / "standmap.yaml")
    assert (config.plots.crs, config.plots.group, set(config.targets)) == (
        UTM,
        "cluster",
        {"carbon", "volume", "height"},
    )
    kinds = {name: settings.kind for name, settings in config.covariates.items()}
    assert kinds.items() >= {"landsat": "imagery", "dem": "terrain", "bio": "raster"}.items()
    assert (config.covariates["landsat"].offset, config.covariates["landcover"].categorical) == (-0.2, True)
    assert not any("truth" in str(settings.path) for settings in config.covariates.values())
    assert all("nodata" in str(fault) for fault in check(tmp_path / "standmap.yaml").faults)


def test_an_existing_config_is_never_replaced(tmp_path):
    (tmp_path / "standmap.yaml").write_text("mine")
    assert command("init", tmp_path) == 2
    assert (tmp_path / "standmap.yaml").read_text() == "mine"


def test_a_brazilian_tree_list_with_plots_in_degrees(tmp_path):
    write_raster(tmp_path / "ndvi.tif", np.random.default_rng(0).random((30, 30)))
    geopandas.GeoSeries([shapely.box(WEST, NORTH - 3000, WEST + 3000, NORTH)], crs=UTM).to_file(
        tmp_path / "fazenda.shp"
    )
    plots = {
        "Parcela": range(8),
        "Longitude": -44.999 + np.arange(8) / 400,
        "Latitude": -21.26,
        "Área (m²)": 400,
    }
    pd.DataFrame(plots).to_csv(
        tmp_path / "parcelas.csv", sep=";", decimal=",", index=False, encoding="cp1252"
    )
    girths = np.random.default_rng(1).uniform(30, 80, 80).round(1)
    trees = {"Parcela": np.arange(80) // 10, "CAP (cm)": girths, "Altura\ntotal": (girths / 4 + 5).round(1)}
    pd.DataFrame(trees).to_excel(tmp_path / "árvores: 2024 #1.xlsx", index=False)
    path, questions = init(tmp_path)
    config = load_config(path)
    assert (config.trees.girth, config.plots.crs, questions) == (["CAP (cm)"], "EPSG:4326", [])
    assert config.grid.area.endswith("fazenda.shp")
    assert not check(path).faults


def test_coordinates_that_fit_nothing_are_left_to_the_user(tmp_path):
    small_job(tmp_path)
    pd.read_csv(tmp_path / "plots.csv").rename(columns={"x": "y", "y": "x"}).to_csv(tmp_path / "plots.csv")
    path, questions = init(tmp_path)
    assert load_config(path).plots.crs is None
    assert "swapped" in questions[0]


@pytest.mark.parametrize(("name", "target"), [("bartlett", "agb"), ("bc-landsat-height", "als_p95_m")])
def test_real_folders_get_configs_that_pass_check(real_data, tmp_path, name, target):
    for file in (real_data / name).iterdir():
        if file.suffix != ".yaml":
            shutil.copyfile(file, tmp_path / file.name)
    path, _ = init(tmp_path)
    assert target in load_config(path).targets
    assert not check(path).faults
