import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from standmap.config.tables import TableFile
from standmap.errors import InputError
from standmap.tables import read_table, write_csv


@pytest.fixture
def column(tmp_path):
    def read(cells, separator=",", other="7", **settings):
        path = tmp_path / "sheet.csv"
        pd.DataFrame({"other": other, "v": cells}).to_csv(path, sep=separator, index=False)
        return read_table(path, TableFile(path=path, **settings), expect=["other", "v"])

    return read


@pytest.mark.parametrize(
    ("cells", "separator", "other", "expected"),
    [
        (["1.234"], ",", "7", [1.234]),
        (["1.234"], ";", "7.5", [1.234]),
        (["1,234"], ";", "7,5", [1.234]),
        (["2,345"], ",", "7.5", [2345]),
        (["2,345", "812.5"], ",", "7", [2345, 812.5]),
        (["1.234,56", "1.234"], ";", "7", [1234.56, 1234]),
        (["0,123", "1,234"], ";", "7", [0.123, 1.234]),
        (["12.5", "13,5"], ";", "7", [12.5, 13.5]),
        (["1 234,5", "1'234", "1.234.567"], ";", "7", [1234.5, 1234, 1234567]),
        (["１２．５", "−3", "1E3", "+.5"], ",", "7", [12.5, -3, 1000, 0.5]),
        (["0", "NA", "n/a", "-", "NULL", ""], ",", "7", [0, *[np.nan] * 5]),
    ],
)
def test_numbers_as_people_write_them(column, cells, separator, other, expected):
    np.testing.assert_array_equal(column(cells, separator, other).numbers("v"), expected)


@pytest.mark.parametrize(
    ("cells", "separator", "other"),
    [(["1.234"], ";", "7"), (["1.234"], ";", "7,5"), (["1,234"], ",", "7"), (["1.234", "0,98"], ";", "7")],
)
def test_an_ambiguous_number_names_its_place_and_the_setting(column, cells, separator, other):
    with pytest.raises(InputError, match=r"sheet.csv, column 'v', row 2 .*ambiguous.*`decimal"):
        column(cells, separator, other).numbers("v")


def test_the_decimal_setting_settles_it(column):
    assert column(["1.234"], ";", decimal=",").numbers("v")[0] == 1234
    assert column(["1.234"], ";", decimal=".").numbers("v")[0] == 1.234


def test_all_bad_cells_are_counted(column):
    table = column(["1", "12..5", "1_0", "inf", "#DIV/0!", "ca. 3", "1,2,3", "1e999"])
    with pytest.raises(InputError, match=r"row 3 \('12..5'\).*row 7 .* and 2 more: not a number"):
        table.numbers("v")


@pytest.mark.parametrize("code", ["-9999", "-9999.9", "9999", "-3.4e38"])
def test_an_untagged_fill_names_a_setting_that_works(column, code):
    table = column(["12", code])
    with pytest.raises(InputError, match="missing: ") as error:
        table.numbers("v")
    advised = str(error.value).partition("[")[2].partition("]")[0]
    assert float(advised) == float(code) and len(advised) < 9
    np.testing.assert_array_equal(table.numbers("v", missing=[advised]), [12, np.nan])


def test_a_fill_like_value_among_its_peers_is_a_number(column):
    assert column(["-999", "-850"]).numbers("v").tolist() == [-999, -850]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0°30'15\"S", -0.504167),
        ("-0°30'15\"", -0.504167),
        ("47º52'30,0\" O", -47.875),
        ("W 47 52.5", -47.875),
        ("47d52m30s", 47.875),
        ("47:52:30 S", -47.875),
        ("47°52′30″L", 47.875),
        ("东经108度22分30秒", 108.375),
        ("21.5°S", -21.5),
        ("-21,234", -21.234),
        ("-21.234", -21.234),
    ],
)
def test_angles(column, text, expected):
    assert column([text], ";").degrees("v")[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("text", ["10°61'00\"S", "-10°30'N", "10.5°30'", "north", "95", "10°E"])
def test_an_impossible_latitude_names_its_row(column, text):
    with pytest.raises(InputError, match="row 3"):
        column(["10", text]).degrees("v", axis="y")


@pytest.mark.parametrize(
    "text",
    ["2024-02-13", "13/02/2024", "2/13/24", "13.02.2024 10:30", "13 Feb 2024", "13 de fevereiro de 2024",
     "February 13, 2024", "2024年2月13日", "20240213", "45335", "2024-02-13T23:00:00Z"],
)  # fmt: skip
def test_dates(column, text):
    assert column([text, ""]).dates("v").astype(str).tolist() == ["2024-02-13", "NaT"]


def test_day_and_month_are_never_guessed(column):
    with pytest.raises(InputError, match="date_order"):
        column(["01/02/2024"]).dates("v")
    assert str(column(["01/02/2024"], date_order="month-first").dates("v")[0]) == "2024-01-02"
    assert str(column(["01/02/2024", "13/02/2024"]).dates("v")[0]) == "2024-02-01"
    with pytest.raises(InputError, match="row 3"):
        column(["13/02/2024", "02/13/2024"]).dates("v")


def test_only_names_written_once_per_run_are_filled_down(column):
    assert column(["a", "", "b", ""]).labels("v").tolist() == ["a", "a", "b", "b"]
    assert column(["a", "a", "", "b"]).labels("v").tolist() == ["a", "a", "", "b"]


@given(st.lists(st.floats(-1e29, 1e29).filter(lambda value: value % 1), min_size=1, max_size=5))
def test_written_floats_read_back_exactly(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    frame = pd.DataFrame({"double": values, "single": np.float32(values)})
    write_csv(frame, path)
    for name in frame:
        assert [float(cell) for cell in read_table(path).text(name)] == frame[name].tolist()


def test_text_never_becomes_a_formula(tmp_path):
    texts = ["=A1", "+A1", "-A1", "@A1", " =A1", "a\r=A1", "-1.5", "杉木"]
    frame = pd.DataFrame({"=name": texts, "kind": pd.Categorical(texts), "n": -1})
    write_csv(frame, path := tmp_path / "out.csv")
    written = pd.read_csv(path, dtype=str)
    expected = ["'=A1", "'+A1", "'-A1", "'@A1", "' =A1", "a\r=A1", "-1.5", "杉木"]
    assert written.to_dict("list") == {"'=name": expected, "kind": expected, "n": ["-1"] * 8}
    assert frame["=name"].tolist() == texts
