"""Weights, filled rows, combined groups and inferred noise give the command's results, also in Dask."""

import json
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tweedie_eb as tw
import tweedie_eb.dask as twd

pytestmark = pytest.mark.filterwarnings("ignore::tweedie_eb.TweedieWarning")

N = 2_000
MATRIX = np.full((3, 3), 0.5) + 0.5 * np.eye(3)
REPLICATES = ["r0", "r1", "r2"]
ARMS, ARM_ERRORS, WIDE = ["a", "b", "c"], ["sa", "sb", "sc"], [f"x{j}" for j in range(24)]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(3)
    truth = rng.normal(0, 4, (N, 3)) * (rng.random((N, 3)) < 0.1)
    se = rng.uniform(0.8, 1.2, (N, 3))
    arms = truth + se * rng.multivariate_normal(np.zeros(3), MATRIX, N)
    wide = rng.normal(rng.normal(size=(N, 2)) @ rng.normal(size=(2, 24)), 0.3)
    replicates = np.where(rng.random((N, 3)) < [0, 0.2, 0.2], np.nan, rng.normal(truth[:, :1], 1, (N, 3)))
    candidates = rng.normal(0, 1.6, 10 * N)
    names = ARMS + ARM_ERRORS + WIDE + REPLICATES
    return pd.DataFrame(np.hstack([arms, se, wide, replicates]), columns=names).assign(
        winners=candidates[abs(candidates) > 2][:N],
        biased=0.3 + 1.4 * arms[:, 0] / se[:, 0],
        gaps=np.where(np.arange(N) % 50 == 0, np.nan, arms[:, 0]),
        w=rng.choice([0, 0.5, 1, 3], N),
        site=rng.choice(["north", "south"], N),
        year=rng.choice([2020, 2021], N),
        events=rng.poisson(se[:, 0] ** 12 * rng.gamma(9, 1, N)),
        size=se[:, 0] ** 8,
    )


def columns(names):
    return lambda table: table[names]


# The value columns, the command's flags, and Python's arguments.
CASES = {
    "weights": ("a", "--se sa --weight w", {"sigma": columns("sa"), "weights": columns("w")}),
    "empirical null": ("biased", "--sigma 1 --empirical-null", {"sigma": 1, "empirical_null": True}),
    "fill": ("gaps", "--se sa --fill", {"sigma": columns("sa"), "fill": True}),
    "two kinds of group": ("a", "--sigma 1 --by site,year", {"sigma": 1, "by": columns(["site", "year"])}),
    "a trend in counts": ("events", "--exposure size", {"exposure": columns("size")}),
    "no trend in counts": (
        "events",
        "--exposure size --noise-trend off",
        {"exposure": columns("size"), "noise_trend": False},
    ),
    "a learned correlation": (ARMS, "--se sa,sb,sc", {"sigma": columns(ARM_ERRORS), "corr": "auto"}),
    "no correlation": (
        ARMS,
        "--se sa,sb,sc --noise-corr none",
        {"sigma": columns(ARM_ERRORS), "corr": "none"},
    ),
    "a matrix": (
        ARMS,
        "--se sa,sb,sc --noise-corr matrix.txt",
        {"sigma": columns(ARM_ERRORS), "corr": MATRIX},
    ),
    "a matrix and one sd": (ARMS, "--sigma 1 --noise-corr matrix.txt", {"sigma": 1, "corr": MATRIX}),
    "replicates": (REPLICATES, "--replicates r0,r1,r2", {"replicates": True}),
    "a stated selection": ("winners", "--sigma 1 --selected |z|>2", {"sigma": 1, "selected": "|z|>2"}),
    "a selection that is found": ("winners", "--sigma 1", {"sigma": 1}),
    "no selection": ("winners", "--sigma 1 --selected none", {"sigma": 1, "selected": "none"}),
    "a learned sd": (WIDE, "--sigma auto", {"sigma": "auto"}),
}
OF_THE_FIT = {"weights", "empirical_null", "noise_trend", "selected"}


def resolved(arguments, table, without=()):
    return {name: x(table) if callable(x) else x for name, x in arguments.items() if name not in without}


