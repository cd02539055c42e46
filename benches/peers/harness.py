"""Data for a job, measurement of a contender in a process of its own, and Markdown tables."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from math import isnan, nan
from pathlib import Path
from typing import Any

import numpy as np

from mixtures import PRIORS, Floats

HERE = Path(__file__).parent

# Errors are taken over this many first rows, since the exact posterior is slow.
JUDGED_ROWS = 200_000


@dataclass
class Data:
    """Rows drawn from a named prior, with noise sd 1, or by row uniform on 0.5 to 2."""

    prior: str
    y: Floats
    se: Floats

    @staticmethod
    def simulated(prior: str, rows: int, by_row: bool = False) -> "Data":
        rng = np.random.default_rng(0)
        truth = PRIORS[prior].draw(rng, rows)
        se = rng.uniform(0.5, 2, truth.shape) if by_row else np.ones((1, truth.shape[1]))
        return Data(prior, rng.normal(truth, se), se)

    def arrays(self) -> dict[str, Floats]:
        return {"y": self.y, "se": self.se}

    @cached_property
    def exact(self) -> tuple[Floats, Floats, Floats]:
        return PRIORS[self.prior].posterior(self.y[:JUDGED_ROWS], self.se[:JUDGED_ROWS])

    def errors(self, result: "Result") -> list[str]:
        """The cells of `ERRORS`."""
        if result.mean is None or result.sd is None:
            return ["", ""]
        mean, sd, _ = self.exact
        regret = np.mean((result.mean.reshape(mean.shape) - mean) ** 2) / np.mean(sd**2)
        sd_error = np.sqrt(np.mean((result.sd.reshape(sd.shape) - sd) ** 2) / np.mean(sd**2))
        return [f"{figure(100 * regret)}%", f"{figure(100 * sd_error)}%"]


ERRORS = ["Regret", "Error of sd"]
COSTS = ["Time", "Peak memory", "Time / ours"]


@dataclass
class Result:
    seconds: float = nan
    peak_bytes: float = nan
    mean: Floats | None = None
    sd: Floats | None = None
    doubt: Floats | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    log_likelihood: float = nan
    kernels: int = 0
    failure: str = ""

    def time(self) -> str:
        if self.failure:
            return self.failure
        return f"{figure(self.seconds)} s" if self.seconds >= 1 else f"{figure(1000 * self.seconds)} ms"

    def memory(self) -> str:
        return "" if self.failure else f"{self.peak_bytes / 1e6:,.0f} MB"

    def costs(self, ours: "Result") -> list[str]:
        """The cells of `COSTS`."""
        return [self.time(), self.memory(), figure(self.seconds / ours.seconds)]


@dataclass
class Bench:
    folder: Path
    most_runs: int
    timeout: float
    failures: list[str] = field(default_factory=list)

    def measure(self, contender: str, arrays: dict[str, Floats], **settings: Any) -> Result:
        for stale in self.folder.glob("*.np[yz]"):
            stale.unlink()
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array)
        # Or the kernel would write these files out during the timing.
        os.sync()
        task = {"contender": contender, "settings": settings, "most_runs": self.most_runs}
        worker = [sys.executable, HERE / "worker.py", json.dumps(task | {"judged_rows": JUDGED_ROWS})]
        launcher = [sys.executable, HERE / "peak.py", *worker]
        with subprocess.Popen(
            launcher, cwd=self.folder, stdout=subprocess.PIPE, preexec_fn=os.setpgrp
        ) as process:
            try:
                peak, _ = process.communicate(timeout=self.timeout)
            except subprocess.TimeoutExpired:
                return Result(failure=f"over {self.timeout:g} s")
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        if process.returncode:
            self.failures.append(contender)
            return Result(failure="failed")
        with np.load(self.folder / "outcome.npz") as facts:
            return Result(peak_bytes=int(peak), **{name: facts[name][()] for name in facts})


def figure(number: float, digits: int = 3) -> str:
    return "" if isnan(number) else np.format_float_positional(number, digits, fractional=False, trim="-")


def table(title: str, target: str, header: list[str], rows: Iterable[list[str]]) -> None:
    """Prints each row as soon as it is measured."""
    print(
        f"\n## {title}\n\nTarget: {target}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True
    )
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
