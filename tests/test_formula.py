import pickle

import numpy as np
import pytest

from standmap.errors import ConfigError
from standmap.formula import Condition, Formula


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 * a^2 + 1", 19),
        ("-a^2", -9),
        ("2^a^2", 512),
        ("a^-1", 1 / 3),
        ("a² × 2 − 1", 17),
        ("EXP(ln(a)) + log10(100)", 5),
        ("max(0, 1 - a)", 0),
        ("cos(pi) * `a`", -3),
        ("1e-1 *\n a", 0.3),
    ],
)
def test_arithmetic_follows_the_rules_of_mathematics(text, expected):
    assert Formula(text)({"a": np.array([3])}) == pytest.approx([expected])


def test_names_are_listed_once_and_in_order():
    assert Formula("`wood density` * 胸径 / sqrt(胸径 + pi * h)").names == ("wood density", "胸径", "h")


def test_float32_is_not_widened_by_constants():
    assert Formula("sqrt(2) * a + 2^3")({"a": np.ones(2, "float32")}).dtype == np.float32


@pytest.mark.parametrize("text", ["1 / (a - a)", "ln(-a)", "9^9^9^9 * a", "1" + "0" * 400 + " * a"])
def test_what_has_no_finite_result_is_nan(text):
    assert np.isnan(Formula(text)({"a": np.array([3])})).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.real", "not arithmetic"),
        ("a[0]", "not arithmetic"),
        ("'a' * 3", "not arithmetic"),
        ("a > 1", "not arithmetic"),
        ("print(a)", "not a function"),
        ("log(a)", "ln or log10"),
        ("sqrt(a, a)", "takes 1"),
        ("0,5 * a", "point"),
        ("2a", "cannot be read"),
        ("a # 2", "not allowed"),
        ("", "cannot be read"),
        ("-" * 150 + "a", "nested"),
        ("a+" * 2000 + "a", "2000 characters"),
    ],
)
def test_anything_else_is_refused_with_its_cause(text, cause):
    with pytest.raises(ConfigError, match=cause):
        Formula(text)


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(ConfigError, match="Did you mean 'nir'"):
        Formula("nri")({"nir": np.ones(1)})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 < n <= 2", [0, 1, 0]),
        ("n in (1, 3)", [1, 0, 1]),
        ("n not in [1, 3]", [0, 1, 0]),
        ("n = 2 or n ≥ 3", [0, 1, 1]),
        ("not n^2 <> 4", [0, 1, 0]),
        ("kind == 'a^b' or kind in ('OAK', 'ash')", [1, 1, 0]),
        ("kind != '' and n > 1", [0, 1, 0]),
    ],
)
def test_conditions_choose_rows(text, expected):
    values = {"n": np.array([1, 2, 3]), "kind": np.array(["a^b", "Oak", ""], object)}
    assert Condition(text)(values).tolist() == expected


@pytest.mark.parametrize("text", ["n + 1", "n > 1 & n < 3", "n == 'a' or n > 1"])
def test_a_condition_must_compare(text):
    with pytest.raises(ConfigError):
        Condition(text)


def test_a_formula_can_be_sent_to_a_worker():
    assert pickle.loads(pickle.dumps(Formula("a^2")))({"a": 3}) == 9
