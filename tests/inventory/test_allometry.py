import numpy as np
import pandas as pd
import pytest

from standmap.errors import InputError
from standmap.inventory.allometry import fit_allometry


@pytest.fixture
def trees():
    random = np.random.default_rng(0)
    dbh = random.uniform(5, 60, 80)
    height = 2.5 * dbh**0.6 * random.lognormal(0, 0.15, 80)
    return dbh, height, 0.06 * dbh**2 * height**0.8 * random.lognormal(0, 0.3, 80)


@pytest.mark.parametrize("sizes", [1, 2])
def test_agrees_with_statsmodels(trees, sizes):
    from statsmodels.regression.linear_model import OLS

    dbh, height, mass = trees
    fit = fit_allometry(dbh, height if sizes == 2 else None, mass)
    peer = OLS(np.log(mass), np.column_stack([np.ones(80), *np.log(trees[:sizes])])).fit()
    estimates = np.exp(peer.fittedvalues + peer.scale / 2)
    assert fit.coefficients == pytest.approx(peer.params)
    assert fit.standard_errors == pytest.approx(peer.bse)
    assert fit.adjusted_r2 == pytest.approx(peer.rsquared_adj)
    assert fit.estimates == pytest.approx(estimates)
    assert fit.studentised == pytest.approx(peer.get_influence().resid_studentized_external)
    assert fit.syx_percent == pytest.approx(
        100 * np.sqrt(sum((mass - estimates) ** 2) / peer.df_resid) / mass.mean()
    )


def test_a_residual_sd_of_a_half_needs_a_factor_of_1_133():
    random = np.random.default_rng(0)
    dbh = random.uniform(10, 30, 100_000)
    fit = fit_allometry(dbh, None, dbh**2.4 * random.lognormal(0, 0.5, len(dbh)))
    assert fit.correction == pytest.approx(1.133, abs=0.002)
    assert abs(fit.bias_percent) < 0.5


def test_what_cannot_be_fitted_says_why(trees):
    dbh, height, mass = trees
    for columns, cause in [
        ((dbh[:5], height[:5], mass[:5]), "at least 6"),
        ((dbh, 2 * dbh**0.5, mass), "computed from the diameters"),
        ((dbh, height, mass * np.resize([1, 1000], 80)), "each in one unit"),
        ((dbh, height, -mass), "above 0"),
    ]:
        with pytest.raises(InputError, match=cause):
            fit_allometry(*columns)


def test_harvested_eucalypts(real_data):
    trees = pd.read_csv(real_data / "baad-eucalypt-harvest/trees.csv").dropna(
        subset=["dbh_cm", "height_m", "agb_kg"]
    )
    fit = fit_allometry(trees.dbh_cm, trees.height_m, trees.agb_kg)
    assert (fit.n, round(fit.correction, 4)) == (692, 1.0312)
    assert fit.coefficients.round(4).tolist() == [-2.3947, 2.2425, 0.3235]
