"""What the caller's table calls its rows and columns, to name results after them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _native
from ._convert import Floats, is_of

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
    def of(y: Any, given: Mapping[str, Any], by: Any) -> "Names":
        named = [f"{_NOISE_WORDS[name]} in {_listed(x)}" for name, x in given.items() if _columns(x)]
        noise = ", ".join(named) if named and len(named) == len(given) else None
        index = y.index if is_of("pandas", y) else None
        return Names(_columns(y), index, is_of("polars", y), noise, (*_columns(by), "group")[0])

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


def _columns(given: Any) -> tuple[str, ...]:
    if not (is_of("pandas", given) or is_of("polars", given)):
        return ()
    if len(given.shape) == 2:
        return tuple(map(str, given.columns))
    return () if given.name is None or given.name == "" else (str(given.name),)


def _listed(given: Any) -> str:
    return ", ".join(json.dumps(name, ensure_ascii=False) for name in _columns(given))
