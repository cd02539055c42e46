"""One pass of a model over rows."""

import json
from typing import Any

import numpy as np

from . import _native
from ._calls import MATRICES, SCALARS, Quantity, Request, checked_threads, warn
from ._convert import Floats
from ._rows import Rows, table_shape


def tallied(
    model: _native.Model, rows: Rows, request: Request, threads: int | None
) -> tuple[list[Floats], bytes]:
    """An (n, width) array for each quantity, with matrices as upper triangles; and the tally of the rows."""
    with rows.naming_errors():
        return model.compute(rows, request, checked_threads(threads))


def reported(tally: bytes) -> dict[str, Any]:
    """Issues a tally's warnings, and returns its facts."""
    warnings, facts = _native.read_tally(tally)
    warn(warnings)
    return dict(json.loads(facts))


def packed(model: _native.Model, rows: Rows, request: Request, threads: int | None) -> list[Floats]:
    """The arrays of `tallied`, with its warnings issued."""
    arrays, tally = tallied(model, rows, request, threads)
    reported(tally)
    return arrays


def shaped(model: _native.Model, rows: Rows, request: Request, threads: int | None) -> list[Floats]:
    """An array for each quantity, in the shape that users get."""
    return unpacked(packed(model, rows, request, threads), request, rows.shape)


def unpacked(arrays: list[Floats], request: Request, y_shape: tuple[int, ...]) -> list[Floats]:
    columns = 1 if request.contrast else table_shape(y_shape)[1]
    return [
        _unpack(quantity, array, columns).reshape(result_shape(quantity, y_shape, request))
        for quantity, array in zip(request.quantities, arrays, strict=True)
    ]


def result_shape(quantity: Quantity, y_shape: tuple[int, ...], request: Request) -> tuple[int, ...]:
    """The rows come first, also before an axis of draws."""
    rows, columns = y_shape[:1], () if request.contrast else y_shape[1:]
    if quantity in SCALARS:
        return rows
    if quantity == "draw" and request.size:
        return (*rows, request.size, *columns)
    return rows + columns * (2 if quantity in MATRICES else 1)


def _unpack(quantity: Quantity, array: Floats, columns: int) -> Floats:
    if quantity not in MATRICES or columns == 1:
        return array
    upper, place = np.triu_indices(columns), np.empty((columns, columns), np.intp)
    place[upper] = place.T[upper] = np.arange(array.shape[1])
    return array.take(place, axis=1)
