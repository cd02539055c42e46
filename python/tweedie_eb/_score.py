"""Tweedie's formulas on the caller's own estimate of the score."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._calls import Request, checked_threads, warn
from ._convert import Floats, numbers
from ._posterior import InMemory
from ._rows import Rows

Derivative: TypeAlias = Callable[[Floats], ArrayLike]


class ScorePosterior(InMemory):
    """The result of `from_score`: the summaries of a `Posterior`, but for those that need a model."""

    def __init__(self, rows: Rows, score: Floats, hessian: Floats | None, threads: int | None) -> None:
        """Not for users: call `from_score`."""
        self._rows, self._score, self._hessian, self._threads = rows, score, hessian, threads
        self._start()

    def _start(self) -> None:
        self.mean = self._one("mean")

    @cached_property
    def sd(self) -> Floats:  # type: ignore[override]
        """The posterior standard deviation, shaped like `y`."""
        return self._one("sd")

    def _packed(self, request: Request) -> list[Floats]:
        for quantity in request.quantities:
            if quantity == "log_density":
                raise ValueError("a score does not give log_density")
            if self._hessian is None and quantity not in ("mean", "noise", "score"):
                raise ValueError(f"{quantity} needs a hessian: a score alone gives the mean and the noise")
        with self._rows.naming_errors():
            arrays, warnings = _native.from_score(
                self._rows, self._score, self._hessian, request, self._threads
            )
        warn(warnings)
        return arrays

    def __repr__(self) -> str:
        return f"<tweedie_eb.ScorePosterior of shape {self.mean.shape}>"


def from_score(
    y: ArrayLike,
    sigma: ArrayLike | None = None,
    *,
    score: Derivative,
    hessian: Derivative | None = None,
    corr: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    threads: int | None = None,
) -> ScorePosterior:
    """Denoises with your own estimate of the score, such as a trained network's.

    Args:
        y: The observations, (n,) or (n, d). A row is complete, or wholly missing.
        sigma, corr, cov: As for `fit`, but one noise for all rows: that at which the score was estimated.
        score: The gradient of ln p, where p is the density of the *noisy* rows. It is called once,
            on this thread, with a float64 array of the rows that are not missing, and returns that shape.
        hessian: Likewise the second derivatives of ln p: (n, d, d), or (n,) for a flat `y`. Without
            it, only `mean` and `noise` exist. Quantiles, probabilities and draws are those of a
            normal law with the posterior's mean and covariance.
        threads: Default: all cores.

    >>> import numpy as np, tweedie_eb as tw
    >>> total = 15**2 + 5**2  # true values N(100, 15^2), with noise of sd 5
    >>> post = tw.from_score(
    ...     [150, 80], 5, score=lambda y: (100 - y) / total, hessian=lambda y: np.full_like(y, -1 / total)
    ... )
    >>> post.mean, post.cov
    (array([145.,  82.]), array([22.5, 22.5]))
    """
    rows = Rows.of(y, sigma=sigma, corr=corr, cov=cov).copy()
    if rows.noise is None or rows.noise.is_by_row():
        raise ValueError("give one noise for all rows, as sigma or cov: a score holds for one noise only")
    n, d = rows.y.shape
    complete = np.isfinite(rows.y).all(axis=1)
    shape = (int(complete.sum()), *rows.shape[1:])

    def evaluate(name: str, function: Derivative, expected: tuple[int, ...], row: tuple[int, ...]) -> Floats:
        if not callable(function):
            raise ValueError(f"{name} must be a function of the rows, not {type(function).__name__}")
        found = numbers(name, function(rows.y[complete].reshape(shape)))
        if found.shape != expected:
            raise ValueError(f"{name} returned shape {found.shape}, but these rows need {expected}")
        every = np.zeros((n, *row))
        every[complete] = found.reshape(shape[0], *row)
        refused = np.argwhere(~np.isfinite(every))
        if len(refused):
            raise ValueError(f"{name}, row {refused[0, 0]}: {every[tuple(refused[0])]} is not finite")
        return every

    first, second = evaluate("score", score, shape, (d,)), None
    if hessian is not None:
        second = evaluate("hessian", hessian, shape + shape[1:], (d, d))
        # One from automatic differentiation of a network is only nearly symmetric.
        second = (second + second.transpose(0, 2, 1)) / 2
    return ScorePosterior(rows, first, second, checked_threads(threads))
