"""The observations with their noise and groups, as the extension reads them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

from numpy.typing import ArrayLike

from . import _native
from ._convert import Floats, numbers
from ._covariates import Covariate, Covariates, Kinds, argument, converted, named_columns
from ._labels import Groups, Labels, by_columns, combined_groups
from ._names import Names, names_of
from ._noise import Assumptions, Noise, arrange_in_memory, assumed, stated
from ._pairing import check_not_reordered, check_same_order, check_same_unit, column_names, matched_noise

# Partitions of unknown length get row numbers this far apart: the engine needs only distinct ones.
PARTITION_STRIDE = 2**40

NO_NAMES = Names()
NO_ASSUMPTIONS = Assumptions()


class RowArguments(TypedDict, total=False):
    """What may be said of the rows, beside `y`. `fit` describes each."""

    sigma: ArrayLike | None
    corr: ArrayLike | None
    cov: ArrayLike | None
    df: ArrayLike | None
    exposure: ArrayLike | None
    trials: ArrayLike | None
    replicates: bool
    by: Labels | None
    covariates: Covariates


@dataclass(frozen=True)
class Expected:
    """What a model knows of the rows that it was fitted to."""

    columns: tuple[str, ...] = ()
    covariates: Kinds = field(default_factory=dict)

    def value_columns(self, y: Any) -> tuple[str, ...]:
        """The names of the columns of `y`, which must be in the model's order; or else the model's own."""
        check_not_reordered("y", column_names(y), "the model", self.columns)
        return column_names(y) or self.columns


NO_MODEL = Expected()


def table_shape(shape: tuple[int, ...], name: str = "y") -> tuple[int, int]:
    """The rows and columns of an argument of this shape."""
    if len(shape) > 2 or shape[1:] == (0,):
        raise ValueError(f"{name} has shape {shape}, but must be (n,) or (n, d) with at least one column")
    rows, columns, *_ = (*shape, 1, 1)
    return rows, columns


def row_weights(given: ArrayLike | None, rows: int) -> Floats | None:
    if given is None:
        return None
    weights = numbers("weights", given)
    if weights.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"weights has shape {weights.shape}, but y needs ({rows},)")
    return weights.reshape(rows)


@dataclass(frozen=True, eq=False)
class Rows:
    y: Floats
    noise: Noise | None
    groups: Groups | None
    # The shape that the caller's y had, which results take.
    shape: tuple[int, ...]
    first_row: int
    # Set where rows can be named only by their place in a partition.
    partition: int | None
    names: Names = NO_NAMES
    covariates: tuple[Covariate, ...] = ()
    weights: Floats | None = None
    assumptions: Assumptions = NO_ASSUMPTIONS

    @staticmethod
    def of(
        y: ArrayLike,
        expected: Expected = NO_MODEL,
        weights: ArrayLike | None = None,
        /,
        *,
        by: Labels | None = None,
        covariates: Covariates = None,
        **noise: Any,
    ) -> "Rows":
        given, columns = stated(**noise), named_columns(covariates)
        values = numbers("y", y)
        n, d = table_shape(values.shape)
        matched = matched_noise(y, expected.value_columns(y), given)
        check_same_order(y=y, **matched, by=by, weights=weights)
        for column in by_columns(by) or ():
            check_same_order(y=y, by=column)
        for name, column in columns.items():
            check_same_order(y=y, **{argument(name): column})
        check_same_unit("y", y, "sigma", given.get("sigma"))
        check_same_unit("y", y, "cov", given.get("cov"), power=2)
        # A Polars Series of arrays has one name for all its columns.
        names = Names.of(y, names_of(y) if len(names_of(y)) == d else (), given, by)
        assumptions, arrays = assumed(matched, n, d)
        rows = Rows.arranged(values, arrange_in_memory(n, d, arrays), by)
        rows = replace(rows, names=names, covariates=converted(columns, n, expected.covariates))
        return replace(rows, weights=row_weights(weights, n)).under(assumptions)

    @staticmethod
    def arranged(
        y: Floats,
        noise: Mapping[str, Floats],
        by: Labels | None,
        first_row: int = 0,
        partition: int | None = None,
    ) -> "Rows":
        rows, columns = table_shape(y.shape)
        return Rows(
            y=y.reshape(rows, columns),
            noise=Noise.of(rows, columns, noise) if noise else None,
            groups=None if by is None else combined_groups(by, rows),
            shape=y.shape,
            first_row=first_row if partition is None else partition * PARTITION_STRIDE,
            partition=partition,
        )

    def under(self, assumptions: Assumptions) -> "Rows":
        """With these assumptions. Replicates become one column of means, with estimated standard errors."""
        if not assumptions.are_replicates:
            return replace(self, assumptions=assumptions)
        with self.naming_errors():
            mean, se, df = (column[:, None] for column in _native.replicates(self.y, self.first_row))
        names = replace(self.names, columns=("replicates",), noise="the spread of each row's replicates")
        return replace(self, y=mean, noise=Noise(sigma=se, df=df), shape=self.shape[:1], names=names)

    def arrays(self) -> dict[str, Floats]:
        """By argument, the arrays that may be views of the caller's own."""
        covariates = {argument(name): x for name, x in self.covariates if not isinstance(x, Groups)}
        weights = {} if self.weights is None else {"weights": self.weights[:, None]}
        return {"y": self.y} | (self.noise.arrays() if self.noise else {}) | covariates | weights

    def copy(self) -> "Rows":
        """With arrays of their own."""
        noise = self.noise and Noise(**{name: array.copy() for name, array in self.noise.arrays().items()})
        return replace(self, y=self.y.copy(), noise=noise)

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Words the engine's refusal of a number in terms of the caller's arguments."""
        try:
            yield
        except _native.RowError as error:
            name, row, column, value, problem = error.args
            array = self.arrays().get(name, self.y)
            if name == "covariates":
                name = argument(self.covariates[column].name)
            if array.ndim == 1:
                raise ValueError(f"{name}: {value} {problem}") from None
            place = f"row {row}"
            if self.partition is not None:
                place = f"row {row - self.first_row} of partition {self.partition}"
            if array.shape[1:] != (1,) and name != "cov":
                place += f", column {column}"
            raise ValueError(f"{name}, {place}: {value} {problem}") from None
        except _native.SharedNoiseError as error:
            matrix = [] if self.assumptions.correlation is None else ["corr"]
            names = " and ".join([*(self.noise.arrays() if self.noise else ["sigma"]), *matrix])
            raise ValueError(f"{names}: {error}") from None
