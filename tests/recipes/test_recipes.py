import numpy as np
import pandas as pd
import pytest
import yaml

from builders import command
from standmap.config.load import load_config
from standmap.covariates.stack import Stack
from standmap.recipes import heights
from standmap.recipes.follow import follow, prepare
from standmap.workflows.compare import compare


def features_of(folder):
    return list(Stack.open(load_config(folder / "standmap.yaml")).features)


def test_the_rice_recipe_runs_whole_keeps_edits_and_says_it_is_simulated(tmp_path, capsys):
    config = prepare("rice-yield", tmp_path) / "standmap.yaml"
    settings = yaml.safe_load(config.read_text())
    settings["model"]["trees"] = 20
    settings["compare"]["selectors"] = {
        name: settings["compare"]["selectors"][name] for name in ("RFR1", "RFR3")
    }
    settings["grid"]["cell"] = 150
    config.write_text(yaml.safe_dump(settings))
    assert command("recipe", "rice-yield", tmp_path) == 0
    table = pd.read_csv(tmp_path / "out" / "results.csv")
    held_out = table.groupby("validation", sort=False)["held_out"].first()
    assert len(table) == 16 and held_out.tolist() == [16, 16, 6, 22]
    assert len(features_of(tmp_path)) == 73 and (tmp_path / "out" / "yield.tif").exists()
    page = (tmp_path / "out" / "compare.html").read_text()
    assert all("Simulated data" in text for text in (*table["note"], page, capsys.readouterr().out))


def test_the_rio_grande_recipe_has_the_papers_plots_and_every_kind_of_covariate(tmp_path):
    plots = pd.read_csv(prepare("rio-grande", tmp_path) / "plots.csv")
    cells = (plots[["easting", "northing"]] // 100).drop_duplicates()
    assert (len(plots), len(cells), plots["fragment"].nunique()) == (1007, 671, 28)
    sources = pd.Series(features_of(tmp_path)).str.split("_").str[0].value_counts()
    assert sources[["bio", "dem", "l8", "soil", "position"]].tolist() == [19, 18, 6 + 7 + 49, 7, 2]
    assert (sources == 1).sum() == 12


def test_the_paiyashan_recipe_has_the_papers_plots_and_twelve_pairs(tmp_path):
    assert len(pd.read_csv(prepare("paiyashan", tmp_path) / "plots.csv")) == 110
    settings = load_config(tmp_path / "standmap.yaml").compare
    assert (len(settings.selectors), len(settings.models), len(features_of(tmp_path))) == (3, 4, 56)


def test_the_heights_recipe_scores_both_ways_of_keeping_trees(tmp_path, monkeypatch):
    monkeypatch.setattr(heights, "TRIALS", {"small": {"genotypes": 6, "blocks": 3, "ages": [2, 4]}})
    table = follow("eucalyptus-heights", tmp_path).query("set == 'generalisation'")
    assert table[["kept", "method"]].to_numpy().tolist() == [
        [kept, method] for kept in ("first", "random") for method in ("paper", "auto")
    ]
    assert (table["n"] == 6 * 3 * 2 * 4).all() and (table["correlation"] > 0.8).all()


def test_a_folder_with_other_files_is_left_alone(tmp_path, capsys):
    (tmp_path / "fields.csv").write_text("mine")
    assert command("recipe", "rice-yield", tmp_path) == 3
    assert "fields.csv" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def rice_by_stage(folder):
    """Bands, indices and weather in five spans of 22 days up to each field's harvest."""
    fields = pd.read_csv(folder / "fields.csv", parse_dates=["harvest_date"], index_col="field_id")

    def by_stage(days, columns):
        stage = 5 - (days["harvest_date"] - days["date"]).dt.days // 22
        means = days[stage.between(1, 5)].groupby(["field_id", stage])[columns].mean().unstack()
        # A stage that was all cloud lies between its neighbours.
        filled = (
            means[name].interpolate(axis=1, limit_direction="both").add_prefix(f"{name}_") for name in columns
        )
        return pd.concat(filled, axis=1)

    bands = ["blue", "green", "red", "nir"]
    seen = pd.read_csv(folder / "sentinel2_series.csv", parse_dates=["date"]).join(fields, on="field_id")
    seen[bands] = seen[bands].sub(np.where(seen["date"] >= "2022-01-25", 1000, 0), axis=0) / 10_000
    seen = seen.query("blue < 0.15 and red > 0").eval(
        """ndvi = (nir - red) / (nir + red)
        evi = 2.5 * (nir - red) / (nir + 6 * red - 7.5 * blue + 1)
        sr = nir / red
        savi = 1.5 * (nir - red) / (nir + red + 0.5)"""
    )
    weather = pd.read_csv(folder / "weather_daily.csv")
    weather = weather.assign(
        date=pd.to_datetime(weather["datetime"]), district=weather["name"].str.replace(" ", "_")
    )
    features = by_stage(seen, [*bands, "ndvi", "evi", "sr", "savi"]).join(
        by_stage(fields.reset_index().merge(weather), ["temp", "tempmax", "tempmin", "precip", "solarenergy"])
    )
    return fields.join(features), list(features)


@pytest.mark.parametrize(
    ("seasons", "least", "most"), [(["WS"], -0.1, 0.1), (["SA"], -0.1, 0.1), (["WS", "SA"], 0.55, 0.72)]
)
def test_the_rice_papers_flow_on_real_fields_within_a_season(real_data, tmp_path, seasons, least, most):
    """The season alone gives an R2 of 0.67, and the best published model 0.68: little is left within one."""
    table, features = rice_by_stage(real_data / "rice-an-giang")
    table = table[table["season"].isin(seasons)]
    table.to_csv(tmp_path / "real.csv")
    settings = yaml.safe_load((prepare("rice-yield", tmp_path / "recipe") / "standmap.yaml").read_text())
    job = {
        "plots": {"path": tmp_path / "real.csv", "x": "lon", "y": "lat", "crs": "EPSG:4326"},
        "targets": {"yield": {"column": "yield_kg_ha", "unit": "kg/ha"}},
        "covariates": {"stage": {"kind": "columns", "columns": features}},
        "compare": {key: settings["compare"][key] for key in ("selectors", "models")},
    }
    found = compare(job, output=tmp_path / "out")
    assert len(found) == 12 and found["held_out"][0] > 0.9 * len(table)
    assert least < found["r2"].max() < most
