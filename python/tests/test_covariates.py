"""Covariates, in each form that users hold them."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose, assert_array_equal

import tweedie_eb as tw
import tweedie_eb.dask as twd

N = 2_000
_rng = np.random.default_rng(5)
AGE, SITE = _rng.uniform(0, 3, N), _rng.integers(0, 8, N)
CENTRE = 3 * np.sin(2 * AGE) + SITE
Y = _rng.normal(CENTRE, 2**0.5)
KNOWN = pd.DataFrame({"age": AGE, "site": [f"s{site}" for site in SITE]})


@pytest.fixture(scope="module")
def post():
    return tw.denoise(Y, sigma=1, covariates=KNOWN)


def test_the_posterior_is_nearly_that_of_the_true_regression(post):
    assert np.mean((post.mean - (CENTRE + Y) / 2) ** 2) < 0.02
    age, site = post.model.summary()["covariates"]
    assert [(one["name"], one["is_label"]) for one in (age, site)] == [("age", False), ("site", True)]
    assert_allclose([age["shift"], site["shift"]], [np.std(CENTRE - SITE), np.std(SITE)], rtol=0.1)
    assert post.model.population().cov.item() == pytest.approx(np.var(CENTRE) + 1, rel=0.1)


FORMS = {
    "lists": lambda: KNOWN.to_dict("list"),
    "extension types": lambda: KNOWN.astype({"age": "Float64", "site": "category"}),
    "polars": lambda: pl.from_pandas(KNOWN).cast({"site": pl.Categorical}),
    "pyarrow": lambda: pa.Table.from_pandas(KNOWN),
    "astropy": lambda: Table.from_pandas(KNOWN),
    "records": lambda: KNOWN.to_records(index=False),
    "objects": KNOWN.to_numpy,
    "rows": lambda: KNOWN.to_numpy().tolist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_fit(form, post):
    assert_array_equal(tw.denoise(Y, sigma=1, covariates=FORMS[form]()).mean, post.mean)


@pytest.mark.parametrize(
    ("column", "is_label"),
    [
        (SITE, False),
        ([None, *SITE[1:].tolist()], False),
        (np.ma.masked_equal(SITE, 0), False),
        (pl.Series([None, *SITE[1:].tolist()]), False),
        (pd.Series(SITE, dtype="category"), True),
        (SITE > 3, True),
        ([None, *(SITE[1:] > 3).tolist()], True),
        (pd.Series([None, *KNOWN["site"][1:]]), True),
        (np.datetime64("2020-01-01") + SITE, True),
    ],
)
def test_one_column_is_numbers_or_labels_by_its_type(column, is_label):
    (effect,) = tw.fit(Y, sigma=1, covariates=column).summary()["covariates"]
    assert (effect["name"], effect["is_label"]) == ("0", is_label)
    assert effect["shift"] > 1.5


def test_a_model_takes_them_by_name_and_as_it_was_fitted():
    post = tw.denoise(Y, sigma=1, covariates={"age": AGE, "site": pd.Categorical(SITE)})
    assert_array_equal(post.model.denoise(Y, covariates={"site": 1.0 * SITE, "age": AGE}).mean, post.mean)
    with pytest.warns(tw.TweedieWarning, match="^3 rows have covariates unlike"):
        later = post.model.denoise([4] * 3, covariates={"age": [1, None, 1e9], "site": ["new", 1, 1]})
    assert np.isfinite(later.sd).all()


@pytest.mark.parametrize("file", ["in.csv", "in.parquet"])
def test_the_command_agrees_and_each_knows_the_others_levels(file, command):
    table = KNOWN.assign(y=Y, site=SITE > 3)
    (table.to_csv if file == "in.csv" else table.to_parquet)(file, index=False)
    known = table[["age", "site"]]
    post = tw.denoise(Y, sigma=1, covariates=known)
    post.model.save("python.json")
    rows = f"{file} --value y --sigma 1 --covariates age,site"
    command(f"apply python.json {rows} -o out.parquet")
    assert_array_equal(pd.read_parquet("out.parquet")["y_post_mean"], post.mean)
    command(f"fit {rows} -o command.json")
    assert_array_equal(tw.load("command.json").denoise(Y, covariates=known).mean, post.mean)


def test_dask(post):
    table = dd.from_pandas(KNOWN.assign(y=Y), npartitions=7)
    y = da.from_array(Y, 300)
    for lazy, covariates in [
        (table["y"], table[["age", "site"]]),
        (y, {"age": da.from_array(AGE, 450), "site": da.from_array(KNOWN["site"].to_numpy(str), 300)}),
        (y, KNOWN),
    ]:
        assert_array_equal(twd.denoise(post.model, lazy, covariates=covariates).mean.compute(), post.mean)
        model = twd.fit(lazy, sigma=1, covariates=covariates)
        assert_allclose(model.denoise(Y, covariates=KNOWN).mean, post.mean, atol=0.05)
    with pytest.raises(ValueError, match=r"^covariates\['age'\] must be a column of the same Dask table"):
        twd.fit(table["y"], sigma=1, covariates=KNOWN)


def test_a_covariate_that_has_changed_is_noticed():
    age = AGE.copy()
    post = tw.denoise(Y, sigma=1, covariates={"age": age})
    age[0] += 1
    with pytest.raises(ValueError, match=r"^covariates\['age'\] has been changed"):
        post.interval()


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        ("age", "^covariates must be a table"),
        (["age", "site"], "has 2 labels, but y has 3 rows"),
        ({"a": [1, 2]}, r"^covariates\['a'\] has shape"),
        ({"a": [1, 2, 3], "b": [1, np.inf, 3]}, r"^covariates\['b'\], row 1: inf is infinite"),
        ({"a": [1, 2, "n/a"]}, r"^covariates\['a'\], row 2: 'n/a' is not a number"),
        (pd.DataFrame(np.eye(3), columns=list("aba")), "more than one column named 'a'"),
        (pd.Series([1, 2, 3], index=[2, 1, 0]), "another order"),
    ],
)
def test_refusals(covariates, message):
    with pytest.raises(ValueError, match=message):
        tw.fit(pd.Series([1, 2, 3]), sigma=1, covariates=covariates)


def test_a_model_needs_its_own_covariates_and_no_others(post):
    for covariates, message in [(None, 'needs the covariate "age"'), (KNOWN.assign(more=1), '"more"')]:
        with pytest.raises(ValueError, match=message):
            post.model.denoise(Y, covariates=covariates)
