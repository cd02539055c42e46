"""The settings of a call into the engine, and the warnings that come back."""

import functools
import inspect
import os
import re
import reprlib
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Literal, TypeAlias

import numpy as np

Method: TypeAlias = Literal["deconv", "kde", "npmle", "gaussian"]

Quantity: TypeAlias = Literal[
    "mean", "sd", "cov", "mmse", "noise", "lower", "upper", "median", "mode", "lfsr", "exceedance", "draw",
    "log_density", "score", "hessian", "predictive_quantile", "loss", "percentile", "svalue", "lfdr",
]  # fmt: skip

# Quantities with one number for a row, or one for each pair of columns. The rest have one for each column.
SCALARS = ("mmse", "log_density")
MATRICES = ("cov", "hessian")

# Far above any machine's cores, and below the number at which starting them stalls it.
MAX_THREADS = 4096

# The engine's limit, checked before the draws' array is allocated.
MAX_DRAWS = 1_000_000


class TweedieWarning(UserWarning):
    """The results exist, but something in the data or the fit makes them less trustworthy."""


@dataclass(frozen=True)
class Settings:
    method: Method
    bandwidth: float | None
    noise_trend: bool
    selected: str
    empirical_null: bool
    seed: int

    def __post_init__(self) -> None:
        check_whole("seed", self.seed)
        if not isinstance(self.method, str):
            raise ValueError(f"method must be a name, such as 'deconv', not {self.method!r}")
        if not isinstance(self.selected, str):
            raise ValueError(
                f"selected must be a rule, such as '|z|>1.96', not {reprlib.repr(self.selected)}"
            )
        if self.bandwidth is not None:
            check_real("bandwidth", self.bandwidth)
        check_flag("noise_trend", self.noise_trend)
        check_flag("empirical_null", self.empirical_null)


@dataclass(frozen=True)
class Request:
    quantities: tuple[Quantity, ...]
    level: float = 0.95
    threshold: float = 0.0
    seed: int = 0
    assess: bool = False
    fill: bool = False
    # Instead of the threshold: the share of the population that lies below it.
    threshold_probability: float | None = None
    # The number of draws, if they are to have an axis.
    size: int | None = None
    contrast: tuple[float, ...] | None = None

    def at(self, threshold: float | str) -> "Request":
        """With this threshold: a number, or a quantile of the population such as "90%"."""
        if not isinstance(threshold, str):
            return replace(self, threshold=threshold)
        if not re.fullmatch(r"\d+(\.\d+)?%", threshold) or not 0 < float(threshold[:-1]) < 100:
            raise ValueError(
                f"threshold must be one number, or a percentile such as '90%', not {threshold!r}"
            )
        return replace(self, threshold_probability=float(threshold[:-1]) / 100)

    def __post_init__(self) -> None:
        if self.size is not None:
            check_whole("size", self.size, 1, MAX_DRAWS)
        check_whole("seed", self.seed)
        check_flag("fill", self.fill)
        check_level(self.level)
        check_real("threshold", self.threshold)


def check_whole(name: str, number: object, least: int = 0, most: int = 2**63 - 1) -> None:
    if not (isinstance(number, Integral) and least <= int(number) <= most):
        raise ValueError(f"{name} must be a whole number from {least} to {most}, not {number!r}")


def check_flag(name: str, flag: object) -> None:
    if not isinstance(flag, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {reprlib.repr(flag)}")


def check_real(name: str, number: object) -> None:
    if not isinstance(number, Real):
        raise ValueError(f"{name} must be one number, not {reprlib.repr(number)}")


def check_level(level: float) -> None:
    check_real("level", level)
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")


def checked_threads(threads: int | None) -> int | None:
    if threads is not None:
        check_whole("threads", threads, 1, MAX_THREADS)
    return threads


def warn(messages: Iterable[str]) -> None:
    """Issues the engine's warnings from the first line outside this package."""
    inside = (os.path.dirname(__file__) + os.sep, functools.__file__)
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(inside):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, TweedieWarning, stacklevel=level)
