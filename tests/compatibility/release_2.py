"""A program written against release 2 of the package. It is never edited: see docs/architecture.md.

It holds results only to closed forms, since a new fit may give other numbers.
"""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import tweedie_eb as tw
import tweedie_eb.dask
from numpy.testing import assert_allclose
from tweedie_eb.sklearn import TweedieDenoiser

pytestmark = pytest.mark.filterwarnings("ignore::tweedie_eb.TweedieWarning")


def close(got, expected):
    assert np.shape(got) == np.shape(expected)
    assert_allclose(got, expected, rtol=0, atol=1e-4)


def test_a_known_prior_gives_each_decision(tmp_path):
    """X ~ N(0, 1) under unit noise, seen at 2: the posterior is N(1, 1/2)."""
    model = tw.Model.from_prior(tw.Prior.normal(0, 1))
    post = model.denoise(pd.Series([2.0], name="y", index=["ann"]), sigma=1)
    close(np.r_[post.svalue, post.percentile], [0.078650, 79.289191])
    close(np.r_[post.loss(threshold=1), post.exceedance("50%")], [0.282095, 0.921350])
    assert post.draw(size=3).shape == (3, 1) and post.draw() != post.draw()
    frame = post.to_frame(emit=("mean", "interval"), level=0.9)
    assert list(frame.columns) == ["y_post_mean", "y_lower", "y_upper"]
    close(frame.loc["ann"], [1, -0.163087, 2.163087])
    close(np.r_[model.population().cdf([1]), model.population().quantile([0.975])], [0.841345, 1.959964])
    report = post.report(tmp_path / "report.html", level=0.9)
    assert isinstance(report, tw.Report) and (tmp_path / "report.html").read_text("utf-8") == report.html


def test_a_contrast_is_of_the_joint_posterior():
    model = tw.Model.from_prior(tw.Prior([1], [[0, 0]], [np.eye(2)]))
    for library in [pd, pl]:
        y, sigma = library.DataFrame({"a": [2.0], "b": [-4.0]}), library.DataFrame({"sa": [1], "sb": [1]})
        frame = model.denoise(y, sigma=sigma).contrast([1, -1]).to_frame()
        assert isinstance(frame, library.DataFrame)
        assert list(frame.columns) == ["a_minus_b_post_mean", "a_minus_b_post_sd"]
        close(frame.to_numpy(), [[3, 1]])


def test_standard_errors_and_a_score_of_ones_own():
    close(tw.se_from_p([2], [0.045500264]), [1])
    close(tw.se_from_p([2], [0.5], df=1), [2])
    close(tw.se_from_interval([-2], [2], 0.5, df=1), [2])
    post = tw.from_score([2], 1, score=lambda y: -y / 2, hessian=lambda y: np.full_like(y, -0.5))
    assert isinstance(post, tw.ScorePosterior)
    close(np.r_[post.mean, post.cov], [1, 0.5])


def test_counts_estimated_errors_and_covariates(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.uniform(0, 10, 400), "site": ["a", "b"] * 200, "n": 12})
    y, k = rng.normal(table["age"], 1.5), rng.binomial(12, rng.beta(4, 6, 400))
    for values, arguments in [
        (y, {"sigma": np.sqrt(rng.chisquare(8, 400) / 8), "df": 8}),
        (k, {"exposure": 2}),
        (k, {"trials": table["n"], "by": table["site"]}),
        (y, {"sigma": 1, "covariates": table[["age", "site"]]}),
    ]:
        post = tw.denoise(values, **arguments, progress=False)
        post.model.save(tmp_path / "model.json")
        close(tw.load(tmp_path / "model.json").denoise(values, **arguments).mean, post.mean)
    age = post.model.summary()["covariates"][0]
    assert {"name", "is_label", "shift", "stretch", "noise"} <= set(age) and age["shift"] > 2

    prior = tw.fit(k, trials=12).count_prior()
    assert isinstance(prior, tw.CountPrior) and prior.family == "beta"
    assert prior.weights.shape == prior.alphas.shape == prior.betas.shape
    assert abs(prior.mean - 0.4) < 0.05 and prior.sd > 0
    close(prior.cdf(prior.quantile([0.3])), [0.3])


def test_dask_tables_and_scikit_learn():
    _, y = tw.Prior.normal(5, 2).simulate(400, sigma=1)
    table = dd.from_pandas(pd.DataFrame({"y": y, "se": 1.0}), npartitions=4)
    model = tweedie_eb.dask.fit(table["y"], sigma=table["se"])
    lazy = tweedie_eb.dask.denoise(model, table["y"], sigma=table["se"])
    post = model.denoise(y, sigma=1)
    close(table.assign(m=lazy.mean, s=lazy.svalue).compute()[["m", "s"]].T, [post.mean, post.svalue])
    assert tweedie_eb.dask.assess(model, table["y"], sigma=table["se"])["rows"] == 400

    denoiser = TweedieDenoiser(sigma=1.0, method="gaussian", bandwidth=None, seed=1, threads=1)
    close(denoiser.fit_transform(y[:, None])[:, 0], tw.denoise(y, sigma=1, method="gaussian").mean)
    assert isinstance(denoiser.model_, tw.Model)
