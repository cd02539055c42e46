"""The distribution of true rates or probabilities."""

from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from ._convert import Floats, numbers

if TYPE_CHECKING:
    from ._model import Model


class CountPrior:
    """The result of `Model.count_prior`: a mixture of K gamma laws, or of K beta laws.

    >>> import numpy as np, tweedie_eb as tw
    >>> rng = np.random.default_rng(0)
    >>> claims = rng.poisson(3 * rng.gamma(4, 0.5, size=20_000))
    >>> rates = tw.fit(claims, exposure=3).count_prior()
    >>> rates.family, round(rates.mean, 1), round(rates.sd, 1)
    ('gamma', 2.0, 1.0)
    """

    family: str
    """Either "gamma", for rates, or "beta", for probabilities."""
    weights: Floats
    """The components' weights, (K,)."""
    alphas: Floats
    """The gamma laws' shapes, or the beta laws' first shapes, (K,)."""
    betas: Floats
    """The gamma laws' rates, or the beta laws' second shapes, (K,)."""
    mean: float
    """The mean of the whole mixture."""
    sd: float
    """The standard deviation of the whole mixture."""

    def __init__(self, model: "Model") -> None:
        """Not for users: call `Model.count_prior`."""
        self._model, self._engine = model, model._engine.count_prior()
        self.family = self._engine.family()
        self.weights, self.alphas, self.betas = self._engine.kernels()
        self.mean, self.sd = self._engine.moments()

    def cdf(self, x: ArrayLike) -> Floats:
        """P(X <= x), shaped like `x`."""
        points = numbers("x", x)
        return self._engine.cdf(points.reshape(-1)).reshape(points.shape)

    def quantile(self, probability: ArrayLike) -> Floats:
        """The quantiles, shaped like `probability`."""
        levels = numbers("probability", probability)
        return self._engine.quantile(levels.reshape(-1)).reshape(levels.shape)

    def __reduce__(self) -> tuple[type["CountPrior"], tuple["Model"]]:
        return CountPrior, (self._model,)

    def __repr__(self) -> str:
        laws = f"K = {len(self.weights)} {self.family} laws"
        return f"<tweedie_eb.CountPrior with {laws}, mean {self.mean:.4g}, sd {self.sd:.4g}>"
