"""What the caller's table calls its rows and columns, to name results after them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _native
from ._convert import Floats, is_of
from ._pairing import column_names

_NOISE_WORDS = {
    "sigma": "standard errors",
    "corr": "correlations",
    "cov": "a covariance",
    "df": "degrees of freedom",
    "exposure": "Poisson counts with exposures",
    "trials": "successes out of the trials",
}


@dataclass(frozen=True, eq=False)
class Names:
    # Of the columns of y, if it has any.
    columns: tuple[str, ...] = ()
    # That of y, if it is from pandas.
    index: Any = None
    is_polars: bool = False
    # In words, if the noise is in named columns.
    noise: str | None = None
    by: str = "group"

    @staticmethod
    def of(y: Any, columns: tuple[str, ...], given: Mapping[str, Any], by: Any) -> "Names":
        named = [f"{_NOISE_WORDS[name]} in {_listed(x)}" for name, x in given.items() if names_of(x)]
        noise = ", ".join(named) if named and len(named) == len(given) else None
        index = y.index if is_of("pandas", y) else None
        return Names(columns, index, is_of("polars", y), noise, ", ".join(names_of(by)) or "group")

    def values(self, shape: tuple[int, ...], contrast: tuple[float, ...] | None = None) -> list[str]:
        """A name for each column of a y of this shape. Those of an array are numbered, as in the command."""
        names = list(self.columns or (map(str, range(shape[1])) if shape[1:] else ["y"]))
        return names if contrast is None else [_native.contrast_name(contrast, names)]

    def row(self, place: int) -> str:
        return f"row {place}" if self.index is None else str(self.index[place])

    def frame(self, named: list[tuple[str, Floats]]) -> Any:
        """A data frame of the kind of y; for an array, of pandas."""
        columns = dict(named)
        if len(columns) < len(named):
            raise ValueError("two results would have one name: give the columns of y distinct names")
        if self.is_polars:
            import polars

            return polars.DataFrame(columns, nan_to_null=True)
        import pandas

        return pandas.DataFrame(columns, index=self.index)


def names_of(given: Any) -> tuple[str, ...]:
    """Those of a table's columns, or that of a Series."""
    is_series = (is_of("pandas", given) or is_of("polars", given)) and len(given.shape) == 1
    return (str(given.name),) if is_series and given.name not in (None, "") else column_names(given)


def _listed(given: Any) -> str:
    return ", ".join(json.dumps(name, ensure_ascii=False) for name in names_of(given))
