"""Where both sides have names, they are matched or refused, and never ignored."""

import subprocess

import astropy.units as u
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tweedie_eb as tw
import tweedie_eb.dask as twd
from tweedie_eb.sklearn import TweedieDenoiser

Y = pd.DataFrame(np.random.default_rng(0).normal(0, 3, (200, 3)), columns=["a", "b", "c"])
SE = pd.DataFrame(np.random.default_rng(1).uniform(1, 1.2, (200, 3)) * [0.5, 1, 2], columns=Y.columns)
COV = pd.DataFrame([[1, 0.2, 0], [0.2, 2, 0.5], [0, 0.5, 3]], index=Y.columns, columns=Y.columns)
OTHER_ORDER = ["c", "a", "b"]
LIBRARIES = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}


def lazy(frame):
    return dd.from_pandas(frame, npartitions=2)


@pytest.fixture(scope="module")
def post():
    return tw.denoise(Y, sigma=SE, method="gaussian")


@pytest.mark.parametrize(
    "weights",
    [
        pd.Series({"b": -1, "c": 0, "a": 1}),
        pd.Series({"b": -1, "a": 1}),
        pd.Series([1, -1, 0]),
        {"b": -1, "a": 1},
        pl.DataFrame({"b": [-1], "a": [1]}),
    ],
)
def test_a_contrast_finds_its_columns(weights, post):
    expected = post.mean[:, 0] - post.mean[:, 1]
    assert_allclose(post.contrast(weights).mean, expected)
    assert_allclose(post.model.denoise(Y.to_numpy(), sigma=SE).contrast(weights).mean, expected)
    assert_allclose(twd.denoise(post.model, lazy(Y), sigma=lazy(SE)).contrast(weights).mean, expected)


@pytest.mark.parametrize("weights", [{"a": 1, "x": -1}, pd.Series([1, -1, 0], index=["a", "a", "b"])])
def test_a_contrast_refuses_other_names(weights, post):
    with pytest.raises(ValueError, match="weights must name distinct columns"):
        post.contrast(weights)


@pytest.mark.parametrize("library", LIBRARIES.values(), ids=LIBRARIES)
def test_noise_in_another_order_is_matched(library, post):
    y, model = library(Y), post.model
    assert_array_equal(model.denoise(y, sigma=library(SE[OTHER_ORDER])).mean, post.mean)
    shared = model.denoise(y, sigma=[0.5, 1, 2]).mean
    assert_array_equal(model.denoise(y, sigma=pd.Series({"c": 2, "a": 0.5, "b": 1})).mean, shared)
    expected = model.denoise(y, cov=COV.to_numpy()).mean
    reordered = COV.loc[OTHER_ORDER, OTHER_ORDER]
    for cov in [reordered, COV[OTHER_ORDER], COV.loc[OTHER_ORDER], library(reordered.reset_index(drop=True))]:
        assert_array_equal(model.denoise(y, cov=cov).mean, expected)


def test_dask_scikit_learn_and_standard_errors_match_too(post):
    table = lazy(Y.join(SE.add_suffix("_se")))
    se = table[["c_se", "a_se", "b_se"]]
    matched = twd.denoise(post.model, table[list(Y)], sigma=se.rename(columns=lambda name: name[0]))
    assert_array_equal(matched.mean.compute(), post.mean)
    with pytest.raises(ValueError, match="another order"):
        twd.fit(table[list(Y)], sigma=se)

    named, plain = TweedieDenoiser(pd.Series({"c": 2, "a": 0.5, "b": 1})), TweedieDenoiser([0.5, 1, 2])
    assert_array_equal(named.fit_transform(Y), plain.fit_transform(Y))
    assert_allclose(tw.se_from_z(Y, (Y / SE)[OTHER_ORDER]), SE)
    assert_allclose(tw.se_from_interval(Y - SE, (Y + SE)[OTHER_ORDER], 0.6826895), SE, rtol=1e-6)


