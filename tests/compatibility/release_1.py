"""A program written against release 1 of the package. It is never edited: see docs/architecture.md.

It holds results only to closed forms, since a new fit may give other numbers.
"""

import pickle
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import tweedie_eb as tw
import tweedie_eb.dask
from numpy.testing import assert_allclose

COUNTS = {"rows", "rows_missing", "rows_exact", "rows_uninformative", "assessment"}
ASSESSMENT = {"log_likelihood", "error_before", "posterior_variance", "stein_estimate"}
FIT = {"method", "dimensions", "rows_used", "kernels", "converged", "warnings"}
BY_METHOD = {"bandwidth", "optimality_gap", "noise_trend"}

pytestmark = pytest.mark.filterwarnings("ignore::tweedie_eb.TweedieWarning")


def close(got, expected):
    assert isinstance(got, np.ndarray) and got.dtype == np.float64 and got.shape == np.shape(expected)
    assert_allclose(got, expected, rtol=0, atol=1e-5)


def test_a_known_prior_gives_each_result():
    """X ~ N(0, 1) under unit noise, seen at 2: the posterior is N(1, 1/2), and p is N(0, 2)."""
    model = tw.Model.from_prior(tw.Prior.normal(mean=0, sd=1))
    post = model.denoise([2], sigma=1, threads=1)
    assert isinstance(post, tw.Posterior) and post.model.method == "known"
    lower, upper = post.interval(level=0.9)
    close(np.r_[post.mean, post.sd, post.cov, post.mmse, post.noise], [1, 0.707107, 0.5, 0.5, 1])
    close(np.r_[lower, upper, post.median, post.mode], [-0.163087, 2.163087, 1, 1])
    close(np.r_[post.lfsr, post.exceedance(threshold=1), post.exceedance()], [0.078650, 0.5, 0.921350])
    close(post.draw(3), post.draw(seed=3))
    assert post.draw(3).shape == (1,)
    close(model.log_density([2], sigma=1), [-2.265512])
    close(model.score([2], sigma=1), [-1])
    close(model.hessian([2], sigma=1), [-0.5])
    close(model.predictive_quantile([2], sigma=1), [0.921350])
    facts = model.assess([2], sigma=1)
    assert COUNTS | {"rows_pooled", "rows_projected"} <= set(facts) and ASSESSMENT <= set(facts["assessment"])


def test_every_way_to_state_the_rows_and_their_noise_agrees():
    prior = tw.Prior(weights=[1], means=[[0, 0]], covariances=[np.eye(2)])
    assert prior.dimensions == 2
    close(prior.weights, [1])
    close(prior.means, [prior.mean])
    close(prior.covariances, [prior.cov])
    close(prior.density([[0, 0]]), [0.159155])
    columns = {"a": [2.0], "b": [-4.0]}
    for y in [[[2, -4]], np.float32([[2, -4]]), pd.DataFrame(columns), pl.DataFrame(columns)]:
        for noise in [{"sigma": [1, 1]}, {"sigma": [[1, 1]], "corr": [0]}, {"cov": np.eye(2)}]:
            post = tw.Model.from_prior(prior).denoise(y, **noise)
            close(post.mean, [[1, -2]])
            close(post.cov, [np.eye(2) / 2])
    close(tw.se_from_z(y=[3], z=[-2]), [1.5])
    close(tw.se_from_interval(lower=[-1.959964], upper=[1.959964], level=0.95), [1])


@pytest.mark.parametrize("method", ["deconv", "kde", "npmle", "gaussian"])
def test_each_method_fits_saves_and_opens(method, tmp_path):
    truth, y = tw.Prior.normal(5, 1).simulate(2000, sigma=1, seed=1)
    post = tw.denoise(y, sigma=1, method=method, noise_trend=False, seed=1, threads=2)
    assert np.mean((post.mean - truth) ** 2) < 0.6
    post.model.save(tmp_path / "model.json")
    for model in [tw.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(post.model))]:
        assert (model.method, model.dimensions) == (method, 1)
        assert COUNTS | FIT | BY_METHOD <= set(model.summary())
        close(model.denoise(y).mean, post.mean)


def test_groups_a_bandwidth_and_dask():
    _, y = tw.Prior.normal(5, 2).simulate(400, sigma=1)
    model = tw.fit(y, sigma=1, by=["a", "b"] * 200)
    assert sorted(model.groups) == ["a", "b"] and model.groups["a"].summary()["rows"] == 200
    assert abs(model.prior(sigma=1).mean.item() - 5) < 0.5
    assert np.isfinite(model.denoise([1], by=["a"]).mean).all()
    assert tw.fit(y, sigma=1, method="kde", bandwidth=0.8).summary()["bandwidth"] == 0.8

    lazy = da.from_array(y, chunks=100)
    model = tweedie_eb.dask.fit(lazy, sigma=1)
    close(tweedie_eb.dask.denoise(model, lazy, sigma=1).mean.compute(), model.denoise(y).mean)


def test_errors_and_warnings_keep_their_classes():
    assert isinstance(tw.__version__, str)
    with pytest.raises(ValueError):
        tw.fit([1, 2], sigma=[1, -1])
    with warnings.catch_warnings():
        warnings.simplefilter("error", tw.TweedieWarning)
        with pytest.raises(tw.TweedieWarning):
            tw.fit([1, 5, -3], sigma=1)
