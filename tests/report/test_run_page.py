import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import geopandas
import pandas as pd
import pystac
import pytest
import shapely
from PIL import Image

import standmap
from builders import NORTH, UTM, WEST, small_job

HTML = "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>"
FORMULA = '=HYPERLINK("x")'


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    targets = {
        "agb": {"column": "agb", "unit": "Mg/ha", "classes": [100]},
        "luck": {"column": "luck", "unit": "<b>$x_$"},
    }
    config = small_job(
        folder,
        targets=targets,
        zones=str(folder / "zones.gpkg"),
        selection={"method": "rf-removal", "trees": 20},
    )
    plots = pd.read_csv(folder / "plots.csv").assign(luck=lambda table: table.index * 37 % 11)
    plots.loc[0, ["plot", "x"]], plots.loc[1, ["plot", "agb"]] = (HTML, 0), (FORMULA, 400)
    plots.to_csv(folder / "plots.csv", index=False)
    boxes = [shapely.box(WEST + left, NORTH - 2000, WEST + left + 1000, NORTH) for left in (0, 1000)]
    geopandas.GeoDataFrame({"name": [HTML, FORMULA]}, geometry=boxes, crs=UTM).to_file(folder / "zones.gpkg")
    standmap.run(config)
    return folder / "out"


def test_users_text_stays_text_in_every_output(output):
    page = (output / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not re.search("<script|<img src=x|<b>", page)
    assert pd.read_csv(output / "totals.csv")["zone"].tolist()[1:3] == [HTML, f"'{FORMULA}"]
    assert geopandas.read_file(output / "plots.gpkg")["plot_id"].tolist()[:2] == [HTML, FORMULA]


def test_the_page_stands_alone_and_warns_first(output):
    page = (output / "report.html").read_text()
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert page.index("The model of luck has no skill") < page.index("How much") < page.index("<figure")
    assert "agb has no skill" not in page


def test_the_page_renders_in_a_browser(output, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = [
        "--headless",
        "--no-first-run",
        f"--user-data-dir={tmp_path}",
        *(f"--disable-{name}" for name in quiet),
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += ["--dump-dom", f"--screenshot={tmp_path / 'page.png'}", "--window-size=1100,1800"]
    done = subprocess.run(
        [chromium, *flags, (output / "report.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    assert "<title>Maps of agb, luck" in done.stdout
    assert done.stdout.count("<figure>") == 11
    # The first map is drawn below the headline, in many shades.
    assert len(Image.open(tmp_path / "page.png").crop((300, 1100, 700, 1300)).getcolors(10**6)) > 20


def test_styles_preview_and_stac_item_describe_the_files(output):
    for raster in output.glob("*.tif"):
        assert ElementTree.parse(raster.with_suffix(".qml")).find("pipe/rasterrenderer").get("type")
    assert Image.open(output / "agb.png").width > 500
    item = pystac.Item.from_dict(json.loads((output / "stac-item.json").read_text()))
    assert {asset.href[2:] for asset in item.assets.values()} >= {path.name for path in output.glob("*.tif")}
    assert all((output / asset.href).is_file() for asset in item.assets.values())
    assert item.bbox[0] == pytest.approx(-45)
