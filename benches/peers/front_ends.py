"""R's time beside Python's, for one fit with its means and sds. Both packages must be installed."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import tweedie_eb as tw

ROWS, REPEATS = 1_000_000, 25

IN_R = f"""
rows <- matrix(readBin(commandArgs(TRUE), "double", {2 * ROWS}), ncol = 2)
y <- rows[, 1]
for (se in list(1, rows[, 2])) {{
  cat(min(replicate({REPEATS}, system.time(tweedieeb::denoise(y, se = se))[["elapsed"]])), "")
}}
"""


def seconds(y: np.ndarray, sigma: float | np.ndarray) -> float:
    start = time.perf_counter()
    tw.denoise(y, sigma=sigma)
    return time.perf_counter() - start


def main() -> None:
    se = np.random.default_rng(0).uniform(0.8, 1.2, ROWS)
    _, y = tw.Prior([0.9, 0.1], [0, 0], [0, 9]).simulate(ROWS, sigma=se)
    with tempfile.TemporaryDirectory() as folder:
        np.stack([y, se]).tofile(file := Path(folder) / "rows")
        r = subprocess.run(["Rscript", "-", file], input=IN_R, text=True, stdout=subprocess.PIPE, check=True)
    for (name, sigma), in_r in zip(
        {"one se": 1, "se by row": se}.items(), map(float, r.stdout.split()), strict=True
    ):
        in_python = min(seconds(y, sigma) for _ in range(REPEATS))
        print(f"{name}: R {in_r:.3f} s, Python {in_python:.3f} s, ratio {in_r / in_python:.2f}")


if __name__ == "__main__":
    main()
