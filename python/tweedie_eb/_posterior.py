"""What is known of each row's true value."""

import copy
import os
import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._calls import Quantity, Request, check_level
from ._compute import packed, unpacked
from ._convert import Floats
from ._pairing import contrast_weights
from ._report import Report
from ._rows import Rows

if TYPE_CHECKING:
    from ._model import Model

Array = TypeVar("Array")
Same = TypeVar("Same", bound="Summaries[Any]")


class Summaries(ABC, Generic[Array]):
    """The summaries of a posterior, for arrays in memory and for Dask's alike."""

    mean: Array
    """The posterior mean, shaped like `y`: the estimate with the least expected squared error."""
    sd: Array
    """The posterior standard deviation, shaped like `y`."""

    # The weights, if these are the summaries of a weighted sum of the coordinates.
    _contrast: tuple[float, ...] | None = None

    @abstractmethod
    def _compute(self, request: Request) -> list[Array]: ...

    @abstractmethod
    def _columns(self) -> tuple[str, ...]:
        """The names of the value columns, if they have any."""

    def _ask(self, request: Request) -> list[Array]:
        return self._compute(replace(request, contrast=self._contrast))

    def _one(self, quantity: Quantity) -> Array:
        return self._ask(Request((quantity,)))[0]

    def _start(self) -> None:
        self.mean, self.sd = self._ask(Request(("mean", "sd")))

    @cached_property
    def cov(self) -> Array:
        """The posterior covariance: (n, d, d), or the (n,) variances for a flat `y`."""
        return self._one("cov")

    @cached_property
    def mmse(self) -> Array:
        """The expected squared error of each row's `mean`, (n,): the trace of `cov`."""
        return self._one("mmse")

    @cached_property
    def noise(self) -> Array:
        """The expected noise in each observation: `y - mean`."""
        return self._one("noise")

    @cached_property
    def median(self) -> Array:
        """The posterior median of each coordinate."""
        return self._one("median")

    @cached_property
    def mode(self) -> Array:
        """Each row's most probable value, over all its coordinates jointly."""
        return self._one("mode")

    @cached_property
    def lfsr(self) -> Array:
        """The local false sign rate of each coordinate: min(P(X <= 0), P(X >= 0))."""
        return self._one("lfsr")

    @cached_property
    def lfdr(self) -> Array:
        """The local false discovery rate of each coordinate: P(X = 0). It is never above `lfsr`."""
        return self._one("lfdr")

    @cached_property
    def svalue(self) -> Array:
        """The mean `lfsr` of the rows at least as sure as this one, in each column.

        Among the rows whose s-value is at most 0.05, 5% of the signs are expected to be wrong.
        """
        return self._one("svalue")

    @cached_property
    def percentile(self) -> Array:
        """The expected percentile of each true value in the population, from 0 to 100."""
        return self._one("percentile")

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The lower and the upper end of each coordinate's equal-tailed posterior interval."""
        lower, upper = self._ask(Request(("lower", "upper"), level=level))
        return lower, upper

    def exceedance(self, threshold: float | str = 0.0) -> Array:
        """The probability that each coordinate's true value is above `threshold`.

        A threshold such as "90%" is that quantile of the population of true values.
        """
        return self._ask(Request(("exceedance",)).at(threshold))[0]

    def loss(self, threshold: float | str = 0.0) -> Array:
        """E max(threshold - X, 0): the expected loss of acting as though X were above `threshold`."""
        return self._ask(Request(("loss",)).at(threshold))[0]

    def draw(self, seed: int | None = None, size: int | None = None) -> Array:
        """A draw from each row's posterior, shaped like `y`; with `size`, that many along a new first axis.

        Without a seed, each call draws afresh. With one, a row's random numbers depend only on the
        seed and on the row's place, so two tables that are to be compared need different seeds.
        """
        seed = secrets.randbits(63) if seed is None else seed
        draws = self._ask(Request(("draw",), seed=seed, size=size))[0]
        return draws if size is None else self._draws_first(draws)

    def _draws_first(self, draws: Any) -> Any:
        return draws.swapaxes(0, 1) if draws.ndim > 1 else draws

    def contrast(self: Same, weights: ArrayLike | Mapping[Any, float]) -> Same:
        """The posterior of a weighted sum of each row's columns: `[1, -1]` is the first less the second.

        A dict or a pandas Series gives the weights by name, and columns that it leaves out get 0.
        """
        vector = contrast_weights(weights, self._columns())
        if vector.ndim != 1 or not np.any(vector) or self._contrast:
            raise ValueError("a contrast needs a weight for each of two or more columns, and not all 0")
        contrast = copy.copy(self)
        # Results that are cached are of the coordinates.
        contrast.__dict__ = {name: x for name, x in vars(self).items() if name[0] == "_" or name == "model"}
        contrast._contrast = tuple(vector.tolist())
        contrast._start()
        return contrast


