"""Rows in the chunks of Dask arrays."""

from collections.abc import Callable
from functools import partial
from math import isnan
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask.base import is_dask_collection
from dask.delayed import Delayed

from .._calls import Request
from .._compute import result_shape, shaped
from .._convert import Floats, numbers
from .._covariates import Kinds
from .._model import Model
from .._noise import AXES_BY_ROW, arrange, assumed
from .._rows import Rows, table_shape
from ._tasks import TASK_THREADS, Column, Layout


class ArrayPartitions:
    def __init__(self, y: da.Array, noise: dict[str, Any], others: dict[str, Column], kinds: Kinds) -> None:
        if y.ndim == 0 or any(map(isnan, y.shape[1:])):
            raise ValueError(f"y has shape {y.shape}, but must be (n,) or (n, d) with d known")
        rows, columns = table_shape(y.shape)
        self.assumptions, noise = assumed(noise, rows, columns)
        by_row: dict[str, Any] = {"y": y}
        shared = {}
        for name, given in noise.items():
            array = _like_y(name, given) if is_dask_collection(given) else numbers(name, given)
            array = arrange(name, array, rows, columns)
            if array.ndim == AXES_BY_ROW[name]:
                by_row[name] = array
            else:
                shared[name] = np.array(array, np.float64)
        by_row |= {name: _column(name, *column) for name, column in others.items()}
        self._y = y
        self._shape = y.shape[:1] if self.assumptions.are_replicates else y.shape
        self._arrays = [_in_chunks(name, array, y.chunks[0]) for name, array in by_row.items()]
        self._layout = Layout(tuple(by_row), shared, kinds, self.assumptions)

    def each(self, task: Callable[..., bytes], *shared: Delayed) -> list[Delayed]:
        """What `task` makes of each chunk's rows and the `shared` arguments."""
        return list(self._map(task, *shared).to_delayed())

    def results(self, model: Delayed, request: Request) -> list[da.Array]:
        together = self._map(partial(_results, request=request), model)
        arrays = []
        for at, quantity in enumerate(request.quantities):
            _, *trailing = result_shape(quantity, self._shape, request)
            axes = dict(zip("jk", trailing, strict=False))
            meta = np.empty((0, *trailing))
            arrays.append(
                da.blockwise(getitem, ("i", *axes), together, "i", at, None, new_axes=axes, meta=meta)
            )
        return arrays

    def parts(self, result: da.Array) -> list[Delayed]:
        return list(result.to_delayed().ravel())

    def map(self, task: Callable[..., object], result: da.Array, shared: Delayed) -> Any:
        """Applies a task that keeps the shape to each chunk of a result."""
        return da.map_blocks(task, result, shared, meta=result._meta)

    def _map(self, task: Callable[..., object], *arguments: Delayed) -> da.Array:
        """An array with the chunks of y's rows, whose blocks are whatever `task` makes of those rows."""
        lengths = self._y.chunks[0]
        known = not isnan(self._y.shape[0])
        places = np.cumsum([0, *lengths[:-1]]) if known else np.arange(len(lengths))
        operands: list[Any] = [da.from_array(places, chunks=1), "i"]
        for at, array in enumerate(self._arrays):
            operands += [array, ("i", *(f"{at}.{axis}" for axis in range(1, array.ndim)))]
        for shared in arguments:
            operands += [shared, None]
        blocks: da.Array = da.blockwise(
            partial(_on_block, task, self._layout, known),
            "i",
            *operands,
            token="tweedie",
            align_arrays=False,
            concatenate=True,
            adjust_chunks={"i": lengths},
            meta=np.empty(0, object),
        )
        return blocks


def _column(name: str, given: Any, is_label: bool) -> Any:
    if is_dask_collection(given):
        return _like_y(name, given)
    return np.asarray(given, dtype=object) if is_label else numbers(name, given)


def _like_y(name: str, given: Any) -> da.Array:
    if not isinstance(given, da.Array):
        raise ValueError(f"y is a Dask array, so {name} cannot be a Dask {type(given).__name__}")
    return given


def _in_chunks(name: str, array: Any, lengths: tuple[float, ...]) -> Any:
    """`array` with whole rows in each chunk, and the same rows as y's chunks of these `lengths`."""
    if array.ndim and array.shape[0] == sum(lengths):
        chunks = (lengths, *array.shape[1:])
        return da.rechunk(array, chunks) if isinstance(array, da.Array) else da.from_array(array, chunks)
    if array.ndim and isnan(array.shape[0]) and isnan(sum(lengths)) and array.numblocks[0] == len(lengths):
        return da.rechunk(array, dict.fromkeys(range(1, array.ndim), -1))
    raise ValueError(
        f"{name}, of shape {array.shape}, does not have the rows of y; where lengths are unknown,"
        " call compute_chunk_sizes() on both"
    )


def _on_block(task: Callable[..., object], layout: Layout, known: bool, place: Any, *operands: Any) -> object:
    count, at = len(layout.partitioned), int(place[0])
    pieces, arguments = operands[:count], operands[count:]
    return task(layout.rows(pieces, first_row=at) if known else layout.rows(pieces, partition=at), *arguments)


def _results(rows: Rows, model: Model, request: Request) -> list[Floats]:
    return shaped(model._engine, rows, request, TASK_THREADS)
