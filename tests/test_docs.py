"""The manual's commands run, its links lead somewhere, and its reference is up to date."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
import yaml

from builders import command
from standmap.config.load import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks("docs/tutorial.md", "sh")).splitlines():
        assert command(*shlex.split(line)[1:]) == 0, line
        Path("forest/mine.yaml").write_text(blocks("docs/tutorial.md", "yaml")[0])
    for name in ("out/height.tif", "mine/carbon_classes.tif", "mine/compare.html", "layers/dem_slope.tif"):
        assert Path("forest", name).is_file()
    assert "model-assisted" in Path("forest/mine/totals.csv").read_text()


def test_the_readmes_config_is_valid():
    assert load_config(yaml.safe_load(blocks("README.md", "yaml")[0])).targets["carbon"].unit == "Mg C/ha"


def test_the_config_reference_is_the_schemas():
    page = runpy.run_path(str(ROOT / "docs/make_config.py"))["page"]()
    assert (ROOT / "docs/config.md").read_text(encoding="utf-8") == page, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
