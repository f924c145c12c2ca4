import json
import pickle

import geopandas
import numpy as np
import pytest
import shapely

from builders import NORTH, UTM, WEST
from standmap.config.load import load_config
from standmap.covariates.stack import Stack
from standmap.errors import ConfigError, InputError
from standmap.grid import Footprints


def strip(start, end):
    """Part of one row of 100 m cells."""
    return shapely.box(WEST + start, NORTH - 100, WEST + end, NORTH)


@pytest.fixture
def open_stands(tmp_path):
    def opened(shapes, attributes, *, file="stands.gpkg", stored_in=UTM, learned=None, **settings):
        frame = geopandas.GeoDataFrame(attributes, geometry=list(shapes), crs=UTM).to_crs(stored_in)
        frame.to_file(tmp_path / file)
        stands = {"kind": "polygons", "path": tmp_path / file, "columns": list(attributes)} | settings
        return Stack.open(load_config({"covariates": {"s": stands}, "grid": {"cell": 100}}), learned=learned)

    return opened


def row(stack, name):
    return stack.compute(stack.grid, [name])[name][0]


def test_numbers_are_averaged_by_area_where_half_a_cell_has_a_value(open_stands):
    shapes = [strip(0, 75), strip(75, 150), strip(150, 260), strip(260, 300), strip(400, 500)]
    stack = open_stands(shapes, {"Age": [100, 200, -1, 30, 0]}, missing=[-1])
    np.testing.assert_array_equal(row(stack, "s_age"), [125, 200, np.nan, np.nan, 0])


def test_a_footprint_75_percent_on_100_and_25_on_200_reads_125(open_stands):
    stack = open_stands([strip(0, 75), strip(75, 200)], {"age": [100, 200], "species": ["oak", "ash"]})
    plots = Footprints(np.array([strip(60, 80), strip(900, 920)]), stack.grid)
    np.testing.assert_equal(
        stack.compute(plots, ["s_age", "s_species"]), {"s_age": [125, np.nan], "s_species": [1, np.nan]}
    )


def test_the_class_with_most_area_wins_and_13_and_17_never_make_15(open_stands):
    shapes = [strip(0, 30), strip(30, 70), strip(70, 150), strip(150, 200)]
    stack = open_stands(shapes, {"type": [17.0, 13, 17, 13]}, categorical="type")
    assert stack.features["s_type"].categorical
    assert row(stack, "s_type").tolist() == [17, 13]


def test_text_classes_keep_their_codes_on_a_new_file(open_stands):
    shapes = [strip(100 * at, 100 * at + 100) for at in range(4)]
    first = open_stands(shapes, {"species": ["Pinus", "Eucalyptus", "pinus ", None]})
    assert first.features["s_species"].labels == ("Eucalyptus", "Pinus")
    np.testing.assert_array_equal(row(first, "s_species"), [1, 0, 1, np.nan])
    learned = json.loads(json.dumps(first.learned))
    changed = {"Spécies": ["Acacia", "PINUS", "杉木", "Acacia"]}
    second = open_stands(shapes, changed, columns="species", learned=learned)
    assert second.features["s_species"].labels == ("Eucalyptus", "Pinus", "Acacia", "杉木")
    assert row(second, "s_species").tolist() == [2, 1, 3, 2]


@pytest.mark.parametrize("stored_in", [UTM, "EPSG:4326"])
def test_any_shapes_match_exact_overlay_whatever_the_tile_or_row_order(open_stands, stored_in):
    random = np.random.default_rng(0)
    seeds = shapely.multipoints(random.uniform(0, 3000, (30, 2)) + np.array([WEST, NORTH]))
    island = shapely.Point(WEST + 1500, NORTH + 1500).buffer(1400)
    sea = island.buffer(30_000).difference(island)
    shapes = np.array(
        [*shapely.intersection(shapely.get_parts(shapely.voronoi_polygons(seeds)), island), sea]
    )
    shapes = shapely.segmentize(shapes, 200)
    ages = random.uniform(1, 80, len(shapes))
    stack = open_stands(shapes, {"age": ages}, stored_in=stored_in)
    window = stack.grid.around(island.bounds).padded(10)
    found = stack.compute(window, ["s_age"])["s_age"]
    x, y = window.centres()
    shared = shapely.area(
        shapely.intersection(shapely.box(x - 50, y - 50, x + 50, y + 50)[::3, ::3, None], shapes)
    )
    np.testing.assert_allclose(found[::3, ::3], shared @ ages / 1e4, rtol=1e-4)
    other = pickle.loads(pickle.dumps(open_stands(shapes[::-1], {"age": ages[::-1]}, stored_in=stored_in)))
    for tile in window.tiles(17):
        np.testing.assert_array_equal(other.compute(tile, ["s_age"])["s_age"], found[tile.slices(window)])


def test_crossed_outlines_are_repaired_and_empty_ones_noted(open_stands):
    bow_tie = shapely.Polygon(
        [(WEST, NORTH), (WEST + 400, NORTH - 100), (WEST + 400, NORTH), (WEST, NORTH - 100)]
    )
    stack = open_stands([bow_tie, None], {"age": [5, 6]})
    np.testing.assert_array_equal(row(stack, "s_age"), [5, np.nan, np.nan, 5])
    assert "feature 2 has no area" in stack.sources["s"].notes()["notes"][0]


def test_keep_chooses_among_polygons_of_several_years(open_stands):
    stack = open_stands([strip(0, 100)] * 2, {"age": [5, 9], "year": [2020, 2024]}, keep="year == 2024")
    assert row(stack, "s_age").tolist() == [9]


def test_bad_input_names_the_way_out(open_stands, tmp_path):
    with pytest.raises(InputError, match=r"'old'.*not a number.*`categorical`"):
        open_stands([strip(0, 100)] * 2, {"age": ["12", "old"]})
    with pytest.raises(InputError, match="Did you mean 'age'"):
        open_stands([strip(0, 100)], {"age": [1]}, columns="ages")
    with pytest.raises(InputError, match="kind: points"):
        open_stands([shapely.Point(WEST, NORTH)], {"age": [1]})
    open_stands([strip(0, 100)], {"age": [1]}, file="stands.shp")
    (tmp_path / "stands.prj").unlink()
    stands = {"kind": "polygons", "path": tmp_path / "stands.shp", "columns": "age"}
    with pytest.raises(ConfigError, match=r"covariates\.s\.crs"):
        Stack.open(load_config({"covariates": {"s": stands}}))
    assert row(Stack.open(load_config({"covariates": {"s": stands | {"crs": UTM}}})), "s_age").size
