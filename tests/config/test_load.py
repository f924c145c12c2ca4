import subprocess
import sys

import pytest

from standmap.config.load import load_config
from standmap.errors import ConfigError

BASE = "covariates:\n  dem: {kind: raster, path: dem.tif}\n"


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "standmap.yaml").write_text(text, encoding=encoding)
    return load_config(tmp_path / "standmap.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paths_are_relative_to_the_file(tmp_path, encoding):
    config = load(tmp_path, BASE, encoding)
    assert config.covariates["dem"].path == [str(tmp_path / "dem.tif")]
    assert config.output == str(tmp_path / "out")


def test_a_method_is_a_name_or_a_mapping(tmp_path):
    config = load(tmp_path, BASE + "selection: none\nmodel: {method: Forest, trees: 7, max_features: 1.0}")
    assert (config.selection.method, config.model.options()) == ("none", {"trees": 7, "max_features": 1.0})
    assert isinstance(config.model.max_features, float)


def test_words_that_yaml_would_convert_stay_text(tmp_path):
    plots = load(tmp_path, BASE + "plots: {path: p.csv, id: NO, group: 007, ballpark: yes}").plots
    assert (plots.id, plots.group, plots.ballpark) == (["NO"], "007", True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "grid: {cel: 30}", "grid.cel: unknown key 'cel'. Did you mean 'cell'"),
        (BASE + "selction: none", "Did you mean 'selection'"),
        (BASE + "selection: ga-mutli", "selection: 'ga-mutli' is not known. Did you mean 'ga-multi'"),
        (BASE + "grid: {cell: -1}", "grid.cell: this must be greater than 0"),
        (BASE + "  dem: {kind: coordinates}", "line 3: 'dem' is given twice"),
        (BASE + "  b: {kind: rastr}", "covariates.b: 'rastr' is not known. Did you mean 'raster'"),
        (BASE + "  b: {kind: raster}", "covariates.b.path: this is required"),
        (BASE + "  b: {kind: raster, path: b, texture: {window: 4}}", "use 3 or 5"),
        (BASE + "targets: {../up: {column: a}}", "only letters"),
        (BASE + "targets: {agb: {column: a}, AGB: {column: b}}", "is taken"),
        (BASE + "seed: !!python/object/apply:os.getcwd []", "line 3"),
        (BASE + "seed: &a [*a]", "levels"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), "values"),
        ("[" * 5000, "levels"),
        ("", "must hold keys"),
    ],
    ids=range(15),
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, text)


def test_help_and_config_errors_import_no_numeric_library(tmp_path):
    (tmp_path / "bad.yaml").write_text("grd: {}")
    script = (
        "import sys\nfrom standmap.cli import main\n"
        "for words in (['--help'], ['run', 'bad.yaml']):\n"
        "    try: main(words)\n"
        "    except SystemExit as stop: print('exit', stop.code)\n"
        "print(sorted({'numba', 'pandas', 'sklearn', 'rasterio'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.endswith("exit 0\nexit 2\n[]\n")
    assert "Traceback" not in done.stderr
