"""A scikit-learn transformer. Needs the extra: `tweedie-eb[sklearn]`."""

from typing import Any

import numpy as np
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
        sigma: The noise's standard deviation: one number, or one for each feature. "auto" learns one
            number, which takes many features that share a few directions; otherwise `fit` asks for it.
        corr: The noise's correlation between features: "auto", "none" or a matrix.
        method, bandwidth, seed, threads: As for `tweedie_eb.fit`.

    Attributes:
        model_: The fitted `tweedie_eb.Model`.
        sigma_: The noise's standard deviation in each feature, as it was given or learned.

    >>> import numpy as np
    >>> from tweedie_eb.sklearn import TweedieDenoiser
    >>> X = np.random.default_rng(0).normal(0, 2, size=(5_000, 2))
    >>> TweedieDenoiser(sigma=1.0).fit_transform(X).std(axis=0).round(1)
    array([1.5, 1.5])
    """

    def __init__(
        self,
        sigma: ArrayLike = "auto",
        *,
        corr: ArrayLike = "auto",
        method: Method = "deconv",
        bandwidth: float | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.sigma = sigma
        self.corr = corr
        self.method = method
        self.bandwidth = bandwidth
        self.seed = seed
        self.threads = threads

    def fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> "TweedieDenoiser":
        """Estimates the density of the rows of `X`, each of which stands for `sample_weight` rows."""
        rows = self._validated(X, reset=True, ensure_min_samples=2)
        features = rows.shape[1]
        noise = matched_noise(X, column_names(X), {"sigma": self.sigma, "corr": self.corr})
        if sample_weight is not None and not numbers("sample_weight", sample_weight).any():
            raise ValueError("every sample_weight is zero")
        is_learned = isinstance(self.sigma, str)
        if not is_learned:
            sigma = numbers("sigma", noise["sigma"])
            if sigma.shape not in ((), (features,), (1, features)):
                raise ValueError(f"sigma must be one number, or one for each of the {features} features")
            noise["sigma"] = sigma.reshape(1, -1)
        try:
            self.model_ = fit(
                rows,
                **noise,
                weights=sample_weight,
                method=self.method,
                bandwidth=self.bandwidth,
                seed=self.seed,
                threads=self.threads,
                progress=False,
            )
        except ValueError as error:
            if is_learned:
                error.args = (f"{error}. TweedieDenoiser(sigma=...) states the noise.",)
            raise
        sds = self.model_.summary()["inferred_noise"]["sd"] if is_learned else noise["sigma"][0]
        self.sigma_ = np.full(features, sds)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The posterior mean of each row. A row with nothing observed stays NaN."""
        check_is_fitted(self)
        return self.model_._one("mean", self._validated(X, reset=False), self.threads)

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log density of each row, as observed."""
        check_is_fitted(self)
        return self.model_.log_density(self._validated(X, reset=False), threads=self.threads)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean log density of the rows, by which `GridSearchCV` compares settings. `y` is ignored."""
        return float(np.nanmean(self.score_samples(X)))

    def _validated(self, X: ArrayLike, **options: Any) -> Floats:
        finite = True if self.method == "kde" else "allow-nan"
        rows: Floats = validate_data(self, X, dtype="float64", ensure_all_finite=finite, **options)
        return rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.method != "kde"
        return tags
