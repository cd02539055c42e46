"""The engine's doubts reach Python and Dask, from the caller's own line."""

import dask.array as da
import numpy as np
import pytest

import tweedie_eb as tw
import tweedie_eb.dask as twd

_rng = np.random.default_rng(4)
Y, SE = _rng.normal(0, 2.5, 4_000), _rng.uniform(0.8, 1.2, 4_000)
IS_FIRST = np.arange(4_000) < 400

FITS = {
    "the rows were selected": {"y": Y[abs(Y / SE) > 2], "sigma": SE[abs(Y / SE) > 2]},
    "rounded to steps": {"y": np.round(5 * Y), "sigma": 0.1 * SE},
    "are one number": {"y": np.where(IS_FIRST, -99, Y), "sigma": SE},
    "both value and standard error 0": {"y": Y * ~IS_FIRST, "sigma": SE * ~IS_FIRST},
    "odds or hazard ratios": {"y": np.exp(0.1 * Y), "sigma": 0.2 * SE},
    "vary less than chance": {"y": 50 + IS_FIRST, "exposure": np.ones(4_000)},
}


@pytest.mark.parametrize("message", FITS)
def test_a_fit_warns(message):
    with pytest.warns(tw.TweedieWarning) as caught:
        model = tw.fit(**FITS[message])
    assert [warning.filename for warning in caught if message in str(warning.message)] == [__file__]
    assert any(message in warning for warning in model.summary()["warnings"])
    with pytest.warns(tw.TweedieWarning) as caught:
        twd.fit(**{name: da.from_array(array, 500) for name, array in FITS[message].items()})
    assert any(message in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("message", "y", "sigma"),
    [
        ("values far outside", 1_000 + Y, SE),
        ("errors far outside", Y, SE / 1e4),
        ("Stein's", 7 + Y / 2.5, SE),
    ],
)
def test_new_rows_that_do_not_suit_the_model_warn(message, y, sigma):
    model = tw.fit(Y, sigma=SE)
    for denoise in [
        lambda: model.denoise(y, sigma=sigma),
        lambda: twd.assess(model, da.from_array(y, 500), sigma=sigma),
    ]:
        with pytest.warns(tw.TweedieWarning) as caught:
            denoise()
        assert any(message in str(warning.message) for warning in caught)
