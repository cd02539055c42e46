"""The `covariates` argument, as named columns of numbers or of labels."""

from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._convert import Floats, Groups, as_numpy_mask, groups, is_missing, is_of, numbers

# A table, a mapping from names to columns, an (n, k) array, or one column. Tables share no type.
Covariates: TypeAlias = Any

# By a covariate's name, whether it is labels, where that is settled: by a model, or by a Dask column's type.
Kinds: TypeAlias = Mapping[str, bool]


class Covariate(NamedTuple):
    name: str
    column: Floats | Groups


def argument(name: str) -> str:
    """What errors call this covariate."""
    return f"covariates[{name!r}]"


def named_columns(given: Covariates) -> dict[str, Any]:
    """The columns as they are. Those of an array are numbered, as in the command."""
    if given is None:
        return {}
    if (keys := _keys(given)) is None:
        return _unnamed_columns(given)
    if repeated := [name for name, count in Counter(map(str, keys)).items() if count > 1]:
        raise ValueError(f"covariates has more than one column named {repeated[0]!r}")
    return {str(key): given[key] for key in keys}


def _keys(given: Covariates) -> list[Any] | None:
    if isinstance(given, Mapping):
        return list(given)
    if _is_frame_or_series(given):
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


def _is_frame_or_series(given: Covariates) -> bool:
    return any(is_of(library, given) for library in ("pandas", "polars", "dask.dataframe"))


def _unnamed_columns(given: Covariates) -> dict[str, Any]:
    if _is_frame_or_series(given):
        return {"0" if given.name in (None, "") else str(given.name): given}
    array = given if hasattr(given, "shape") else np.asarray(given, dtype=object)
    if len(array.shape) not in (1, 2):
        raise ValueError("covariates must be a table, a dict of columns, or an array of shape (n,) or (n, k)")
    return {"0": array} if len(array.shape) == 1 else {str(j): array[:, j] for j in range(array.shape[1])}


def converted(columns: Mapping[str, Any], rows: int, kinds: Kinds) -> tuple[Covariate, ...]:
    def convert(name: str, column: Any) -> Floats | Groups:
        if kinds[name] if name in kinds else holds_labels(column):
            return groups(column, rows, argument(name))
        array = numbers(argument(name), column)
        if array.shape != (rows,):
            raise ValueError(f"{argument(name)} has shape {array.shape}, but y needs ({rows},)")
        return array

    return tuple(Covariate(name, convert(name, column)) for name, column in columns.items())


def has_number_type(column: Any) -> bool:
    return getattr(getattr(column, "dtype", None), "kind", None) in ("f", "i", "u", "c")


def holds_labels(column: Any) -> bool:
    """Text, categories, booleans and dates are labels. Among numbers, one word is an error, not a level."""
    if has_number_type(column):
        return False
    if str(getattr(column, "dtype", None)) == "category":
        return True
    cells = np.asarray(as_numpy_mask(column), dtype=object if isinstance(column, list | tuple) else None)
    if cells.dtype != object:
        return not has_number_type(cells)
    types = {type(cell) for cell in cells.flat if type(cell) is str or not is_missing(cell)}
    return bool(types) and not any(issubclass(kind, Real | Decimal) for kind in types - {bool})
