"""The `covariates` argument, as named columns of numbers or of labels."""

from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._convert import (
    Floats,
    as_numpy_mask,
    check_holds_cells,
    column_keys,
    is_frame_or_series,
    is_missing,
    numbers,
)
from ._labels import Groups, groups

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
    check_holds_cells("covariates", given)
    if (keys := column_keys(given)) is None:
        return _unnamed_columns(given)
    if repeated := [name for name, count in Counter(map(str, keys)).items() if count > 1]:
        raise ValueError(f"covariates has more than one column named {repeated[0]!r}")
    columns = {str(key): given[key] for key in keys}
    for name, column in columns.items():
        check_holds_cells(argument(name), column)
    return columns


def _unnamed_columns(given: Covariates) -> dict[str, Any]:
    if is_frame_or_series(given):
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


def _is_categorical(column: Any) -> bool:
    """In pandas, or as an Arrow dictionary."""
    types = (str(getattr(column, attribute, "")) for attribute in ("dtype", "type"))
    return any(name.startswith(("category", "dictionary<")) for name in types)


def holds_labels(column: Any) -> bool:
    """Text, categories, booleans and dates are labels. Among numbers, one word is an error, not a level."""
    if has_number_type(column):
        return False
    if _is_categorical(column):
        return True
    cells = np.asarray(as_numpy_mask(column), dtype=object if isinstance(column, list | tuple) else None)
    if cells.dtype != object:
        return not has_number_type(cells)
    types = {type(cell) for cell in cells.flat if type(cell) is str or not is_missing(cell)}
    return bool(types) and not any(issubclass(kind, Real | Decimal) for kind in types - {bool})
