"""A scikit-learn transformer. Needs the extra: `tweedie-eb[sklearn]`."""

from typing import Any

from numpy.typing import ArrayLike

try:
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("tweedie_eb.sklearn needs scikit-learn: pip install 'tweedie-eb[sklearn]'") from error

from ._calls import Method
from ._convert import Floats, numbers
from ._fit import fit
from ._pairing import column_names, matched_noise

__all__ = ["TweedieDenoiser"]


class TweedieDenoiser(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Replaces each row of noisy features by its posterior mean, and fills in its missing ones.

    Args:
        sigma: The noise's standard deviation: one number, or one for each feature.
        method, bandwidth, seed, threads: As for `tweedie_eb.fit`.

    Attributes:
        model_: The fitted `tweedie_eb.Model`.

    >>> import numpy as np
    >>> from tweedie_eb.sklearn import TweedieDenoiser
    >>> X = np.random.default_rng(0).normal(0, 2, size=(5_000, 2))
    >>> TweedieDenoiser(sigma=1.0).fit_transform(X).std(axis=0).round(1)
    array([1.5, 1.5])
    """

    def __init__(
        self,
        sigma: ArrayLike = 1.0,
        *,
        method: Method = "deconv",
        bandwidth: float | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.sigma = sigma
        self.method = method
        self.bandwidth = bandwidth
        self.seed = seed
        self.threads = threads

    def fit(self, X: ArrayLike, y: object = None) -> "TweedieDenoiser":
        """Estimates the density of the rows of `X`. `y` is ignored."""
        rows = self._validated(X, reset=True, ensure_min_samples=2)
        sigma = numbers("sigma", matched_noise(X, column_names(X), {"sigma": self.sigma})["sigma"])
        if sigma.shape not in ((), rows.shape[1:], (1, rows.shape[1])):
            raise ValueError(f"sigma must be one number, or one for each of the {rows.shape[1]} features")
        self.model_ = fit(
            rows,
            sigma=sigma.reshape(1, -1),
            method=self.method,
            bandwidth=self.bandwidth,
            seed=self.seed,
            threads=self.threads,
            progress=False,
        )
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The posterior mean of each row. A row with nothing observed stays NaN."""
        check_is_fitted(self)
        return self.model_._one("mean", self._validated(X, reset=False), self.threads)

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log density of each row, as observed."""
        check_is_fitted(self)
        return self.model_.log_density(self._validated(X, reset=False), threads=self.threads)

    def _validated(self, X: ArrayLike, **options: Any) -> Floats:
        finite = True if self.method == "kde" else "allow-nan"
        rows: Floats = validate_data(self, X, dtype="float64", ensure_all_finite=finite, **options)
        return rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.method != "kde"
        return tags