@pytest.mark.parametrize(("values", "flags", "arguments"), CASES.values(), ids=CASES)
def test_the_command_agrees(values, flags, arguments, table, command):
    table.to_parquet("in.parquet")
    np.savetxt("matrix.txt", MATRIX)
    if "replicates" not in arguments:
        flags += f" --value {values if isinstance(values, str) else ','.join(values)}"
    command(f"denoise in.parquet {flags} -o out.parquet --summary summary.json")
    post = tw.denoise(table[values], **resolved(arguments, table))
    frame = post.to_frame()
    assert frame.notna().all(axis=None)
    assert_allclose(pd.read_parquet("out.parquet")[frame.columns], frame, rtol=0, atol=1e-12)
    theirs, ours = json.loads(Path("summary.json").read_text()), post.model.summary()
    for key in ["inferred_noise", "share_of_zeros", "noise_trend"]:
        assert ours[key] == theirs[key] or not (ours[key] or any(dict(theirs[key] or {}).values()))


@pytest.mark.parametrize(("values", "flags", "arguments"), CASES.values(), ids=CASES)
def test_dask_agrees(values, flags, arguments, table):
    post = tw.denoise(table[values], **resolved(arguments, table))
    lazy = dd.from_pandas(table, npartitions=3)
    model = twd.fit(lazy[values], **resolved(arguments, lazy, {"fill"}))
    later = resolved(arguments, table, OF_THE_FIT)
    # In several columns the partitions act as another seed.
    distance = np.sqrt(np.mean((model.denoise(table[values], **later).mean - post.mean) ** 2))
    assert distance < (0.01 if isinstance(values, str) else 0.1)
    ours, theirs = (one.summary()["inferred_noise"] for one in (model, post.model))
    assert [key for key in ours if ours[key]] == [key for key in theirs if theirs[key]]
    in_parts = twd.denoise(post.model, lazy[values], **resolved(arguments, lazy, OF_THE_FIT))
    assert_array_equal(in_parts.mean.compute(), post.mean)
    in_chunks = twd.denoise(post.model, da.from_array(table[values].to_numpy(), 700), **later)
    assert_array_equal(in_chunks.mean.compute(), post.mean)


def test_the_summary_says_what_was_inferred(table):
    with pytest.warns(tw.TweedieWarning, match="correlat"):
        facts = tw.fit(table[ARMS], sigma=table[ARM_ERRORS]).summary()
    assert_allclose(facts["inferred_noise"]["correlation"], MATRIX, atol=0.07)
    post = tw.denoise(table["a"], sigma=table["sa"])
    assert post.model.summary()["share_of_zeros"] == pytest.approx([post.lfdr.mean()], abs=0.02)
    null = tw.fit(table["biased"], sigma=1, empirical_null=True).summary()["inferred_noise"]["empirical_null"]
    assert null == pytest.approx({"bias": 0.3, "scale": 1.4}, abs=0.15)
    sd = tw.fit(table[WIDE], sigma="auto").summary()["inferred_noise"]["sd"]
    assert sd == pytest.approx(0.3, rel=0.03)


def test_a_stated_matrix_stays_with_the_model_in_every_front_end(table, command):
    table.to_parquet("in.parquet")
    np.savetxt("matrix.txt", MATRIX)
    y, se, rows = table[ARMS], table[ARM_ERRORS], "in.parquet --value a,b,c --se sa,sb,sc"
    post = tw.denoise(y, sigma=se, corr=MATRIX, method="gaussian")
    post.model.save("python.json")
    command(f"fit {rows} --noise-corr matrix.txt --method gaussian -o command.json")
    command(f"apply python.json {rows} -o out.parquet")
    assert_array_equal(pd.read_parquet("out.parquet")["a_post_mean"], post.mean[:, 0])
    for model in [tw.load("python.json"), tw.load("command.json")]:
        assert_array_equal(model.denoise(y, sigma=se).mean, post.mean)
        assert_allclose(model.denoise(y, sigma=se, corr="none").mean, model.denoise(y, sigma=se, corr=0).mean)


def test_a_matrix_is_told_from_three_rows_of_pairs():
    model, y = tw.Model.from_prior(tw.Prior([1], [[0, 0, 0]], [np.eye(3)])), np.arange(9.0).reshape(3, 3)
    matrix = pd.DataFrame([[1, 0.1, 0.2], [0.1, 1, 0.3], [0.2, 0.3, 1]], ARMS, ARMS)
    expected = y @ np.linalg.inv(np.eye(3) + matrix)
    for corr in [matrix.to_numpy(), matrix.iloc[::-1, ::-1], [[0.1, 0.2, 0.3]] * 3]:
        assert_allclose(model.denoise(pd.DataFrame(y, columns=ARMS), sigma=1, corr=corr).mean, expected)


