"""Columns of labels, as the numbered groups that the engine reads."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._convert import as_numpy_mask, check_holds_cells, column_keys, is_missing

Labels: TypeAlias = ArrayLike | Iterable[object]


class Groups(NamedTuple):
    """Row i is in the group `labels[codes[i]]`."""

    labels: list[str]
    codes: NDArray[np.uint32]


def groups(by: Any, rows: int, name: str = "by") -> Groups:
    """Numbers the distinct labels of `by`."""
    check_holds_cells(name, by)
    if isinstance(by, str | bytes) or not isinstance(by, Iterable) or getattr(by, "shape", ())[1:]:
        raise ValueError(f"{name} must be one column, with a label for each row")
    by = as_numpy_mask(by)
    # NumPy would turn integer ids with a gap into floats, and so merge the long ones.
    as_list = getattr(by, "tolist", None) or getattr(by, "to_list", None) or getattr(by, "to_pylist", None)
    cells = as_list() if as_list else list(by)
    if len(cells) != rows:
        raise ValueError(f"{name} has {len(cells)} labels, but y has {rows} rows")
    try:
        distinct = dict.fromkeys(cells)
    except TypeError as error:
        raise ValueError(f"{name} must be one column of labels, not of lists or records") from error
    labels: dict[str, int] = {}
    code_of = {cell: labels.setdefault(_label(cell), len(labels)) for cell in distinct}
    return Groups(list(labels), np.fromiter(map(code_of.__getitem__, cells), np.uint32, rows))


def by_columns(by: Any) -> list[Any] | None:
    """The columns of a table, of an (n, k) array or of a list of arrays; None if `by` is one column."""
    if (keys := column_keys(by)) is not None:
        return [by[key] for key in keys]
    if len(getattr(by, "shape", ())) == 2 and hasattr(by, "ndim"):
        return [by[:, j] for j in range(by.shape[1])]
    if isinstance(by, list | tuple) and by and all(_is_array(one) for one in by):
        return list(by)
    return None


def _is_array(given: Any) -> bool:
    return len(getattr(given, "shape", ())) == 1


def combined_groups(by: Any, rows: int) -> Groups:
    """A group for each combination of the columns of `by`, labelled as the command labels it."""
    columns = by_columns(by)
    if columns == []:
        raise ValueError("by has no columns")
    if columns is None or len(columns) == 1:
        return groups(by if columns is None else columns[0], rows)
    combinations: list[tuple[str, ...]] = [()]
    codes = np.zeros(rows, np.int64)
    for column in columns:
        labels, own = groups(column, rows)
        cells = [label.strip().replace("\\", "\\\\").replace(",", "\\,") for label in labels]
        pairs, codes = np.unique(codes * len(cells) + own, return_inverse=True)
        combinations = [(*combinations[pair // len(cells)], cells[pair % len(cells)]) for pair in pairs]
    return Groups([", ".join(cells) for cells in combinations], codes.astype(np.uint32))


def _label(cell: object) -> str:
    """The cell as text. A model knows the other spellings of a number, a boolean or a date."""
    if is_missing(cell):
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    return str(cell)
