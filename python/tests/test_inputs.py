"""What users hold gives the results of a plain float64 array, or an error that says why not."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from astropy import units
from astropy.utils.masked import Masked
from numpy.testing import assert_allclose, assert_array_equal

import tweedie_eb as tw

ONE = tw.Model.from_prior(tw.Prior([1, 1], [0, 5], [1, 4]))
TWO = tw.Model.from_prior(tw.Prior([1], [[0, 1]], [[[2, 1], [1, 3]]]))
COLUMN = np.array([3.0, 1.0, 4.0, 2.0, 5.0])
TABLE = np.column_stack([COLUMN, COLUMN[::-1]])


def packed_field(array):
    records = np.zeros(len(array), [("flag", "u1"), ("value", "f8", array.shape[1:])])
    records["value"] = array
    return records["value"]


def read_only(array):
    return np.broadcast_to(array, array.shape)


HOLDERS = {
    "list": np.ndarray.tolist,
    "float32": lambda a: a.astype("f4"),
    "int64": lambda a: a.astype("i8"),
    "uint8": lambda a: a.astype("u1"),
    "big-endian": lambda a: a.astype(">f8"),
    "object": lambda a: a.astype(object),
    "decimal": np.vectorize(Decimal),
    "strided": lambda a: np.repeat(a, 3, axis=0)[::3],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "column order": np.asfortranarray,
    "packed field": packed_field,
    "read-only": read_only,
    "masked": np.ma.array,
    "pandas": lambda a: pd.Series(a) if a.ndim == 1 else pd.DataFrame(a),
    "nullable": lambda a: (pd.Series(a) if a.ndim == 1 else pd.DataFrame(a)).astype("Int64"),
    "polars": lambda a: pl.Series(a) if a.ndim == 1 else pl.DataFrame(a),
}


@pytest.mark.parametrize(("model", "plain"), [(ONE, COLUMN), (TWO, TABLE)])
@pytest.mark.parametrize("holder", HOLDERS)
def test_holders(holder, model, plain):
    hold = HOLDERS[holder]
    got, expected = model.denoise(hold(plain), sigma=hold(6 - plain)), model.denoise(plain, sigma=6 - plain)
    assert_array_equal(got.mean, expected.mean, strict=True)
    assert_array_equal(got.lfsr, expected.lfsr, strict=True)


@pytest.mark.parametrize(
    "gappy",
    [
        [1, np.nan, 3],
        [1, None, 3],
        np.ma.array([1, -999, 3], mask=[0, 1, 0]),
        np.ma.masked_invalid([1, np.inf, 3]),
        Masked([1, -999, 3] * units.mas, mask=[0, 1, 0]),
        Masked(np.array([1, -999, 3]), mask=[0, 1, 0]),
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series([1, None, 3], dtype="float64[pyarrow]"),
        pd.Series([1, pd.NA, 3], dtype=object),
        pl.Series([1, None, 3]),
        pa.chunked_array([[1, None], [3]]),
    ],
)
def test_missing_values(gappy):
    first, last = ONE.denoise([1, 3], sigma=[1, 3]).mean
    assert_array_equal(ONE.denoise(gappy, sigma=[1, 2, 3]).mean, [first, np.nan, last])
    assert_array_equal(ONE.denoise([1, 2, 3], sigma=gappy).mean, [first, np.nan, last])


def test_a_missing_coordinate_is_estimated_from_the_other():
    frame = pd.DataFrame({"a": [3.0], "b": pd.array([None], "Float64")})
    assert_allclose(TWO.denoise(frame, sigma=1).mean, [[2, 2]])


def test_float64_is_not_copied(noisy):
    _, y, se = noisy(200_000)
    tracemalloc.start()
    try:
        model = tw.fit(pd.Series(y, copy=False), sigma=se, method="gaussian")
        fitting = tracemalloc.get_traced_memory()[1]
        model.denoise(y, sigma=se)
        denoising = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert fitting < 0.1 * y.nbytes
    assert 2 * y.nbytes <= denoising < 2.1 * y.nbytes


def swap_far_rows(array):
    array[[0, -1]] = array[[-1, 0]]


def nudge_one_number(array):
    array[54_321, 1] = np.nextafter(array[54_321, 1], 9)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("change", [swap_far_rows, nudge_one_number])
@pytest.mark.parametrize("name", ["y", "sigma"])
def test_a_change_in_place_stops_results_on_demand(name, change, order, noisy):
    _, y, se = noisy(70_000, 2)
    arrays = {"y": np.asarray(y, order=order), "sigma": np.asarray(se, order=order)}
    post = TWO.denoise(**arrays)
    post.mean[:] = 0  # the results are the caller's to change
    cov = post.cov
    change(arrays[name])
    assert post.cov is cov
    with pytest.raises(ValueError, match=f"^{name} has been changed"):
        post.interval()


def spoiled(array, place, value):
    array = array.copy()
    array[place] = value
    return array


COVS = np.tile(np.eye(2), (5, 1, 1))


@pytest.mark.parametrize(
    ("y", "arguments", "message"),
    [
        (spoiled(COLUMN, 3, np.inf), {"sigma": 1}, r"^y, row 3: inf "),
        (COLUMN, {"sigma": spoiled(COLUMN, 2, -0.5)}, r"^sigma, row 2: -0.5 is negative"),
        (TABLE, {"sigma": spoiled(TABLE, (4, 1), -1)}, r"^sigma, row 4, column 1: "),
        (TABLE, {"sigma": 1, "corr": spoiled(COLUMN / 9, 1, 1.5)}, r"^corr, row 1: "),
        (TABLE, {"cov": spoiled(COVS, 2, [[1, 2], [2, 1]])}, r"^cov, row 2: "),
        ([1, 2, "n/a"], {"sigma": 1}, r"^y, row 2: 'n/a' is not a number"),
        (pd.DataFrame({"a": [1], "b": ["x"]}), {"sigma": 1}, r"^y, row 0, column 1: 'x' is not a number"),
        ([1, 10**400], {"sigma": 1}, r"^y: "),
        (pd.Series(COLUMN), {"sigma": pd.Series(COLUMN).sort_values()}, r"^sigma has the index of y in"),
        ([[1, 2], [3]], {"sigma": 1}, r"^y is not an array"),
        (COLUMN * 1j, {"sigma": 1}, r"^y must hold real numbers"),
        (COLUMN.astype("M8[D]"), {"sigma": 1}, r"^y must hold real numbers"),
        (COVS, {"sigma": 1}, r"^y has shape \(5, 2, 2\)"),
        (TABLE[:, :0], {"sigma": 1}, r"^y has shape \(5, 0\)"),
        ([], {"sigma": 1}, r"rows"),
        (COLUMN, {}, r"sigma or cov"),
        (COLUMN, {"sigma": -1}, r"^sigma"),
        (COLUMN, {"sigma": np.nan}, r"^sigma"),
        (TABLE, {"cov": [[1, 2], [2, 1]]}, r"^cov"),
        (TABLE, {"sigma": [1, -1], "corr": 0.5}, r"^sigma and corr: "),
        (TABLE, {"sigma": 1, "corr": 1.5}, r"^sigma and corr: "),
        (COLUMN, {"sigma": [1, 2]}, r"^sigma has shape \(2,\).*\(5,\)"),
        (TABLE, {"sigma": COLUMN}, r"^sigma has shape \(5,\).*\(5, 1\)"),
        (TABLE[:2], {"sigma": [1, 2]}, r"^sigma .* ambiguous"),
        (TABLE, {"sigma": 1, "cov": np.eye(2)}, r"not both"),
        (TABLE, {"cov": np.eye(3)}, r"^cov has shape \(3, 3\)"),
        (TABLE, {"corr": 0.5}, r"^corr needs sigma"),
        (COLUMN, {"sigma": 1, "corr": 0.5}, r"^corr needs two or more"),
        (COLUMN, {"sigma": 1, "by": "batch"}, r"^by must be one column"),
        (COLUMN, {"sigma": 1, "by": pl.DataFrame()}, r"^by has no columns"),
        (COLUMN, {"sigma": 1, "method": None}, r"^method"),
        (COLUMN, {"sigma": 1, "method": "kde", "bandwidth": "scott"}, r"^bandwidth must be one number"),
        (COLUMN, {"sigma": 1, "by": [1, 2]}, r"^by has 2 labels"),
        (COLUMN, {"sigma": 1, "method": "magic"}, r"method.*deconv"),
        (COLUMN, {"sigma": COLUMN, "method": "kde"}, r"kde"),
        (COLUMN, {"sigma": 1, "bandwidth": 1}, r"bandwidth"),
        (COLUMN, {"sigma": 1, "method": "kde", "bandwidth": -1}, r"bandwidth"),
        (COLUMN, {"sigma": 1, "noise_trend": "off"}, r"^noise_trend"),
        (COLUMN, {"sigma": 1, "seed": -1}, r"^seed"),
        (COLUMN, {"sigma": 1, "threads": 0}, r"^threads"),
    ],
)
def test_refusals(y, arguments, message):
    with pytest.raises(ValueError, match=message):
        tw.denoise(y, **arguments)


def test_refusals_of_a_model():
    with pytest.raises(ValueError, match="column"):
        TWO.denoise(COLUMN, sigma=1)
    with pytest.raises(ValueError, match="sigma or cov"):
        ONE.denoise(COLUMN)
    with pytest.raises(ValueError, match=r"^level"):
        ONE.denoise(COLUMN, sigma=1).interval(95)
    with pytest.raises(ValueError, match=r"^threshold"):
        ONE.denoise(COLUMN, sigma=1).exceedance(COLUMN)
    with pytest.raises(ValueError, match=r"^by needs"):
        ONE.denoise(COLUMN, sigma=1, by=COLUMN)


def test_unrelated_pandas_indexes_pair_by_position():
    got = ONE.denoise(pd.Series(COLUMN, index=list("edcba")), sigma=pd.Series(COLUMN))
    assert_array_equal(got.mean, ONE.denoise(COLUMN, sigma=COLUMN).mean)


def test_astropy_quantities_must_be_in_one_unit():
    with pytest.raises(ValueError, match=r"^y is in 'mas', but sigma is in 'arcsec'"):
        ONE.denoise(COLUMN * units.mas, sigma=COLUMN * units.arcsec)


def test_an_unknown_argument_is_refused():
    with pytest.raises(TypeError, match="'se'"):
        ONE.denoise(COLUMN, se=1)
