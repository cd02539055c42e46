"""Pairing arguments with `y`: by position, unless their names or units say that this would be wrong."""

import reprlib
import sys
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from . import _native
from ._convert import Floats, column_keys, is_of, numbers


def column_names(given: Any) -> tuple[str, ...]:
    """Those of a table, or none."""
    return tuple(map(str, column_keys(given) or ()))


def check_same_order(**given: Any) -> None:
    """Refuses pandas arguments whose rows would pair one way by position and another way by index."""
    indexes = [(name, cells.index) for name, cells in given.items() if is_of("pandas", cells)]
    for (first, ours), (second, theirs) in combinations(indexes, 2):
        if ours.equals(theirs) or len(ours) != len(theirs):
            continue
        if ours.isin(theirs).all() and theirs.isin(ours).all():
            raise ValueError(
                f"{second} has the index of {first} in another order: align them, or pass"
                f" {second}.to_numpy() to pair the rows by position"
            )


def check_same_unit(name: str, given: Any, other_name: str, other: Any, power: int = 1) -> None:
    """Refuses Astropy quantities or columns in different units, since only their numbers are read."""
    astropy = sys.modules.get("astropy.units")
    if not astropy:
        return
    ours, theirs = (getattr(one, "unit", None) for one in (given, other))
    if isinstance(ours, astropy.UnitBase) and isinstance(theirs, astropy.UnitBase) and ours**power != theirs:
        raise ValueError(f"{name} is in '{ours}', but {other_name} is in '{theirs}': convert one of them")


def check_not_reordered(name: str, names: Sequence[str], owner: str, columns: Sequence[str]) -> None:
    if _native.is_reordered(columns, names):
        raise ValueError(
            f"{name} has the columns {reprlib.repr(list(names))}, which are in another order than those"
            f" of {owner}, {reprlib.repr(list(columns))}: reorder them, or pass an array to pair them"
            " by position"
        )


def in_order_of(columns: Sequence[str], name: str, given: Any, owner: str = "y") -> Any:
    """A table whose columns have these names, in this order. Anything else stays as it is."""
    keys = column_keys(given)
    if keys is None or (order := _order(columns, name, keys, owner)) is None:
        return given
    if is_of("pandas", given) or is_of("dask.dataframe", given):
        return given[[keys[at] for at in order]]
    return numbers(name, given)[:, order]


def matched_noise(y: Any, columns: Sequence[str], given: Mapping[str, Any]) -> dict[str, Any]:
    """The noise arguments, with whatever they name in the order of these value columns."""

    def matched(name: str, one: Any) -> Any:
        if len(columns) > 1 and name in ("cov", "corr") and len(column_names(one)) == len(columns):
            return _matched_matrix(columns, name, one)
        if len(columns) > 1 and name == "sigma":
            return _matched_sigma(y, columns, one)
        return one

    return {name: matched(name, one) for name, one in given.items()}


def _matched_sigma(y: Any, columns: Sequence[str], sigma: Any) -> Any:
    if not (is_of("pandas", sigma) and sigma.shape == (len(columns),)):
        return in_order_of(columns, "sigma", sigma)
    # In a square table, the labels may be those of the rows.
    if is_of("pandas", y) and set(sigma.index) == set(y.index):
        return sigma
    order = _order(columns, "sigma", sigma.index)
    return sigma if order is None else numbers("sigma", sigma)[None, order]


def _matched_matrix(columns: Sequence[str], name: str, matrix: Any) -> Any:
    if is_of("dask.dataframe", matrix) or len(matrix) != len(columns):
        return matrix
    across = _order(columns, name, column_names(matrix))
    down = across
    if is_of("pandas", matrix) and set(matrix.index) == set(matrix.columns):
        down = _order(columns, name, matrix.index)
    if across is None or down is None:
        return matrix
    return numbers(name, matrix)[np.ix_(down, across)]


def contrast_weights(weights: Any, columns: Sequence[str]) -> Floats:
    """A weight for each column. Where weights are given by name, the other columns get 0."""
    if column_keys(weights) is not None and not isinstance(weights, Mapping) and len(weights) == 1:
        weights = dict(zip(column_names(weights), numbers("weights", weights)[0], strict=True))
    if is_of("pandas", weights) and weights.ndim == 1:
        is_numbered = list(weights.index) == list(range(len(weights)))
        if not columns or (is_numbered and set(map(str, weights.index)) != set(columns)):
            return numbers("weights", weights)
    elif not isinstance(weights, Mapping):
        return numbers("weights", weights)
    names = [str(key) for key, _ in weights.items()]
    for name in names:
        if columns.count(name) != 1 or names.count(name) != 1:
            raise ValueError(
                f"weights must name distinct columns of y, which has {reprlib.repr(list(columns))},"
                f" but names {name!r}"
            )
    vector = np.zeros(len(columns))
    vector[[columns.index(name) for name in names]] = numbers("weights", [x for _, x in weights.items()])
    return vector


def _order(columns: Sequence[str], name: str, keys: Any, owner: str = "y") -> list[int] | None:
    """The place of each column among the keys, if these are the same distinct names."""
    place = {str(key): at for at, key in enumerate(keys)}
    if len(place) == len(keys) == len(columns) and place.keys() == set(columns):
        return [place[column] for column in columns]
    check_not_reordered(name, list(map(str, keys)), owner, columns)
    return None
