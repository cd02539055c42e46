"""Counts and estimated standard errors."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import tweedie_eb as tw
import tweedie_eb.dask as twd

N = 2_000
_rng = np.random.default_rng(3)
TABLE = pd.DataFrame({"size": _rng.integers(1, 40, N), "df": _rng.integers(3, 9, N), "g": np.arange(N) % 2})
TABLE["events"] = _rng.poisson(TABLE["size"] * _rng.gamma(3, 0.1 + 0.2 * TABLE["g"]))
TABLE["hits"] = _rng.binomial(TABLE["size"], _rng.beta(2 + 4 * TABLE["g"], 5))
TABLE["y"] = _rng.normal(0, 1 + 2 * (_rng.random(N) < 0.3))
TABLE["se"] = np.sqrt(_rng.chisquare(TABLE["df"]) / TABLE["df"])

# The command's flags, and the same for Python, with columns by name.
CASES = {
    "--value events --exposure size": {"y": "events", "exposure": "size"},
    "--value events --exposure 2.5": {"y": "events", "exposure": 2.5},
    "--value hits --trials size --by g": {"y": "hits", "trials": "size", "by": "g"},
    "--value y --se se --df df": {"y": "y", "sigma": "se", "df": "df"},
    "--value y --se se --df 5 --by g": {"y": "y", "sigma": "se", "df": 5, "by": "g"},
}


def columns(flags, table):
    return {name: table[x] if isinstance(x, str) else x for name, x in CASES[flags].items()}


@pytest.mark.parametrize("flags", CASES)
def test_the_command_agrees_and_opens_the_model(flags, command):
    TABLE.to_parquet("in.parquet")
    post = tw.denoise(**columns(flags, TABLE))
    expected = post.to_frame(["mean", "sd", "interval", "percentile", "loss"], threshold="80%")
    post.model.save("model.json")
    emit = "--emit mean,sd,interval,percentile,loss --threshold 80%"
    for start in ["denoise", "apply model.json"]:
        command(f"{start} in.parquet {flags} {emit} -o out.parquet")
        assert_array_equal(pd.read_parquet("out.parquet")[expected.columns], expected)
    assert ("5% false sign rate" in post.report().html) == ("--df" in flags)


@pytest.mark.parametrize("flags", CASES)
def test_dask_merges_the_summaries(flags):
    post = tw.denoise(**columns(flags, TABLE))
    arrays = {name: da.from_array(TABLE[name].to_numpy(), 300) for name in TABLE}
    for table in [arrays, dd.from_pandas(TABLE, npartitions=7)]:
        given = columns(flags, table)
        assert_array_equal(twd.denoise(post.model, **given).sd.compute(), post.sd)
        model = twd.fit(**given)
        assert model.summary()["rows_used"] == N
        assert np.max(abs(twd.denoise(model, **given).mean.compute() - post.mean) / post.sd) < 0.1


@pytest.mark.parametrize(("value", "name"), [("events", "exposure"), ("hits", "trials")])
def test_the_posterior_is_the_conjugate_update_of_the_count_prior(value, name):
    post = tw.denoise(TABLE[value], **{name: TABLE["size"]})
    prior = pickle.loads(pickle.dumps(post.model.count_prior()))
    y, n, a, b = TABLE[[value]].to_numpy(), TABLE[["size"]].to_numpy(), prior.alphas, prior.betas
    if prior.family == "gamma":
        laws, means = stats.gamma(a, scale=1 / b), (a + y) / (b + n)
        evidence = stats.nbinom.pmf(y, a, b / (b + n))
    else:
        laws, means, evidence = stats.beta(a, b), (a + y) / (a + b + n), stats.betabinom.pmf(y, n, a, b)
    assert_allclose(post.mean, np.average(means, axis=1, weights=prior.weights * evidence), rtol=0.01)
    assert prior.mean == pytest.approx(prior.weights @ laws.mean())
    assert_allclose(laws.cdf(prior.quantile([[0.1], [0.8]])) @ prior.weights, [0.1, 0.8], atol=1e-5)
    assert prior.cdf(0.4) == pytest.approx(laws.cdf(0.4) @ prior.weights, abs=1e-5)


@pytest.mark.filterwarnings("ignore::tweedie_eb.TweedieWarning")
def test_degrees_of_freedom_stop_false_calls(rng):
    samples = rng.standard_normal((3_000, 4))
    y, se = samples.mean(axis=1), samples.std(axis=1, ddof=1) / 2
    assert np.sum(tw.denoise(y, sigma=se, df=3).lfsr < 0.05) == 0
    assert np.sum(tw.denoise(y, sigma=se).lfsr < 0.05) > 10


def test_p_values_and_intervals_of_students_t():
    y, se, df = TABLE["y"], TABLE["se"], TABLE["df"]
    assert_allclose(tw.se_from_p(y, 2 * stats.t.sf(abs(y) / se, df), df=df), se, rtol=1e-5)
    assert_allclose(tw.se_from_interval(*stats.t.interval(0.9, 4, y, se), 0.9, df=4), se, rtol=1e-6)


@pytest.mark.parametrize(
    ("y", "arguments", "message"),
    [
        ([1, -2, 3], {"exposure": 1}, "^y, row 1: -2.0 is negative"),
        ([1, 2, 3], {"exposure": [1, 1, -1]}, "^exposure, row 2: "),
        ([1, 2, 3], {"trials": 2}, "^y, row 2: 3.0 is more successes"),
        ([1, 2, 3], {"trials": 3.5}, "^trials: 3.5 is not a whole number"),
        ([1, 2, 3], {"trials": [3, 3]}, "^trials has shape"),
        ([1, 2, 3], {"sigma": 1, "df": [3, 0, 3]}, "^df, row 1: 0.0 is below 1"),
        ([1, 2, 3], {"df": 3}, "^df needs sigma"),
        ([1, 2, 3], {"sigma": 1, "exposure": 1}, "sigma or as exposure, not both"),
        ([1, 2, 3], {"exposure": 1, "method": "kde"}, "deconv"),
        (np.ones((3, 2)), {"sigma": 1, "df": 3}, "^df is for one value column"),
    ],
)
def test_refusals(y, arguments, message):
    with pytest.raises(ValueError, match=message):
        tw.fit(y, **arguments)


def test_a_model_serves_only_its_own_kind_of_rows():
    post = tw.denoise(TABLE["events"], exposure=TABLE["size"])
    for call, message in [
        (lambda: post.lfsr, "count"),
        (post.model.population, "count prior"),
        (lambda: post.model.denoise([1]), "exposure"),
        (lambda: post.model.denoise([1], trials=2), "is for counts with an exposure"),
        (tw.Model.from_prior(tw.Prior.normal(0, 1)).count_prior, "not one of counts"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
