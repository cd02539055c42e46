"""Each result against a closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import tweedie_eb as tw

MEAN = np.array([1.0, -2.0, 0.5])
SPREAD = np.array([[4.0, 1.0, -0.5], [1.0, 2.0, 0.3], [-0.5, 0.3, 1.0]])
MODEL = tw.Model.from_prior(tw.Prior([1], [MEAN], [SPREAD]))
N = 7

_rng = np.random.default_rng(1)
Y, SE, CORR = _rng.normal(0, 2, (N, 3)), _rng.uniform(0.5, 2, (N, 3)), _rng.uniform(-0.4, 0.4, (N, 3))


def covariances(se, corr=0.0):
    se, matrices = np.broadcast_to(se, (N, 3)), np.zeros((N, 3, 3))
    matrices[:, [0, 0, 1], [1, 2, 2]] = corr
    return (matrices + matrices.transpose(0, 2, 1) + np.eye(3)) * se[:, :, None] * se[:, None]


@pytest.mark.parametrize(
    ("noise", "matrices"),
    [
        ({"sigma": 1.5}, covariances(1.5)),
        ({"sigma": SE[0]}, covariances(SE[0])),
        ({"sigma": SE[:1]}, covariances(SE[0])),
        ({"sigma": SE[:, :1]}, covariances(SE[:, :1])),
        ({"sigma": SE}, covariances(SE)),
        ({"sigma": SE, "corr": CORR}, covariances(SE, CORR)),
        ({"sigma": SE, "corr": CORR[0]}, covariances(SE, CORR[0])),
        ({"sigma": 2, "corr": CORR}, covariances(2, CORR)),
        ({"sigma": SE[0], "corr": 0.3}, covariances(SE[0], 0.3)),
        ({"cov": covariances(SE, CORR)[0]}, covariances(SE[0], CORR[0])),
        ({"cov": covariances(SE, CORR)}, covariances(SE, CORR)),
    ],
)
def test_every_result_under_every_form_of_noise(noise, matrices, assert_close):
    total = SPREAD + matrices
    precision = np.linalg.inv(total)
    score = -np.einsum("nij,nj->ni", precision, Y - MEAN)
    mean, cov = MEAN - score @ SPREAD, SPREAD - SPREAD @ precision @ SPREAD
    marginal = stats.norm(mean, np.sqrt(cov.diagonal(axis1=1, axis2=2)))
    predictive = stats.norm(MEAN, np.sqrt(total.diagonal(axis1=1, axis2=2)))
    log_density = [stats.multivariate_normal(MEAN, t).logpdf(y) for y, t in zip(Y, total, strict=True)]

    post = MODEL.denoise(Y, **noise)
    for name, (got, expected) in {
        "mean": (post.mean, mean),
        "sd": (post.sd, marginal.std()),
        "cov": (post.cov, cov),
        "mmse": (post.mmse, marginal.var().sum(1)),
        "noise": (post.noise, Y - mean),
        "median": (post.median, mean),
        "mode": (post.mode, mean),
        "lfsr": (post.lfsr, np.minimum(marginal.cdf(0), marginal.sf(0))),
        "interval": (post.interval(0.8), marginal.interval(0.8)),
        "exceedance": (post.exceedance(0.7), marginal.sf(0.7)),
        "score": (MODEL.score(Y, **noise), score),
        "hessian": (MODEL.hessian(Y, **noise), -precision),
        "log_density": (MODEL.log_density(Y, **noise), log_density),
        "predictive_quantile": (MODEL.predictive_quantile(Y, **noise), predictive.cdf(Y)),
    }.items():
        assert_close(got, expected, atol=1e-6, err_msg=name)

    facts = MODEL.assess(Y, **noise)
    assert facts["rows"] == N
    assert facts["assessment"]["log_likelihood"] == pytest.approx(np.mean(log_density))


@pytest.mark.parametrize(
    ("shape", "matrix_shape"), [((), ()), ((0,), (0,)), ((1,), (1,)), ((4,), (4,)), ((4, 1), (4, 1, 1))]
)
def test_results_take_the_shape_of_y(shape, matrix_shape, assert_close):
    post = tw.Model.from_prior(tw.Prior.normal(100, 15)).denoise(np.full(shape, 150), sigma=5)
    assert_close(post.mean, np.full(shape, 145.0))
    assert_close(post.cov, np.full(matrix_shape, 22.5))
    assert_close(post.mmse, np.full(shape[:1], 22.5))


def test_draws_follow_the_posterior_and_the_seed():
    post = MODEL.denoise(np.tile(Y[0], (20_000, 1)), sigma=SE[0])
    draws = post.draw(1)
    assert_allclose(draws.mean(0), post.mean[0], atol=0.05)
    assert_allclose(np.cov(draws.T), post.cov[0], atol=0.08)
    assert_array_equal(draws, post.draw(1))
    assert not np.any(draws == post.draw(2))
    assert not np.any(post.draw() == post.draw())


def test_a_named_bandwidth_is_the_textbook_kde(rng):
    y = rng.normal(0, 3, 300)
    direct = stats.norm.pdf(y[:, None], y, 1.5).mean(1)
    model = tw.fit(y, sigma=1, method="kde", bandwidth=1.5)
    assert_allclose(model.log_density(y), np.log(direct), atol=1e-3)


def test_a_prior_has_the_moments_and_density_of_its_mixture():
    prior = tw.Prior([3, 1], [0, 4], [1, 4])
    x = np.linspace(-3, 9, 7)
    assert_allclose(prior.weights, [0.75, 0.25])
    assert_allclose(prior.density(x), 0.75 * stats.norm.pdf(x) + 0.25 * stats.norm.pdf(x, 4, 2))
    assert_allclose([prior.mean[0], prior.cov[0, 0]], [1, 4.75])


def test_simulated_rows_have_the_prior_and_the_noise():
    noise = covariances(SE, CORR)[0]
    truth, y = MODEL.prior().simulate(50_000, cov=noise, seed=3)
    assert_allclose(np.cov(truth.T), SPREAD, atol=0.1)
    assert_allclose(np.cov((y - truth).T), noise, atol=0.1)


def test_standard_errors_from_other_columns():
    assert_allclose(tw.se_from_z(Y, Y / SE), SE)
    assert_allclose(tw.se_from_interval(*stats.norm(Y, SE).interval(0.9), level=0.9), SE)
