"""Times one contender on the data in the working folder, and leaves `outcome.npz` there."""

import json
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import contenders

# A contender is repeated until it has used this many seconds, and its best run counts.
BUDGET_SECONDS = 4


def main(contender: str, settings: dict[str, Any], most_runs: int, judged_rows: int) -> None:
    warnings.formatwarning = lambda message, *_: f"({contender}: {message})\n"
    arrays = [np.load(name) for name in ("y.npy", "se.npy") if Path(name).exists()]
    timed = getattr(contenders, contender)(*arrays, **settings)
    times, began = [], time.perf_counter()
    while len(times) < most_runs and time.perf_counter() - began < BUDGET_SECONDS:
        # Freed first, or two runs' results would count towards the peak.
        outcome = None
        start = time.perf_counter()
        outcome = timed()
        times.append(outcome.seconds or time.perf_counter() - start)

    facts = {"seconds": min(times), "kernels": outcome.kernels or 0}
    if outcome.mean is not None:
        facts |= {"mean": outcome.mean[:judged_rows], "sd": outcome.sd[:judged_rows]}
    for name in ("doubt", "lower", "upper"):
        if (result := getattr(outcome, name)) is not None:
            facts[name] = result[:judged_rows]
    if Path("held-out.npy").exists():
        facts["log_likelihood"] = outcome.log_density(*np.load("held-out.npy")).mean()
    np.savez("outcome.npz", **facts)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