@pytest.mark.parametrize("library", LIBRARIES.values(), ids=LIBRARIES)
def test_related_names_in_another_order_are_refused(library):
    with pytest.raises(ValueError, match=r"^sigma has the columns \['se_c', 'se_a', 'se_b'\].*another order"):
        tw.fit(library(Y.add_prefix("beta_")), sigma=library(SE[OTHER_ORDER].add_prefix("se_")))


def test_in_a_square_table_the_names_say_whether_sigma_is_by_column(post):
    by_column = post.model.denoise(Y[:3], sigma=pd.Series({"c": 2, "a": 0.5, "b": 1}))
    assert_array_equal(by_column.mean, post.model.denoise(Y[:3], sigma=[[0.5, 1, 2]]).mean)
    with pytest.raises(ValueError, match="ambiguous"):
        post.model.denoise(Y[:3], sigma=SE["a"][:3])


def test_a_model_refuses_its_columns_in_another_order(command):
    Y.to_csv("in.csv", index=False)
    command("fit in.csv --value a,b,c --sigma 1 --method gaussian -o command.json")
    grouped = tw.fit(pl.from_pandas(Y), sigma=1, by=["x"] * 200, method="gaussian")
    tw.fit(Y, sigma=1, method="gaussian").save("python.json")
    of_dask = twd.fit(lazy(Y), sigma=1, method="gaussian")
    for saved in ["command.json", "python.json"]:
        with pytest.raises(subprocess.CalledProcessError, match="exit status 2"):
            command(f"apply {saved} in.csv --value c,a,b -o out.csv")
    for model in [tw.load("command.json"), tw.load("python.json"), grouped.groups["x"], of_dask]:
        assert model.columns == ("a", "b", "c")
        for library in LIBRARIES.values():
            with pytest.raises(ValueError, match="another order than those of the model"):
                model.denoise(library(Y[OTHER_ORDER]))
        with pytest.raises(ValueError, match="another order than those of the model"):
            twd.denoise(model, lazy(Y[OTHER_ORDER]))
        assert_array_equal(model.denoise(Y.set_axis(["x", "y", "z"], axis=1)).mean, model.denoise(Y).mean)


def test_units_must_agree():
    with pytest.raises(ValueError, match="lower is in 'm', but upper is in 'cm'"):
        tw.se_from_interval([1] * u.m, [300] * u.cm, 0.95)
    with pytest.raises(ValueError, match="y is in 'm', but cov is in 'cm2'"):
        tw.fit(Y.to_numpy() * u.m, cov=np.eye(3) * u.cm**2)
    assert tw.fit(Y.to_numpy() * u.m, cov=np.eye(3) * u.m**2, method="gaussian").dimensions == 3


CODES = pa.array(np.arange(200) % 4).dictionary_encode()


@pytest.mark.parametrize(
    "covariates",
    [
        {"site": CODES},
        pa.table({"site": CODES}),
        pa.table({"site": CODES}).to_pandas(types_mapper=pd.ArrowDtype),
    ],
    ids=["array", "table", "pandas"],
)
def test_arrow_dictionaries_of_integers_are_labels(covariates):
    assert tw.fit(Y["a"], sigma=1, covariates=covariates).summary()["covariates"][0]["is_label"]


LISTS = [[1.0, 2.0]] * 200


@pytest.mark.parametrize("argument", ["y", "sigma", "by", "covariates", "one covariate"])
@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pl.LazyFrame({"a": [1.0]}), "LazyFrame.*collect"),
        (pl.col("a"), "Polars expression"),
        (pl.Series(LISTS), "list"),
        (pd.Series(LISTS), "list"),
        (pd.Series(map(np.array, LISTS)), "list"),
        (pa.array(LISTS), "list"),
    ],
    ids=["LazyFrame", "expression", "Polars lists", "pandas lists", "pandas arrays", "Arrow lists"],
)
def test_what_is_no_column_of_cells_gets_a_clear_error(argument, given, message):
    wrong = {"covariates": {"x": given}} if argument == "one covariate" else {argument: given}
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))}.*{message}"):
        tw.fit(**{"y": Y["a"], "sigma": 1} | wrong)
