"""The arguments that state the noise: which hold for all rows, and which have an entry for each."""

from collections.abc import Mapping
from math import isnan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._calls import check_flag
from ._convert import Floats, numbers

# The number of axes that an arranged argument has when it has an entry for each row; else one fewer.
AXES_BY_ROW = {"sigma": 2, "corr": 2, "cov": 3, "df": 2, "exposure": 2, "trials": 2}


class Noise(NamedTuple):
    """Arranged arguments, as the extension reads them."""

    sigma: Floats | None = None
    corr: Floats | None = None
    cov: Floats | None = None
    df: Floats | None = None
    exposure: Floats | None = None
    trials: Floats | None = None

    def is_by_row(self) -> bool:
        return any(array.ndim == AXES_BY_ROW[name] for name, array in self.arrays().items())

    def arrays(self) -> dict[str, Floats]:
        return {name: array for name, array in self._asdict().items() if array is not None}

    @staticmethod
    def of(rows: int, columns: int, arranged: Mapping[str, Floats]) -> "Noise":
        if "corr" not in arranged:
            return Noise(**arranged)
        sigma, corr = arranged["sigma"], arranged["corr"]
        by_row = () if sigma.ndim == corr.ndim == 1 else (rows,)
        return Noise(
            sigma=np.broadcast_to(sigma, (*by_row, columns)),
            corr=np.broadcast_to(corr, (*by_row, _pairs(columns))),
        )


class Assumptions(NamedTuple):
    """What is said of the noise of all rows beside those arguments, as the extension reads it."""

    is_sigma_unknown: bool = False
    is_uncorrelated: bool = False
    correlation: Floats | None = None
    are_replicates: bool = False


def assumed(given: Mapping[str, Any], rows: float, columns: int) -> tuple[Assumptions, dict[str, Any]]:
    """Checks that the arguments go together, and parts the assumptions from the arrays that are left."""
    arrays, names = dict(given), []
    if are_replicates := arrays.pop("replicates", False):
        if columns < 2:
            raise ValueError("replicates needs a y with a column for each of two or more measurements")
        names, columns = ["replicates"], 1
    is_sigma_unknown = _take_word(arrays, "sigma", ["auto"]) == "auto"
    is_uncorrelated = _take_word(arrays, "corr", ["auto", "none"]) == "none"
    matrix = None
    if "corr" in arrays and not _is_lazy_by_row(arrays["corr"], columns):
        corr = arrays["corr"] = numbers("corr", arrays["corr"])
        # Three rows of three pairs are square too, but no pair has the correlation 1.
        is_by_row = rows == columns == 3 and corr.ndim == 2 and not np.allclose(corr.diagonal(), 1)
        if corr.shape == (columns, columns) and not is_by_row:
            matrix = arrays.pop("corr").copy()
    if is_sigma_unknown:
        names.append("sigma='auto'")
    if is_uncorrelated or matrix is not None:
        names.append("corr as a matrix or 'none'")
    _native.check_arguments([*arrays, *names], columns)
    return Assumptions(is_sigma_unknown, is_uncorrelated, matrix, are_replicates), arrays


def _is_lazy_by_row(corr: Any, columns: int) -> bool:
    """Whether it is a Dask collection, other than an array as small as one matrix."""
    return hasattr(corr, "dask") and not (hasattr(corr, "chunks") and corr.shape == (columns, columns))


def _take_word(arguments: dict[str, Any], name: str, words: list[str]) -> str | None:
    if not isinstance(arguments.get(name), str):
        return None
    word: str = arguments.pop(name)
    if word not in words:
        raise ValueError(f"{name} must be numbers or {' or '.join(map(repr, words))}, not {word!r}")
    return word


def stated(replicates: bool = False, **arguments: Any) -> dict[str, Any]:
    """The arguments that were given, by name."""
    if unknown := sorted(arguments.keys() - AXES_BY_ROW.keys()):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    check_flag("replicates", replicates)
    given = {name: arguments[name] for name in AXES_BY_ROW if arguments.get(name) is not None}
    return given | {"replicates": True} if replicates else given


def arrange_in_memory(rows: int, columns: int, given: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    return {name: arrange(name, numbers(name, array), rows, columns) for name, array in given.items()}


def arrange(name: str, array: Any, rows: float, columns: int) -> Any:
    """A view of a NumPy or Dask array with the axes of `AXES_BY_ROW`. Dask's unknown lengths are NaN."""
    by_row = array.ndim > 0 and (array.shape[0] == rows or (isnan(array.shape[0]) and isnan(rows)))
    n = "n" if isnan(rows) else rows
    if name == "cov":
        if array.shape[-2:] == (columns, columns) and (array.ndim == 2 or (array.ndim == 3 and by_row)):
            return array
        raise ValueError(
            f"cov has shape {array.shape}, but y needs {(columns, columns)} for all rows"
            f" or ({n}, {columns}, {columns}) by row"
        )

    width = _pairs(columns) if name == "corr" else columns
    if array.ndim == 0:
        return array[None]
    if array.ndim == 1:
        if by_row and width == 1:
            return array[:, None]
        if by_row and rows == width:
            raise ValueError(
                f"{name} has shape {array.shape}, which is ambiguous as y has {n} rows: give it shape"
                f" ({n}, 1) for one number a row, or (1, {n}) for the same numbers in every row"
            )
        if array.shape[0] in (1, width):
            return array
    if array.ndim == 2 and array.shape[1] in (1, width):
        if by_row:
            return array
        if array.shape[0] == 1:
            return array[0]
    shapes = f"({n},)" if width == 1 else f"({width},) for all rows, or ({n}, 1) or ({n}, {width}) by row"
    matrix = f"; or a matrix of shape {(columns, columns)}" if name == "corr" else ""
    raise ValueError(f"{name} has shape {array.shape}, but y needs one number, or shape {shapes}{matrix}")


def _pairs(columns: int) -> int:
    return columns * (columns - 1) // 2
