"""Standard errors for tables that report something else."""

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._calls import check_level
from ._convert import Floats, numbers
from ._pairing import check_same_order, check_same_unit, column_names, in_order_of


def se_from_z(y: ArrayLike, z: ArrayLike) -> Floats:
    """The standard error of estimates `y` with z or t statistics `z`; missing where z is 0.

    >>> import tweedie_eb as tw
    >>> tw.se_from_z([3.0, -1.0, 0.0], [1.5, -2.0, 0.0])
    array([2. , 0.5, nan])
    """
    first, second = _pair(y=y, z=z)
    return _native.se_from_z(first.reshape(-1), second.reshape(-1)).reshape(first.shape)


def se_from_p(y: ArrayLike, p: ArrayLike, *, df: ArrayLike | None = None) -> Floats:
    """The standard error of estimates `y` with two-sided p-values `p`; missing where p is 1 or y is 0.

    With `df`, the p-values are those of Student's t on so many degrees of freedom.

    >>> import tweedie_eb as tw
    >>> tw.se_from_p([-3.92, 0.1], [0.05, 1.0]).round(3)
    array([ 2., nan])
    """
    first, second = _pair(y=y, p=p)
    degrees = _degrees(df, y=y)
    return _native.se_from_p(first.reshape(-1), second.reshape(-1), degrees).reshape(first.shape)


def se_from_interval(
    lower: ArrayLike, upper: ArrayLike, level: float, *, df: ArrayLike | None = None
) -> Floats:
    """The standard error behind confidence intervals of the given level: normal, or Student's with `df`.

    >>> import tweedie_eb as tw
    >>> tw.se_from_interval([8.04], [11.96], level=0.95).round(3)
    array([1.])
    """
    check_level(level)
    check_same_unit("lower", lower, "upper", upper)
    first, second = _pair(lower=lower, upper=upper)
    degrees = _degrees(df, lower=lower)
    errors = _native.se_from_interval(first.reshape(-1), second.reshape(-1), level, degrees)
    return errors.reshape(first.shape)


def _degrees(df: ArrayLike | None, **like: ArrayLike) -> Floats | None:
    """One for each entry of the other argument."""
    if df is None:
        return None
    if np.ndim(df) == 0:
        return np.full(np.size(next(iter(like.values()))), numbers("df", df))
    return _pair(**like, df=df)[1].reshape(-1)


def _pair(**given: ArrayLike) -> tuple[Floats, Floats]:
    check_same_order(**given)
    (owner, ours), (name, theirs) = given.items()
    first, second = numbers(owner, ours), numbers(name, in_order_of(column_names(ours), name, theirs, owner))
    if first.shape != second.shape:
        raise ValueError(f"{' and '.join(given)} differ in shape: {first.shape} and {second.shape}")
    return first, second