class InMemory(Summaries[Floats]):
    """The summaries of rows that are all in memory."""

    _rows: Rows

    @abstractmethod
    def _packed(self, request: Request) -> list[Floats]:
        """An (n, width) array for each quantity."""

    def _compute(self, request: Request) -> list[Floats]:
        return unpacked(self._packed(request), request, self._rows.shape)

    def _columns(self) -> tuple[str, ...]:
        return self._rows.names.columns

    def to_frame(
        self, emit: str | Sequence[str] = ("mean", "sd"), *, level: float = 0.95, threshold: float | str = 0.0
    ) -> Any:
        """The results as a data frame, with the command's column names, such as `y_post_mean`.

        It is of Polars if `y` was, and otherwise of pandas, with the index of `y`.

        Args:
            emit: The results, by the names of their attributes, which are those of the command's `--emit`.
            level: For "interval".
            threshold: For "exceedance" and "loss".
        """
        values = self._rows.names.values(self._rows.shape, self._contrast)
        quantities, columns = _native.expand_emit([emit] if isinstance(emit, str) else list(emit), values)
        arrays = self._packed(Request(tuple(quantities), level, contrast=self._contrast).at(threshold))
        return self._rows.names.frame([(name, arrays[at][:, column]) for name, at, column in columns])


class Posterior(InMemory):
    """The result of `denoise`: `mean` and `sd` at once, and the other summaries on demand.

    It refers to `y` and the noise without copying them. If they have been changed in place since,
    a summary that is still to be computed raises `ValueError`.

    >>> import tweedie_eb as tw
    >>> iq = tw.Model.from_prior(tw.Prior.normal(100, 15))
    >>> post = iq.denoise([150, 100], sigma=5)
    >>> post.mean.round(3), post.cov.round(3)
    (array([145., 100.]), array([22.5, 22.5]))
    >>> post.exceedance(145).round(3)
    array([0.5, 0. ])
    """

    model: "Model"
    """The model that gave these results."""
    # Defaults, for the pickles of earlier releases.
    _are_rows_fresh = True
    _fill = False

    def __init__(
        self, model: "Model", rows: Rows, threads: int | None, fill: bool, are_rows_fresh: bool = True
    ) -> None:
        """Not for users: call `denoise`."""
        self._fill, self._are_rows_fresh = fill, are_rows_fresh
        self.model, self._rows, self._threads = model, rows, threads
        # Assessing fresh rows is what warns that the model harms them. A fit has judged its own.
        request = Request(("mean", "sd"), assess=are_rows_fresh, fill=fill)
        self.mean, self.sd = unpacked(packed(model._engine, rows, request, threads), request, rows.shape)
        self._fingerprints = self._fingerprint()

    def _columns(self) -> tuple[str, ...]:
        return super()._columns() or self.model.columns or ()

    def _fingerprint(self) -> dict[str, int]:
        arrays = self._rows.arrays()
        return dict(zip(arrays, _native.fingerprint(list(arrays.values()), self._threads), strict=True))

    def report(self, path: str | os.PathLike[str] | None = None, *, level: float = 0.95) -> Report:
        """The command's report: one HTML page that shows whether to trust these results.

        It is written to `path`, if that is given. Its intervals are at `level`.
        """
        check_level(level)
        if self._contrast:
            raise ValueError("a contrast has no report: make that of the posterior that it came from")
        self._check_unchanged()
        names = self._rows.names
        columns = names.values(self._rows.shape)
        description: dict[str, object] = {
            "title": columns[0] if len(columns) == 1 else f"{len(columns)} columns",
            "columns": columns,
            "noise": names.noise,
            "by": names.by,
            "level": level,
            "are_rows_fresh": self._are_rows_fresh,
            "row_name": names.row,
        }
        report = Report(_native.report(self.model._engine, self._rows, description, self._threads))
        if path is not None:
            report.save(path)
        return report

    def _repr_html_(self) -> str | None:
        return None if self._contrast or self._changed() else self.report()._repr_html_()

    def _changed(self) -> list[str]:
        return [name for name, found in self._fingerprint().items() if found != self._fingerprints[name]]

    def _check_unchanged(self) -> None:
        if changed := self._changed():
            raise ValueError(
                f"{changed[0]} has been changed since it was denoised: ask for this result before"
                f" changing it, or denoise a copy"
            )

    def _packed(self, request: Request) -> list[Floats]:
        self._check_unchanged()
        return packed(self.model._engine, self._rows, replace(request, fill=self._fill), self._threads)

    def __repr__(self) -> str:
        return f"<tweedie_eb.Posterior of shape {self.mean.shape}, by {self.model.method}>"
