"""Whatever users hold, as the arrays that the engine reads."""

import reprlib
import sys
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]


def is_of(library: str, given: object) -> bool:
    """Whether `given` is a Series or DataFrame of this library, which is not imported to find out."""
    module = sys.modules.get(library)
    return module is not None and isinstance(given, module.Series | module.DataFrame)


def column_keys(given: Any) -> list[Any] | None:
    """What the columns of a table are called, or None if `given` is no table."""
    if isinstance(given, Mapping):
        return list(given)
    if is_frame_or_series(given):
        return list(given.columns) if len(given.shape) == 2 else None
    # Those of PyArrow, Astropy and a record array.
    for holder, attribute in [
        (given, "column_names"),
        (given, "colnames"),
        (getattr(given, "dtype", 0), "names"),
    ]:
        if keys := getattr(holder, attribute, None):
            return list(keys)
    return None


def is_frame_or_series(given: object) -> bool:
    return any(is_of(library, given) for library in ("pandas", "polars", "dask.dataframe"))


def check_holds_cells(name: str, given: object) -> None:
    """Refuses what Polars has only planned to compute."""
    polars = sys.modules.get("polars")
    if polars and isinstance(given, polars.LazyFrame):
        raise ValueError(f"{name} is a Polars LazyFrame, which holds no numbers yet: call collect() first")
    if polars and isinstance(given, polars.Expr):
        raise ValueError(f"{name} is a Polars expression: give the column itself, as in frame['name']")


def as_numpy_mask(given: Any) -> Any:
    """Astropy's masked arrays and quantities as NumPy's, since `asarray` drops their mask."""
    astropy = sys.modules.get("astropy.utils.masked")
    if astropy and isinstance(given, astropy.Masked):
        return np.ma.array(np.asarray(given.unmasked), mask=given.mask)
    return given


def numbers(name: str, given: ArrayLike) -> Floats:
    """`given` as float64 with NaN for each missing value; a view of it, where it is that already."""
    check_holds_cells(name, given)
    if isinstance(given, Mapping):
        raise ValueError(f"{name} is a dict: make it a data frame, a pandas Series or an array")
    given = as_numpy_mask(given)
    if isinstance(given, np.ma.MaskedArray) and given.mask.any():
        return np.where(given.mask, np.nan, numbers(name, given.filled(0)))
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: its rows must all have one length") from error
    if array.dtype.names:
        raise ValueError(f"{name} holds records: give each of their fields as a column of numbers")
    if array.dtype.kind in "OSU":
        return _numbers_of_objects(name, np.asarray(given, dtype=object))
    if array.dtype.kind not in "fiu":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    # A field of a packed record array is float64 but not aligned.
    return np.require(array, np.float64, "A")


def _numbers_of_objects(name: str, cells: NDArray[np.object_]) -> Floats:
    def number(at: int, cell: Any) -> float:
        if isinstance(cell, float | Real | Decimal):
            return float(cell)
        is_list = isinstance(cell, list | tuple) or np.ndim(cell) > 0
        if not is_list and is_missing(cell):
            return np.nan
        indices = zip(["row", "column"], np.unravel_index(at, cells.shape), strict=False)
        place = "".join(f", {axis} {index}" for axis, index in indices)
        if is_list:
            raise ValueError(f"{name}{place} holds a list, not a number: give each of its entries a column")
        raise ValueError(f"{name}{place}: {reprlib.repr(cell)} is not a number")

    try:
        return np.fromiter(map(number, range(cells.size), cells.flat), np.float64).reshape(cells.shape)
    except OverflowError as error:
        raise ValueError(f"{name}: {error}") from None


def is_missing(cell: object) -> bool:
    pandas = sys.modules.get("pandas")
    if cell is None or cell is np.ma.masked or (pandas and cell is pandas.NA):
        return True
    return not isinstance(cell, np.ndarray) and bool(cell != cell)