def test_a_small_dask_array_is_one_matrix(table):
    y = da.from_array(table[ARMS].to_numpy(), 700)
    model = tw.fit(table[ARMS], sigma=1, method="gaussian")
    lazy = twd.denoise(model, y, sigma=1, corr=da.from_array(MATRIX))
    assert_array_equal(lazy.mean, model.denoise(table[ARMS], sigma=1, corr=MATRIX).mean)


def test_only_a_model_that_learned_its_sd_takes_auto(table):
    with pytest.raises(ValueError, match="is for a fit"):
        tw.fit(table[WIDE], sigma=1, method="gaussian").denoise(table[WIDE], sigma="auto")


def test_lfdr_is_the_posterior_chance_of_zero():
    model, y = tw.Model.from_prior(tw.Prior([0.5, 0.5], [0, 0], [0, 3])), np.array([0.0, 2.0])
    expected = 1 / (1 + np.exp(3 * y**2 / 8) / 2)
    assert_allclose(model.denoise(y, sigma=1).lfdr, expected)
    assert_allclose(model.denoise(y, sigma=1).to_frame("lfdr")["y_lfdr"], expected)
    assert_allclose(twd.denoise(model, da.from_array(y), sigma=1).lfdr, expected)


def test_every_way_to_give_several_columns_of_groups(table):
    both = table[["site", "year"]]
    for by in [both, pl.from_pandas(both), both.to_numpy(), dict(both), [table["site"], table["year"]]]:
        groups = tw.fit(table["a"], sigma=1, by=by, method="gaussian").groups
        assert sorted(groups) == ["north, 2020", "north, 2021", "south, 2020", "south, 2021"]
    with_commas = {"a": ["x, y", "x"] * 20, "b": ["z", "y, z"] * 20}
    groups = tw.fit(table["a"][:40], sigma=1, by=with_commas, method="gaussian").groups
    assert sorted(groups) == ["x, y\\, z", "x\\, y, z"]


def test_replicates_are_means_with_estimated_errors(table):
    cells = table[REPLICATES]
    post = tw.denoise(cells, replicates=True)
    by_hand = tw.denoise(cells.mean(axis=1), sigma=cells.sem(axis=1), df=cells.count(axis=1) - 1)
    assert_allclose(post.mean, by_hand.mean, atol=1e-3)
    assert list(post.to_frame().columns) == ["replicates_post_mean", "replicates_post_sd"]
    assert post.model.columns is None


Y = np.arange(12.0).reshape(4, 3)


@pytest.mark.parametrize(
    ("y", "arguments", "message"),
    [
        (Y, {"sigma": 1, "weights": [1, 1, -1, 1]}, r"^weights, row 2: -1"),
        (Y, {"sigma": 1, "weights": [1, 1]}, r"^weights has shape \(2,\)"),
        (Y, {"sigma": {"a": 1}}, "^sigma is a dict"),
        (Y, {"sigma": "guess"}, "^sigma must be numbers or 'auto'"),
        (Y, {"sigma": "auto", "cov": np.eye(3)}, "sigma='auto' or as cov, not both"),
        (Y[:, 0], {"sigma": "auto"}, "cannot be told from the signal"),
        (Y, {"sigma": 1, "corr": "yes"}, "^corr must be numbers or 'auto' or 'none'"),
        (Y, {"sigma": 1, "corr": 2 * np.eye(3)}, "corr: .*is it a covariance"),
        (Y, {"cov": np.eye(3), "corr": "none"}, "^corr .* needs sigma"),
        (Y, {"sigma": 1, "empirical_null": True}, "empirical null is not for several"),
        (Y, {"sigma": 1, "fill": True}, "^fill is for one value column"),
        (Y[:, 0], {"sigma": 1, "fill": "yes"}, "^fill must be True or False"),
        (Y[:, 0], {"sigma": 1, "selected": "p<0.05"}, "not a rule of selection"),
        (Y[:, 0], {"sigma": 1, "selected": Y[:, 0] > 1}, "^selected must be a rule"),
        (Y, {"sigma": 1, "replicates": True}, "as sigma or as replicates, not both"),
        (Y[:, 0], {"replicates": True}, "^replicates needs a y with a column for each"),
        (np.where(Y == 7, np.inf, Y), {"replicates": True}, "^y, row 2, column 1: inf"),
    ],
)
def test_refusals(y, arguments, message):
    with pytest.raises(ValueError, match=message):
        tw.denoise(y, **arguments)
