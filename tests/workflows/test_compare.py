import numpy as np
import pandas as pd
import pytest
import yaml

from builders import command, small_job
from standmap import run
from standmap.selection import PearsonFilter
from standmap.workflows.compare import compare

FOREST = {"method": "forest", "trees": 20}


def saved(folder, **changes):
    (folder / "job.yaml").write_text(yaml.safe_dump(small_job(folder, **changes)))
    return folder / "job.yaml"


def test_each_pair_scores_what_a_run_of_it_scores(tmp_path):
    job = small_job(
        tmp_path, compare={"selectors": ["none", ["pearson", "pca"]], "models": [FOREST, "stepwise"]}
    )
    table = compare(job).set_index(["selector", "model"])
    alone = run(job | {"selection": ["pearson", "pca"], "model": FOREST})["targets"]["agb"]["validation"]
    row = table.loc["pearson+pca", "forest (trees 20)"]
    assert (row["rmse"], row["baseline_rmse"]) == (alone["rmse"], alone["baseline"]["rmse"])
    assert table.loc[("none", "forest (trees 20)"), "features"] == 2 and row["features"] == 1
    assert table.index[0][1] == "stepwise" and row["rmse_over_best_lower"] > 0
    np.testing.assert_allclose(table["rmse_over_best"], table["rmse"] - table["rmse"].min(), atol=1e-9)
    written = pd.read_csv(tmp_path / "out" / "compare.csv")
    np.testing.assert_allclose(written["rmse"], table["rmse"])


@pytest.mark.parametrize(("nested", "fits"), [(True, 5), (False, 1)])
def test_a_selector_is_fitted_once_a_fold_for_all_models(tmp_path, monkeypatch, nested, fits):
    seen, fit = [], PearsonFilter.fit
    monkeypatch.setattr(PearsonFilter, "fit", lambda self, X, y: seen.append(len(y)) or fit(self, X, y))
    job = small_job(tmp_path, validation={"method": "random", "nested": nested})
    compare(job, selectors=["pearson"], models=["linear", "knn", FOREST])
    assert seen == [48 if nested else 60] * fits


def test_options_pick_from_the_configs_names_which_stay_text(tmp_path, capsys):
    names = {"selectors": {"=<b>mine": "pearson", "other": "pca"}, "note": "<script>alert(1)</script>"}
    config = saved(tmp_path, compare=names | {"validations": ["loo", "holdout"]})
    assert (
        command(
            "compare", config, "--selectors", "=<b>mine,Pearson+PCA", "--models", "linear", "--workers", 2
        )
        == 0
    )
    table, page = (
        pd.read_csv(tmp_path / "out" / "compare.csv"),
        (tmp_path / "out" / "compare.html").read_text(),
    )
    assert set(table["selector"]) == {"'=<b>mine", "pearson+pca"}
    assert table.groupby("validation")["held_out"].first().to_dict() == {"loo": 60, "holdout": 18}
    assert "<script>" not in page and "&lt;b&gt;mine" in page
    assert "70/30 holdout" in capsys.readouterr().out


def test_a_misspelt_name_is_explained_before_any_work(tmp_path, capsys):
    assert command("compare", saved(tmp_path), "--models", "forrest") == 2
    assert "Did you mean 'forest'?" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_target_that_never_varies_has_no_skill(tmp_path):
    job = small_job(tmp_path)
    pd.read_csv(job["plots"]["path"]).assign(agb=50).to_csv(job["plots"]["path"], index=False)
    table = compare(job, selectors=["none", "pca-p"], models=[FOREST])
    assert (table["skill"] == "none").all() and (table["rmse"] == 0).all()
