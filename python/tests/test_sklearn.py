"""The scikit-learn transformer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

import tweedie_eb as tw
from tweedie_eb.sklearn import TweedieDenoiser


# Its tables are tiny, and have less spread than the stated noise.
@pytest.mark.filterwarnings("ignore::tweedie_eb.TweedieWarning")
@pytest.mark.parametrize("method", ["deconv", "kde"])
def test_it_passes_scikit_learns_checks(method):
    check_estimator(TweedieDenoiser(method=method), on_skip=None)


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
