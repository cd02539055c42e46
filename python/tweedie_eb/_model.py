"""A fitted model: applying it, looking into it and saving it."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from . import _files, _native
from ._calls import Quantity, Request, check_real, warn
from ._compute import reported, shaped, tallied
from ._convert import Floats
from ._count_prior import CountPrior
from ._noise import Assumptions
from ._posterior import Posterior
from ._prior import Prior
from ._rows import Expected, RowArguments, Rows

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Model:
    """An immutable estimate of the density of noisy rows, from `fit`, `load` or `Model.from_prior`.

    Methods that take rows take `y`, its noise, `by`, `covariates` and `threads` as `fit` does.
    Without a noise, they use that of the fit, if that was the same for all rows.

    >>> import numpy as np, tweedie_eb as tw
    >>> scores = np.random.default_rng(0).normal(100, np.hypot(15, 5), size=100_000)
    >>> model = tw.fit(scores, sigma=5, method="gaussian")
    >>> model.denoise([150, 80]).mean.round()
    array([145.,  82.])
    """

    def __init__(self, engine: _native.Model) -> None:
        """Not for users: call `fit`, `load` or `Model.from_prior`."""
        self._engine = engine

    @staticmethod
    def from_prior(prior: Prior) -> Model:
        """The model of a known prior, with nothing fitted."""
        if not isinstance(prior, Prior):
            raise ValueError(f"prior must be a Prior, not {type(prior).__name__}")
        return Model(_native.Model.from_prior(prior._engine))

    def denoise(
        self, y: ArrayLike, *, fill: bool = False, threads: int | None = None, **given: Unpack[RowArguments]
    ) -> Posterior:
        """The posterior of each row's true value. With `fill`, a row with no value gets its prior."""
        return Posterior(self, self._rows(y, given), threads, fill)

    def log_density(
        self, y: ArrayLike, *, threads: int | None = None, **given: Unpack[RowArguments]
    ) -> Floats:
        """ln p(y), the log density of each row as observed: (n,)."""
        return self._one("log_density", y, threads, **given)

    def score(self, y: ArrayLike, *, threads: int | None = None, **given: Unpack[RowArguments]) -> Floats:
        """The gradient of ln p(y), shaped like `y`."""
        return self._one("score", y, threads, **given)

    def hessian(self, y: ArrayLike, *, threads: int | None = None, **given: Unpack[RowArguments]) -> Floats:
        """The second derivatives of ln p(y): (n, d, d), or (n,) for a flat `y`."""
        return self._one("hessian", y, threads, **given)

    def predictive_quantile(
        self, y: ArrayLike, *, threads: int | None = None, **given: Unpack[RowArguments]
    ) -> Floats:
        """P(Y <= y) for each coordinate, shaped like `y`: uniform on (0, 1) if the model fits."""
        return self._one("predictive_quantile", y, threads, **given)

    def assess(
        self, y: ArrayLike, *, threads: int | None = None, **given: Unpack[RowArguments]
    ) -> dict[str, Any]:
        """Counts of these rows, with their mean log-likelihood and estimated errors under `assessment`.

        Rows that the model was not fitted to give the fairer figures.
        """
        _, tally = tallied(self._engine, self._rows(y, given), Request((), assess=True), threads)
        return reported(tally)

    def _rows(self, y: ArrayLike, given: RowArguments) -> Rows:
        return Rows.of(y, self._expected(), **given)

    def _expected(self) -> Expected:
        return Expected(self.columns or (), dict(self._engine.covariates()))

    @staticmethod
    def _fitted(engine: _native.Model, columns: Sequence[str], assumptions: Assumptions) -> Model:
        """Issues the fit's warnings, and keeps what later rows need."""
        warn(engine.warnings())
        return Model(engine.remembering(columns, assumptions))

    def _one(
        self, quantity: Quantity, y: ArrayLike, threads: int | None, **given: Unpack[RowArguments]
    ) -> Floats:
        return shaped(self._engine, self._rows(y, given), Request((quantity,)), threads)[0]

    @property
    def method(self) -> str:
        """The method of the fit, or "known" for a model of a known prior."""
        return self._engine.method()

    @property
    def dimensions(self) -> int:
        """The number of columns of `y`."""
        return self._engine.dimensions()

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The names of several columns, if the fitted `y` had any. Later tables must keep their order."""
        names = self._engine.columns()
        return tuple(names) if names and len(names) > 1 else None

    @property
    def groups(self) -> dict[str, Model]:
        """For a fit with `by`, the model of each group that has a prior of its own."""
        return {label: Model(engine) for label, engine in self._engine.groups()}

    def prior(self, sigma: float | None = None) -> Prior:
        """The distribution of the true values, without far outliers. A `kde` model has none.

        Where the fit found that noisier rows are different rows, this is the prior of the rows with this
        `sigma`, or by default the median one; `population` is that of all rows. For a fit with `by`,
        it is the prior of all groups together. Covariates are at their average effect.
        """
        if sigma is not None:
            check_real("sigma", sigma)
        return Prior._of(self._engine.prior(sigma))

    def population(self) -> Prior:
        """The distribution of the true values over all the fitted rows: their priors, averaged."""
        return Prior._of(self._engine.population())

    def count_prior(self) -> CountPrior:
        """For a fit with `exposure` or `trials`, the distribution of the true rates or probabilities."""
        return CountPrior(self)

    def summary(self) -> dict[str, Any]:
        """The facts of the fit: rows, kernels, estimated errors, inferred noise and warnings."""
        return {
            "method": self.method,
            "dimensions": self.dimensions,
            "inferred_noise": {},
            "share_of_zeros": [],
            **json.loads(self._engine.info()),
            "warnings": self._engine.warnings(),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model as JSON, which `load` and the command `tweedie apply` read.

        If the write fails, a file that was there stays whole.
        """
        _files.write(path, self._engine.to_json())

    def __getstate__(self) -> str:
        return self._engine.to_json()

    def __setstate__(self, text: str) -> None:
        self._engine = _native.Model.from_json(text)

    def __repr__(self) -> str:
        return "\n  ".join(["tweedie_eb.Model", *str(self._engine).splitlines()])


def load(path: str | os.PathLike[str]) -> Model:
    """Reads a model that `Model.save` or the command `tweedie fit` wrote."""
    file = Path(path)
    if file.stat().st_size > _native.MAX_MODEL_BYTES:
        raise ValueError(f"{file}: a model is at most {_native.MAX_MODEL_BYTES} bytes")
    try:
        return Model(_native.Model.from_json(file.read_text(encoding="utf-8-sig")))
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
