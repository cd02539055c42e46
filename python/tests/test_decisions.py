"""From a posterior to a decision: each against a closed form or a direct sum."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import tweedie_eb as tw

SPREAD = np.array([[4.0, 1.0], [1.0, 2.0]])
MODEL = tw.Model.from_prior(tw.Prior([1], [[0, 0]], [SPREAD]))
Y = np.random.default_rng(2).normal(0, 2, (50, 2))
POST = MODEL.denoise(Y, sigma=1)
POPULATION = stats.norm(0, np.sqrt(SPREAD.diagonal()))


def test_loss_percentile_and_a_threshold_in_percent():
    z = (0.7 - POST.mean) / POST.sd
    assert_allclose(POST.loss(0.7), POST.sd * (z * stats.norm.cdf(z) + stats.norm.pdf(z)), atol=1e-7)
    assert_allclose(
        POST.percentile, 100 * stats.norm.cdf(POST.mean / np.hypot(POST.sd, POPULATION.std())), atol=0.01
    )
    assert_allclose(POST.exceedance("90%"), stats.norm.sf(POPULATION.ppf(0.9), POST.mean, POST.sd), atol=1e-6)


def test_an_svalue_is_the_mean_lfsr_of_the_rows_at_least_as_sure():
    assert_allclose(POST.svalue.T, [[rates[rates <= rate].mean() for rate in rates] for rates in POST.lfsr.T])


def test_a_contrast_is_a_flat_posterior(assert_close):
    weights = np.array([2.0, -1.0])
    assert POST.lfsr.shape == (50, 2)  # cached, which the contrast must not inherit
    contrast, law = (
        POST.contrast(weights),
        stats.norm(POST.mean @ weights, np.sqrt(weights @ POST.cov @ weights)),
    )
    assert isinstance(contrast, tw.Posterior)
    assert_allclose([contrast.mean, contrast.sd, contrast.cov], [law.mean(), law.std(), law.var()])
    assert_close(contrast.lfsr, np.minimum(law.cdf(0), law.sf(0)), atol=1e-7)
    assert_allclose(contrast.interval(0.8), law.interval(0.8), atol=1e-6)
    assert contrast.draw(size=3).shape == (3, 50)


def test_many_draws_are_joint_and_two_tables_are_independent():
    draws = POST.draw(1, size=20_000)
    assert_allclose(draws.mean(0), POST.mean, atol=0.04)
    assert_allclose(np.cov(draws[:, 7].T), POST.cov[7], atol=0.04)
    assert abs(np.corrcoef(POST.draw(size=20_000)[:, 0, 0], POST.draw(size=20_000)[:, 0, 0])[0, 1]) < 0.05


def test_a_prior_has_a_cdf_and_quantiles(assert_close):
    population = MODEL.population()
    assert_allclose(population.cdf(Y), POPULATION.cdf(Y), atol=1e-9)
    assert_allclose(population.quantile([0.1, 0.6, 0.9]), POPULATION.ppf([[0.1], [0.6], [0.9]]), atol=1e-7)
    iq = tw.Prior.normal(100, 15)
    assert_close(iq.cdf(iq.quantile(0.3)), np.array(0.3))


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_is_of_the_kind_of_y(library):
    y = library.DataFrame({"a": [1.0, None], "b": [2.0, None]})
    post = MODEL.denoise(y.set_axis(["p", "q"]) if library is pd else y, sigma=1)
    frame = post.to_frame(["interval", "cov", "mmse", "loss"], level=0.5, threshold=1)
    assert isinstance(frame, library.DataFrame)
    names = "a_lower a_upper b_lower b_upper post_cov_a_a post_cov_a_b post_cov_b_b mmse a_loss b_loss"
    assert list(frame.columns) == names.split()
    assert_array_equal(frame["b_upper"], post.interval(0.5)[1][:, 1])
    assert_array_equal(frame["a_loss"], post.loss(1)[:, 0])
    assert list(frame.index) == ["p", "q"] if library is pd else frame["mmse"][1] is None
    assert list(post.contrast([-1, 1]).to_frame("mean").columns) == ["b_minus_a_post_mean"]


def test_a_frame_of_arrays_has_plain_names():
    assert list(POST.to_frame("sd").columns) == ["0_post_sd", "1_post_sd"]
    flat = tw.Model.from_prior(tw.Prior.normal(0, 1)).denoise(Y[:, 0], sigma=1)
    assert list(flat.to_frame().columns) == ["y_post_mean", "y_post_sd"]


def test_standard_errors_from_p_values():
    assert_allclose(tw.se_from_p(Y, 2 * stats.norm.sf(abs(Y) / 0.5)), 0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: POST.loss("high"), "^threshold"),
        (lambda: POST.exceedance("100%"), "^threshold"),
        (lambda: POST.draw(size=0), "^size"),
        (lambda: POST.contrast([1, 2, 3]), "contrast"),
        (lambda: POST.contrast([]), "contrast"),
        (lambda: POST.contrast([1, 1]).contrast([1]), "contrast"),
        (lambda: POST.contrast([1, 1]).report(), "no report"),
        (lambda: POST.to_frame("best"), "no result named"),
        (lambda: MODEL.denoise(pd.DataFrame(Y, columns=["a", "a"]), sigma=1).to_frame(), "distinct names"),
        (lambda: MODEL.population().quantile(90), "probability"),
        (lambda: tw.se_from_p([1, 1], [0.5, 2]), "^entry 1: the p-value"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
