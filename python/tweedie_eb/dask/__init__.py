"""Fitting and denoising rows that Dask holds in partitions. Needs the extra: `tweedie-eb[dask]`.

>>> import dask.array as da, tweedie_eb.dask
>>> y = da.random.default_rng(0).normal(0, 2, size=100_000, chunks=25_000)
>>> model = tweedie_eb.dask.fit(y, sigma=1.0)
>>> post = tweedie_eb.dask.denoise(model, y, sigma=1.0)
>>> round(float(post.mean.std().compute()), 1)
1.5
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

try:
    import dask.array
    from dask.base import is_dask_collection
    from dask.delayed import Delayed, delayed
except ImportError as error:
    raise ImportError("tweedie_eb.dask needs Dask: pip install 'tweedie-eb[dask]'") from error

from .. import _native
from .._calls import Method, Request, Settings, checked_threads
from .._compute import reported
from .._convert import is_of
from .._covariates import Covariates, argument, has_number_type, holds_labels, named_columns
from .._labels import by_columns
from .._model import Model
from .._noise import stated
from .._pairing import column_names, matched_noise
from .._posterior import Summaries
from .._progress import watcher
from .._rows import NO_MODEL, Expected, RowArguments
from ._arrays import ArrayPartitions
from ._tasks import Column, merge, merge_sign_rates, merge_tallies, sign_rates, summarise, svalues, tally

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._frames import FramePartitions

__all__ = ["LazyPosterior", "assess", "denoise", "fit"]

# Summaries that one task merges, and so holds in memory at once.
_FAN_IN = 4


class LazyPosterior(Summaries[Any]):
    """The summaries of a `Posterior`, as Dask collections of the same kind and partitions as `y`."""

    model: Model
    """The model that gives these results."""

    def __init__(self, model: Model, partitions: ArrayPartitions | FramePartitions, fill: bool) -> None:
        """Not for users: call `denoise`."""
        self.model, self._partitions, self._fill = model, partitions, fill
        self._shared_model = _shared(model)
        self.mean, self.sd = self._compute(Request(("mean", "sd")))

    def _compute(self, request: Request) -> list[Any]:
        if request.quantities != ("svalue",):
            return self._partitions.results(self._shared_model, replace(request, fill=self._fill))
        # A row's s-value depends on all the others, through a bounded summary of their rates.
        rates = self.lfsr
        parts = [delayed(sign_rates, pure=True)(part) for part in self._partitions.parts(rates)]
        return [self._partitions.map(svalues, rates, _merged(merge_sign_rates, parts))]

    def _columns(self) -> tuple[str, ...]:
        return column_names(self.mean) or self.model.columns or ()

    def _draws_first(self, draws: Any) -> Any:
        # A table's draws are its columns.
        return super()._draws_first(draws) if isinstance(draws, dask.array.Array) else draws

    def __repr__(self) -> str:
        return f"<tweedie_eb.dask.LazyPosterior by {self.model.method}>"


def fit(
    y: Any,
    *,
    weights: Any = None,
    selected: str = "auto",
    empirical_null: bool = False,
    method: Method = "deconv",
    bandwidth: float | None = None,
    noise_trend: bool = True,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
    **given: Unpack[RowArguments],
) -> Model:
    """`tweedie_eb.fit` for a Dask array, Series or DataFrame. It computes at once.

    Workers summarise each partition and merge the summaries in a tree. The one summary that is
    left, whose size is bounded, is fitted in this process, on `threads` threads.
    """
    settings, threads = (
        Settings(method, bandwidth, noise_trend, selected, empirical_null, seed),
        checked_threads(threads),
    )
    partitions = _partitions(y, NO_MODEL, weights, **given)
    summary = _merged(merge, partitions.each(partial(summarise, settings=settings))).compute()
    with watcher(progress, rows=0) as watch:
        engine = _native.fit_summary(summary, threads, watch)
    return Model._fitted(engine, column_names(y), partitions.assumptions)


def denoise(model: Model, y: Any, *, fill: bool = False, **given: Unpack[RowArguments]) -> LazyPosterior:
    """`Model.denoise` for a Dask array, Series or DataFrame. Nothing is computed until asked for."""
    return LazyPosterior(model, _partitions(y, _expected(model), None, **given), fill)


def assess(model: Model, y: Any, **given: Unpack[RowArguments]) -> dict[str, Any]:
    """`Model.assess` for a Dask array, Series or DataFrame. It computes at once.

    It warns in this process, of all the rows together, and so can tell whether the model harms them.
    One partition cannot: in a sorted table its rows are selected for their values.
    """
    tallies = _partitions(y, _expected(model), None, **given).each(tally, _shared(model))
    return reported(_merged(merge_tallies, tallies).compute())


def _expected(model: Model) -> Expected:
    if not isinstance(model, Model):
        raise ValueError(f"model must be the Model that fit returns, not {type(model).__name__}")
    return model._expected()


def _shared(model: Model) -> Any:
    """As a task of its own, the model travels to each worker once, not with every partition."""
    return delayed(model, pure=True, traverse=False)


def _merged(merge: Callable[..., bytes], parts: list[Delayed]) -> Delayed:
    """Merges in a tree."""
    while len(parts) > 1:
        parts = [delayed(merge, pure=True)(*parts[at : at + _FAN_IN]) for at in range(0, len(parts), _FAN_IN)]
    return parts[0]


def _partitions(
    y: Any, expected: Expected, weights: Any, /, by: Any = None, covariates: Covariates = None, **given: Any
) -> ArrayPartitions | FramePartitions:
    noise = matched_noise(y, expected.value_columns(y), stated(**given))
    columns, kinds = named_columns(covariates), expected.covariates
    # Every partition must take a column in the same way, whatever cells it has.
    kinds = {
        name: kinds[name] if name in kinds else _holds_labels(column) for name, column in columns.items()
    }
    others = {argument(name): Column(cells, kinds[name]) for name, cells in columns.items()}
    if by is not None:
        labels = by_columns(by) or [by]
        others |= {f"by[{at}]" if labels[1:] else "by": Column(x, True) for at, x in enumerate(labels)}
    if weights is not None:
        others["weights"] = Column(weights, False)
    if isinstance(y, dask.array.Array):
        return ArrayPartitions(y, noise, others, kinds)
    if is_of("dask.dataframe", y):
        # It needs pandas and PyArrow, which arrays do not.
        from ._frames import FramePartitions

        return FramePartitions(y, noise, others, kinds)
    raise ValueError(f"y must be a Dask array, Series or DataFrame, not {type(y).__name__}")


def _holds_labels(column: Any) -> bool:
    return not has_number_type(column) if is_dask_collection(column) else holds_labels(column)
