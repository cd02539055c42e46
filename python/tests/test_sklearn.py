"""The scikit-learn transformer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import tweedie_eb as tw
from tweedie_eb.sklearn import TweedieDenoiser


# Its tables are tiny, and have less spread than the stated noise.
@pytest.mark.filterwarnings("ignore::tweedie_eb.TweedieWarning")
@pytest.mark.parametrize("method", ["deconv", "kde"])
def test_it_passes_scikit_learns_checks(method):
    expected = {"check_sample_weight_equivalence_on_dense_data": "a search depends on the rows' order"}
    failures = expected if method == "deconv" else None
    check_estimator(TweedieDenoiser(1.0, method=method), on_skip=None, expected_failed_checks=failures)


def test_it_gives_the_posterior_mean_under_the_features_names(noisy):
    _, y, _ = noisy(500, 2)
    y[3, 1] = np.nan
    frame = pd.DataFrame(y, columns=["a", "b"], index=np.arange(500)[::-1])
    denoised = TweedieDenoiser([1, 0.8]).set_output(transform="pandas").fit_transform(frame)
    assert_array_equal(denoised, tw.denoise(y, sigma=[1, 0.8]).mean)
    assert (list(denoised.columns), denoised.index[0]) == (["a", "b"], 499)


def test_a_sigma_for_each_row_is_refused(noisy):
    _, y, se = noisy(50, 2)
    with pytest.raises(ValueError, match="each of the 2 features"):
        TweedieDenoiser(se).fit(y)


@pytest.mark.filterwarnings("ignore::tweedie_eb.TweedieWarning")
def test_sigma_is_learned_where_it_can_be_and_otherwise_asked_for(rng):
    truth = rng.normal(size=(1_000, 2)) @ rng.normal(size=(2, 30))
    X = rng.normal(truth, 0.1)
    denoiser = TweedieDenoiser().fit(X)
    assert denoiser.sigma_ == pytest.approx(np.full(30, 0.1), rel=0.03)
    assert np.mean((denoiser.transform(X) - truth) ** 2) < 0.15 * 0.1**2
    with pytest.raises(ValueError, match=r"cannot be told from the signal.*TweedieDenoiser\(sigma="):
        TweedieDenoiser().fit(X[:, :1])


@pytest.mark.filterwarnings("ignore::tweedie_eb.TweedieWarning")
def test_a_grid_search_needs_no_scorer(rng):
    X = rng.normal(rng.choice([-3.0, 3.0], (600, 1)), 0.5, (600, 2))
    search = GridSearchCV(TweedieDenoiser(), {"sigma": [2, 0.5], "method": ["gaussian", "deconv"]}, cv=2).fit(
        X
    )
    assert search.best_params_ == {"sigma": 0.5, "method": "deconv"}
    assert search.score(X) == pytest.approx(-np.log(2) - np.log(2 * np.pi * np.e * 0.25), abs=0.1)


def test_weights_reach_the_fit(noisy, rng):
    y, weights = noisy(300, 2)[1], rng.uniform(0, 3, 300)
    denoised = TweedieDenoiser(1.0, corr="none").fit_transform(y, sample_weight=weights)
    assert_array_equal(denoised, tw.denoise(y, sigma=1, corr="none", weights=weights).mean)
