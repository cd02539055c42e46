"""A progress bar, for a fit that turns out to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

# The engine calls it every so often, with the rows that it has read and what it is doing.
Watcher: TypeAlias = Callable[[int, str], None]

# Seconds before the bar appears.
DELAY = 2.0


@contextmanager
def watcher(progress: bool | None, rows: int) -> Iterator[Watcher | None]:
    """Draws the reading of `rows` rows, and then the fit, whose length is not known in advance."""
    if not isinstance(progress, bool | np.bool_ | None):
        raise ValueError(f"progress must be True, False or None, not {progress!r}")
    if not (_is_interactive() if progress is None else progress):
        yield None
        return
    start, bar = time.monotonic(), None

    def watch(rows_read: int, stage: str) -> None:
        nonlocal bar
        if time.monotonic() - start < DELAY:
            return
        if bar is None:
            from tqdm import tqdm

            bar = tqdm(total=rows or None, leave=False, bar_format="{desc}")
        clock = bar.format_interval(time.monotonic() - start)
        is_reading = rows_read < rows
        bar.n, bar.desc = min(rows_read, rows), f"tweedie [{clock}] {'reading' if is_reading else stage}"
        bar.bar_format = "{desc} {percentage:3.0f}%|{bar}|" if is_reading else "{desc}"
        bar.refresh()

    try:
        yield watch
    finally:
        if bar is not None:
            bar.close()


def _is_interactive() -> bool:
    """Whether someone is watching: in a notebook, or at a terminal."""
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
