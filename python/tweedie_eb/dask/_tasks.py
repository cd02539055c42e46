"""What a worker does with one partition, whichever kind of collection it is from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._calls import Request, Settings
from .._compute import tallied
from .._convert import Floats, numbers
from .._covariates import Kinds, argument, converted
from .._model import Model
from .._noise import Assumptions
from .._pairing import check_same_order
from .._rows import Rows, row_weights, table_shape

# Dask already runs a task on each core.
TASK_THREADS = 1


class Column(NamedTuple):
    """One of `by`, `weights` or the covariates."""

    cells: Any
    is_label: bool


@dataclass(frozen=True)
class Layout:
    """How to put one partition's rows together from its piece of each argument."""

    partitioned: tuple[str, ...]
    shared: Mapping[str, Floats]
    covariates: Kinds
    assumptions: Assumptions

    def rows(self, pieces: Sequence[Any], first_row: int = 0, partition: int | None = None) -> Rows:
        given = dict(zip(self.partitioned, pieces, strict=True))
        if len(set(map(len, pieces))) > 1:
            lengths = ", ".join(f"{name} has {len(piece)}" for name, piece in given.items())
            raise ValueError(f"the arguments differ in their rows in partition {partition}: {lengths}")
        check_same_order(**given)
        by = [given.pop(name) for name in self.partitioned if name.startswith("by")] or None
        weights = given.pop("weights", None)
        columns = {name: given.pop(argument(name)) for name in self.covariates}
        noise = {name: numbers(name, piece) for name, piece in given.items()}
        y = noise.pop("y")
        rows = Rows.arranged(y, {**noise, **self.shared}, by, first_row, partition)
        covariates = converted(columns, len(y), self.covariates)
        return replace(rows, covariates=covariates, weights=row_weights(weights, len(y))).under(
            self.assumptions
        )


def summarise(rows: Rows, settings: Settings) -> bytes:
    with rows.naming_errors():
        return _native.summarise(settings, rows, TASK_THREADS)


def merge(first: bytes, *others: bytes) -> bytes:
    return _native.merge_summaries(first, list(others), TASK_THREADS)


def tally(rows: Rows, model: Model) -> bytes:
    return tallied(model._engine, rows, Request((), assess=True), TASK_THREADS)[1]


def merge_tallies(*tallies: bytes) -> bytes:
    return _native.merge_tallies(list(tallies))


def sign_rates(rates: Any) -> bytes:
    return _native.sign_rates(np.asarray(rates).reshape(table_shape(rates.shape)))


def merge_sign_rates(first: bytes, *others: bytes) -> bytes:
    return _native.merge_sign_rates(first, list(others))


def svalues(rates: Any, of_all_rows: bytes) -> Any:
    """In an array, Series or DataFrame like `rates`."""
    found = _native.svalues(of_all_rows, np.asarray(rates).reshape(table_shape(rates.shape)))
    result = rates.copy()
    result[:] = found.reshape(rates.shape)
    return result
