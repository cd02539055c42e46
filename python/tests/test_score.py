"""`from_score`, against the closed form of a Gaussian prior."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import tweedie_eb as tw

SPREAD, NOISE = np.array([[4.0, 1.0], [1.0, 2.0]]), np.array([[1.0, 0.3], [0.3, 0.5]])
PRECISION = np.linalg.inv(SPREAD + NOISE)


def score(y):
    return -y @ PRECISION


def hessian(y):
    return np.broadcast_to(-PRECISION, (len(y), 2, 2))


@pytest.fixture
def y(rng):
    y = rng.normal(0, 2, (3_000, 2))
    y[5], y[7], y[9] = np.nan, y[8], [0.0, -0.0]
    return y


def test_a_score_and_a_hessian_give_the_posterior(y):
    post = tw.from_score(y, cov=NOISE, score=score, hessian=hessian)
    mean, cov = y @ PRECISION @ SPREAD, SPREAD - SPREAD @ PRECISION @ SPREAD
    assert_allclose(post.mean, mean, atol=1e-12)
    assert_allclose(post.cov[6], cov)
    assert_allclose(post.interval(0.8), stats.norm(mean, np.sqrt(cov.diagonal())).interval(0.8), atol=1e-8)
    assert np.isnan(post.sd[5]).all()


def test_a_score_alone_gives_the_mean_and_the_noise(y):
    post = tw.from_score(y, cov=NOISE, score=score)
    assert_allclose(post.noise, y @ PRECISION @ NOISE, atol=1e-12)
    for result in [lambda: post.sd, lambda: post.lfsr, post.interval, post.draw]:
        with pytest.raises(ValueError, match="needs a hessian"):
            result()


def test_the_function_is_called_once_here_on_rows_of_its_own():
    calls, y = [], np.array([1.0, np.nan, 3.0])

    def in_place(rows):
        calls.append((threading.current_thread(), rows.tolist()))
        rows *= -0.25
        return rows

    post = tw.from_score(y, 1, score=in_place)
    y[:] = 0
    assert_allclose([post.mean, post.noise], [[0.75, np.nan, 2.25], [0.25, np.nan, 0.75]])
    assert calls == [(threading.current_thread(), [1.0, 3.0])]


def test_an_impossible_hessian_is_warned_of():
    post = tw.from_score([1.0, 2.0], 1, score=np.negative, hessian=lambda y: np.full_like(y, -2))
    with pytest.warns(tw.TweedieWarning, match="negative variance"):
        assert_allclose(post.sd, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sigma": None}, "one noise"),
        ({"sigma": np.ones((3, 2))}, "one noise"),
        ({"sigma": -1}, "^sigma"),
        ({"score": np.zeros((3, 2))}, "^score must be a function"),
        ({"score": lambda y: y[:, 0]}, r"^score returned shape \(3,\)"),
        ({"score": lambda y: np.where(y > 4, np.inf, y)}, "^score, row 2: inf"),
        ({"hessian": lambda y: y}, "^hessian returned shape"),
        ({"y": [[1, 2], [3, np.nan], [5, 6]]}, "^y, row 1, column 1"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        tw.from_score(**{"y": np.arange(6).reshape(3, 2), "sigma": 1, "score": score} | arguments)
