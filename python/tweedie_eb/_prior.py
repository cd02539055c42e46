"""The distribution of the true values."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._calls import check_real, check_whole
from ._convert import Floats, numbers
from ._rows import Rows, table_shape


class Prior:
    """A mixture of K Gaussians in d dimensions. One with zero covariance is a point mass.

    Args:
        weights: (K,); they are scaled to sum to 1.
        means: (K, d), or (K,) in one dimension.
        covariances: (K, d, d), or the (K,) variances in one dimension.

    >>> import tweedie_eb as tw
    >>> sparse = tw.Prior([0.9, 0.1], means=[0, 0], covariances=[0, 9])
    >>> truth, y = sparse.simulate(1_000, sigma=1.0)
    >>> tw.Model.from_prior(sparse).denoise([1.0, 6.0], sigma=1.0).mean.round(2)
    array([0.05, 5.4 ])
    """

    def __init__(self, weights: ArrayLike, means: ArrayLike, covariances: ArrayLike) -> None:
        w, m, c = numbers("weights", weights), numbers("means", means), numbers("covariances", covariances)
        if (w.ndim, m.ndim, c.ndim) == (1, 1, 1):
            m, c = m[:, None], c[:, None, None]
        if (w.ndim, m.ndim, c.ndim) != (1, 2, 3):
            raise ValueError(
                "weights, means and covariances must have shapes (K,), (K, d) and (K, d, d), or all be"
                f" (K,); they have {w.shape}, {m.shape} and {c.shape}"
            )
        self._engine = _native.Prior(w, m, c)

    @staticmethod
    def normal(mean: float, sd: float) -> "Prior":
        """One Gaussian in one dimension."""
        check_real("mean", mean)
        check_real("sd", sd)
        return Prior._of(_native.Prior.normal(mean, sd))

    @staticmethod
    def _of(engine: _native.Prior) -> "Prior":
        prior = Prior.__new__(Prior)
        prior._engine = engine
        return prior

    @property
    def dimensions(self) -> int:
        """d."""
        return self._engine.dimensions()

    @property
    def weights(self) -> Floats:
        """The components' weights, (K,)."""
        return self._engine.weights()

    @property
    def means(self) -> Floats:
        """The components' means, (K, d)."""
        return self._engine.means()

    @property
    def covariances(self) -> Floats:
        """The components' covariances, (K, d, d)."""
        return self._engine.covariances()

    @property
    def mean(self) -> Floats:
        """The mean of the whole mixture, (d,)."""
        return self._engine.mean()

    @property
    def cov(self) -> Floats:
        """The covariance of the whole mixture, (d, d)."""
        return self._engine.covariance()

    def density(self, x: ArrayLike) -> Floats:
        """The density at the points `x`, (n,) or (n, d). Point masses are left out of it."""
        points = numbers("x", x)
        table = points.reshape(table_shape(points.shape, "x"))
        return self._engine.density(table).reshape(points.shape[:1])

    def cdf(self, x: ArrayLike) -> Floats:
        """P(X <= x) for each coordinate on its own, shaped like `x`: a number, (n,) or (n, d)."""
        points = numbers("x", x)
        return self._engine.cdf(points.reshape(table_shape(points.shape, "x"))).reshape(points.shape)

    def quantile(self, probability: ArrayLike) -> Floats:
        """Each coordinate's quantiles, shaped like `probability`, with a last axis of d if d is above 1."""
        levels = numbers("probability", probability)
        shape = levels.shape if self.dimensions == 1 else (*levels.shape, self.dimensions)
        return self._engine.quantile(levels.reshape(-1)).reshape(shape)

    def simulate(
        self,
        rows: int,
        *,
        sigma: ArrayLike | None = None,
        corr: ArrayLike | None = None,
        cov: ArrayLike | None = None,
        seed: int = 0,
    ) -> tuple[Floats, Floats]:
        """Draws true values and noisy observations of them: both (rows, d), or (rows,) in one dimension."""
        check_whole("rows", rows)
        check_whole("seed", seed)
        shape = (rows,) if self.dimensions == 1 else (rows, self.dimensions)
        layout = Rows.of(np.empty(shape), sigma=sigma, corr=corr, cov=cov)
        if layout.noise is None:
            raise ValueError("give the noise as sigma or cov")
        with layout.naming_errors():
            truth, observed = self._engine.simulate(layout, seed)
        return truth.reshape(shape), observed.reshape(shape)

    def __reduce__(self) -> tuple[Callable[..., "Prior"], tuple[Floats, Floats, Floats]]:
        return Prior, (self.weights, self.means, self.covariances)

    def __repr__(self) -> str:
        mean, sd = (np.array2string(x, precision=4) for x in (self.mean, np.sqrt(self.cov.diagonal())))
        return f"<tweedie_eb.Prior with K = {len(self.weights)}, mean {mean}, sd {sd}>"
