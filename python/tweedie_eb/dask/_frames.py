"""Rows in the partitions of a Dask DataFrame.

Its columns are not turned into arrays. Dask joins small partitions according to the columns that
a query reads, so such arrays would not line up with the table that they came from.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement
from math import nan
from operator import methodcaller
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import is_dask_collection
from dask.delayed import Delayed, delayed

from .._calls import MATRICES, SCALARS, Quantity, Request
from .._compute import packed
from .._convert import numbers
from .._covariates import Kinds
from .._noise import arrange, assumed
from ._tasks import TASK_THREADS, Column, Layout


class FramePartitions:
    def __init__(
        self,
        y: dd.Series | dd.DataFrame,
        noise: dict[str, Any],
        others: dict[str, Column],
        kinds: Kinds,
    ) -> None:
        self._names = list(y.columns) if isinstance(y, dd.DataFrame) else None
        columns = 1 if self._names is None else len(self._names)
        self.assumptions, noise = assumed(noise, nan, columns)
        if self.assumptions.are_replicates:
            self._names = None
        by_row, shared = {"y": y}, {}
        for name, given in noise.items():
            if not is_dask_collection(given):
                shared[name] = np.array(arrange(name, numbers(name, given), nan, columns))
            elif name != "cov" and isinstance(given, dd.Series | dd.DataFrame):
                by_row[name] = given.to_frame() if isinstance(given, dd.Series) else given
                arrange(name, by_row[name].values, nan, columns)
            else:
                raise ValueError(
                    f"{name} cannot be this Dask {type(given).__name__}: with y in a table, give noise"
                    " by row in columns of the same table, and as sigma and corr in place of cov"
                )
        for name, (given, _) in others.items():
            if not isinstance(given, dd.Series):
                raise ValueError(f"{name} must be a column of the same Dask table as y")
            by_row[name] = given
        for name, frame in by_row.items():
            if frame.npartitions != y.npartitions:
                raise ValueError(
                    f"{name} has {frame.npartitions} partitions, but y has {y.npartitions}:"
                    " they must be columns of one table"
                )
        self._frames = list(by_row.values())
        self._layout = Layout(tuple(by_row), shared, kinds, self.assumptions)

    def each(self, task: Callable[..., bytes], *shared: Delayed) -> list[Delayed]:
        """What `task` makes of each partition's rows and the `shared` arguments."""
        meta = pd.Series(dtype=object)
        cells = dd.map_partitions(partial(_cell, self._layout, task), *self._frames, *shared, meta=meta)
        return [delayed(methodcaller("item"), pure=True)(cell) for cell in cells.to_delayed()]

    def results(self, model: Delayed, request: Request) -> list[dd.Series | dd.DataFrame]:
        names = [self._column_names(quantity, request) for quantity in request.quantities]
        width = sum(1 if columns is None else len(columns) for columns in names)
        meta = pd.DataFrame(np.empty((0, width)), index=self._frames[0]._meta.index)
        # Dask takes the divisions, which .loc needs, from the first argument.
        together = dd.map_partitions(
            partial(_results, self._layout, request), *self._frames, model, meta=meta
        )
        results, at = [], 0
        for quantity, columns in zip(request.quantities, names, strict=True):
            if columns is None:
                results.append(together[at].rename(quantity))
                at += 1
            else:
                renamed = dict(enumerate(columns, at))
                results.append(together[list(renamed)].rename(columns=renamed))
                at += len(columns)
        return results

    def parts(self, result: Any) -> list[Delayed]:
        return list(result.to_delayed())

    def map(self, task: Callable[..., object], result: dd.Series | dd.DataFrame, shared: Delayed) -> Any:
        """Applies a task that keeps the shape to each partition of a result."""
        return dd.map_partitions(task, result, shared, meta=result._meta)

    def _column_names(self, quantity: Quantity, request: Request) -> list[Any] | None:
        """None for a result that is one Series."""
        is_flat = self._names is None or request.contrast is not None
        if quantity == "draw" and request.size:
            draws = range(request.size)
            return list(draws) if is_flat else [f"{name}_{k}" for k in draws for name in self._names or ()]
        if self._names is None or is_flat or quantity in SCALARS:
            return None
        if quantity in MATRICES:
            return [f"{a}_{b}" for a, b in combinations_with_replacement(self._names, 2)]
        return self._names


def _cell(layout: Layout, task: Callable[..., bytes], *operands: Any, partition_info: dict[str, int]) -> Any:
    count = len(layout.partitioned)
    rows = layout.rows(operands[:count], partition=partition_info["number"])
    return pd.Series([task(rows, *operands[count:])], dtype=object)


def _results(layout: Layout, request: Request, *operands: Any, partition_info: dict[str, Any]) -> Any:
    *pieces, model = operands
    rows = layout.rows(pieces, partition=partition_info["number"])
    if "draw" in request.quantities:
        # Dask numbers the partitions anew once some are selected, so their contents seed them. Partitions
        # that the index divides always differ in those; others may be copies, and need their numbers too.
        request = replace(request, seed=_seed(request.seed, pieces))
        rows = rows if partition_info["division"] is None else replace(rows, first_row=0)
    arrays = packed(model._engine, rows, request, TASK_THREADS)
    return pd.DataFrame(np.hstack(arrays), index=pieces[0].index, copy=False)


def _seed(seed: int, pieces: list[Any]) -> int:
    digest = hashlib.blake2b(str(seed).encode(), digest_size=7)
    for piece in pieces:
        digest.update(pd.util.hash_pandas_object(piece).to_numpy().tobytes())
    return int.from_bytes(digest.digest(), "little")
