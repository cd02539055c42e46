"""The jobs, each of which prints one table. `run.py` starts this in the environment that has the peers."""

import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from itertools import pairwise, product
from math import ceil
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl
from scipy.spatial.distance import cdist
from scipy.special import softmax

import problems
from harness import COSTS, ERRORS, JUDGED_ROWS, Bench, Data, Result, figure, table
from mixtures import Floats
from problems import VERDICTS, Problem

Rows = Iterator[list[str]]
# A label, a function of contenders.py, and its settings.
Peer = tuple[str, str, dict[str, Any]]

# Wider than the noise, as an estimate of the noisy density must be for its variances to be positive.
KDE_BANDWIDTH = 1.2
EXACT_KDE = {"method": "kde", "bandwidth": KDE_BANDWIDTH}
EXACT_KDE_ROWS = {"8-D clusters": 30_000, "64-D clusters": 15_000}
CONTEST = ["Prior", "Contender", *COSTS, *ERRORS]
JUDGED = ["Problem", "Contender", *COSTS, *VERDICTS]
HONEST = "faster, with no more error, and under 5% of calls false."
METHODS = ["deconv", "kde", "npmle", "gaussian"]

LEGEND = f"""\
Time covers the fit and every row's posterior mean and sd, and is the best of the runs that begin within
4 s. Peak memory is that of the largest process, with its interpreter and input. Regret is the mean
squared distance from the exact posterior mean, and the error of the sd its rms distance from the exact
sd; both are relative to the exact posterior's spread, over the first {JUDGED_ROWS:,} rows."""


def pygmmis(components: int, tol: float) -> Peer:
    return f"pygmmis, K = {components}, tol {tol:g}", "pygmmis", {"components": components, "tol": tol}


@dataclass
class Jobs:
    bench: Bench
    options: SimpleNamespace

    def rows(self, full: int) -> int:
        return min(full, max(full // 100, 500)) if self.options.quick else full

    def ashr(self) -> Peer:
        return "ashr", "in_r", {"rscript": self.options.rscripts.get("ashr"), "method": "ashr"}

    def command(self, arguments: str, output: str) -> Result:
        executable = self.options.command
        return self.bench.measure("command", {}, executable=executable, arguments=arguments, output=output)

    def beside(self, peers: list[Peer], arrays: dict[str, Floats]) -> Iterator[tuple[str, Result]]:
        for label, contender, settings in [] if self.options.no_peers else peers:
            yield label, self.bench.measure(contender, arrays, **settings)

    def contest(
        self, title: str, target: str, priors: list[str], rows: int, by_row: bool, peers: list[Peer]
    ) -> None:
        def lines() -> Rows:
            for prior in priors:
                data = Data.simulated(prior, rows, by_row)
                ours = self.bench.measure("tweedie", data.arrays())
                for label, result in [("Tweedie", ours), *self.beside(peers, data.arrays())]:
                    yield [prior, label, *result.costs(ours), *data.errors(result)]

        table(f"{title}, {rows:,} rows", target, CONTEST, lines())

    def judged(self, name: str, problem: Problem, ours: Peer, peers: list[Peer]) -> Rows:
        label, contender, settings = ours
        own = self.bench.measure(contender, problem.arrays(), **settings)
        for who, result in [(label, own), *self.beside(peers, problem.arrays())]:
            yield [name, who, *result.costs(own), *problem.verdicts(result)]

    def patches(self) -> None:
        problem = problems.patches(self.rows(15_000))
        peers = [("GaussianMixture, K = 16", "gaussian_mixture", {"components": 16})]
        lines = self.judged("64-D", problem, ("Tweedie", "tweedie", {}), peers)
        table(f"Image patches, {len(problem.y):,} rows", "faster, with less error.", JUDGED, lines)

    def tissues(self) -> None:
        problem = problems.tissues(self.rows(2_000))
        peers = [("mashr", "in_r", {"rscript": self.options.rscripts.get("mashr"), "method": "mashr"})]
        lines = self.judged("16-D", problem, ("Tweedie", "tweedie_with_signs", {}), peers)
        table(f"Effects across tissues, {len(problem.y):,} rows", HONEST, JUDGED, lines)

    def correlated(self) -> None:
        rows, rscript = self.rows(2_000), self.options.rscripts.get("mashr")
        peers = [
            (f"mashr, {how}", "in_r", {"rscript": rscript, "method": method})
            for how, method in [("from null rows", "mashr_simple"), ("by EM", "mashr_em")]
        ]

        def lines() -> Rows:
            for effects, correlation in product(["shared", "sparse"], [0.2, 0.5]):
                problem, ours = (
                    problems.correlated(effects, rows, correlation),
                    ("Tweedie", "tweedie_with_signs", {}),
                )
                yield from self.judged(f"{effects}, {correlation}", problem, ours, peers)

        target = "10 times faster, with no more false calls."
        table(f"8 conditions whose noise correlation is learned, {rows:,} rows", target, JUDGED, lines())

    def intervals(self) -> None:
        ashr = {"rscript": self.options.rscripts.get("ashr")}

        def lines() -> Rows:
            # ashr finds each interval by an optimiser of its own, so on the long table it is asked for none.
            for rows, label, method in [
                (self.rows(10_000), "ashr", "ashr_intervals"),
                (self.rows(10**6), "ashr, with no intervals", "ashr_signs"),
            ]:
                for prior in self.options.priors:
                    problem = problems.by_row(prior, rows)
                    ours = self.bench.measure("tweedie_with_intervals", problem.arrays())
                    theirs = self.beside([(label, "in_r", ashr | {"method": method})], problem.arrays())
                    for who, result in [("Tweedie", ours), *theirs]:
                        verdicts = [*problem.verdicts(result), problem.coverage(result)]
                        yield [f"{prior}, {rows:,} rows", who, *result.costs(ours), *verdicts]

        title = "Means, sds, lfsr and 90% intervals, se by row"
        table(title, "200 times faster.", [*JUDGED, "Covered"], lines())

    def estimated_se(self) -> None:
        rows, df = self.rows(20_000), 4
        ours = ("Tweedie", "tweedie_with_signs", {"df": df})
        peers = [("limma, then ashr", "limma_then_ashr", {"rscripts": self.options.rscripts, "df": df})]

        def lines() -> Rows:
            for prior in [*self.options.priors, "null"]:
                yield from self.judged(prior, problems.estimated_se(prior, rows, df), ours, peers)

        table(f"Standard errors on {df} degrees of freedom, {rows:,} rows", HONEST, JUDGED, lines())

    def counts(self) -> None:
        rows, ashr = (
            self.rows(2_000),
            {"rscript": self.options.rscripts.get("ashr"), "method": "ashr_poisson"},
        )

        def lines() -> Rows:
            for prior in ["log-normal", "two kinds"]:
                problem = problems.counts(prior, rows)
                ours = ("Tweedie", "tweedie_poisson", {"threshold": problem.threshold})
                yield from self.judged(
                    prior, problem, ours, [("ashr", "in_r", ashr | {"number": problem.threshold})]
                )

        table(f"Poisson counts, {rows:,} rows", HONEST, JUDGED, lines())

    def shared(self) -> None:
        peers = [("KDEpy", "kdepy", {})]
        self.contest(
            "1-D, one noise sd", "10 times faster.", self.options.priors, self.rows(10**7), False, peers
        )

    def by_row(self) -> None:
        target = "200 times faster than ashr, and 30 times faster than pygmmis."
        peers = [self.ashr(), pygmmis(3, 1e-3)]
        self.contest("1-D, se by row", target, self.options.priors, self.rows(10**6), True, peers)

    def ring(self) -> None:
        self.contest(
            "2-D ring", "10 times faster.", ["2-D ring"], self.rows(30_000), False, [pygmmis(12, 1e-5)]
        )

    def small(self) -> None:
        self.contest(
            "A small fit, se by row", "feels instant.", self.options.priors, 1_000, True, [self.ashr()]
        )

    def apogee(self) -> None:
        stars = np.loadtxt(self.options.apogee, delimiter=",", skiprows=1)
        y, se = np.hsplit(np.random.default_rng(0).permutation(stars)[: self.rows(len(stars))], 2)
        cut = len(y) // 10
        split = {"y": y[cut:], "se": se[cut:], "held-out": np.stack([y[:cut], se[:cut]])}

        def lines() -> Rows:
            ours = self.bench.measure("tweedie", split)
            yield [f"Tweedie, K = {ours.kernels}", *ours.costs(ours), figure(ours.log_likelihood, 5)]
            # Our K counts the kernels of up to four fits that are averaged, so one fit's may be a quarter.
            fewer = ceil(ours.kernels / 4)
            peers = [pygmmis(int(ours.kernels), 1e-3), pygmmis(fewer, 1e-3), pygmmis(fewer, 1e-5)]
            for label, theirs in self.beside(peers, split):
                yield [label, *theirs.costs(ours), figure(theirs.log_likelihood, 5)]

        title = f"APOGEE, 3-D, se by row, {len(y) - cut:,} rows"
        header = ["Contender", *COSTS, f"Mean log-likelihood of {cut:,} more rows"]
        table(title, "10 times faster, at the K that we chose.", header, lines())

    def exact_kde(self) -> None:
        peers = [("Blocked NumPy", "blocked_numpy", {"bandwidth": KDE_BANDWIDTH})]

        def lines() -> Rows:
            for prior, rows in EXACT_KDE_ROWS.items():
                data = Data.simulated(prior, self.rows(rows))
                checked = data.y[:100]
                shares = softmax(-cdist(checked, data.y, "sqeuclidean") / (2 * KDE_BANDWIDTH**2), axis=1)
                direct = checked + (shares @ data.y - checked) / KDE_BANDWIDTH**2
                ours = self.bench.measure("tweedie", data.arrays(), **EXACT_KDE)
                for label, result in [("Tweedie", ours), *self.beside(peers, data.arrays())]:
                    distance = "" if result.failure else f"{abs(result.mean[:100] - direct).max():.0e}"
                    yield [prior, f"{len(data.y):,}", label, *result.costs(ours), distance]

        header = ["Prior", "Rows", "Contender", *COSTS, "Largest distance of 100 means from the direct sum"]
        table("Exact KDE", "4 times faster in 8-D, and 1.5 times in 64-D.", header, lines())

    def matrix(self) -> None:
        """Counts the operations of the plain matrix products that a job amounts to."""

        def timings() -> Iterator[tuple[str, float, Result]]:
            size = 200 if self.options.quick else 3000
            for precision in ["float64", "float32"]:
                product = self.bench.measure("matrix_product", {}, size=size, precision=precision)
                yield f"NumPy's product of {size:,}-square matrices, {precision}", 2 * size**3, product
            for prior, rows in EXACT_KDE_ROWS.items():
                data = Data.simulated(prior, self.rows(rows))
                (n, d), result = data.y.shape, self.bench.measure("tweedie", data.arrays(), **EXACT_KDE)
                # For each pair: the distance, and the first and second moments.
                yield f"Exact KDE, {d}-D, {n:,} rows", 6 * n * n * d, result
            y = np.random.default_rng(0).normal(0, np.sqrt(2), (self.rows(20_000), 64))
            result = self.bench.measure("known_mixture", {"y": y, "se": np.ones((1, 64))}, kernels=16)
            # For each row and kernel: the precision times the row.
            yield f"Score of 16 given dense kernels, 64-D, {len(y):,} rows", 2 * y.size * 16 * 64, result

        def lines() -> Rows:
            rates = []
            for label, operations, result in timings():
                rates.append(operations / result.seconds / 1e9)
                yield [label, result.time(), figure(rates[-1]), figure(rates[-1] / rates[0], 2)]

        header = ["Job", "Time", "GFLOP/s", "Share of the float64 rate"]
        table("Beside the matrix product", "a share near 1.", header, lines())

    def kinds(self) -> None:
        sizes, folder = [self.rows(10**6), self.rows(10**7)], self.bench.folder
        jobs = {
            "`--se`": "--value y --se se",
            "`--df 4`": "--value y --se estimated --df 4",
            "`--exposure`": "--value count --exposure exposure",
            "`--trials`": "--value successes --trials trials",
            "Ten covariates": "--value shifted --se se --covariates c_*",
        }

        def lines() -> Rows:
            for rows in sizes:
                pl.DataFrame(problems.every_kind(rows)).write_parquet(folder / f"{rows}.parquet")
            seconds = []
            for label, flags in jobs.items():
                # Of the input, only the columns that are used are read.
                fewer, more = (self.command(f"{rows}.parquet {flags}", "output.npy") for rows in sizes)
                seconds.append(fewer.seconds)
                ratios = [figure(fewer.seconds / seconds[0]), figure(more.seconds / fewer.seconds)]
                yield [label, fewer.time(), ratios[0], more.time(), ratios[1], more.memory()]

        header = ["Job", f"{sizes[0]:,} rows", "Time / `--se`", f"{sizes[1]:,} rows", "Ratio", "Peak memory"]
        target = (
            "8 times `--se`, or 20 with covariates; ten times the rows in eleven times as long and 256 MB."
        )
        table("Kinds of data, by the command from Parquet to .npy", target, header, lines())

    def csv(self) -> None:
        rows, folder = self.rows(10**7), self.bench.folder
        peers = [
            ("Polars, in memory", "polars", {"streaming": False}),
            ("Polars, streaming", "polars", {"streaming": True}),
        ]

        def lines() -> Rows:
            for prior in self.options.priors:
                data = Data.simulated(prior, rows, by_row=True)
                pl.DataFrame({"y": data.y[:, 0], "se": data.se[:, 0]}).write_csv(folder / "input.csv")
                ours = self.command("input.csv --value y --se se", "output.csv")
                if not ours.failure:
                    output = pl.read_csv(folder / "output.csv", n_rows=JUDGED_ROWS)
                    ours.mean, ours.sd = output["y_post_mean"].to_numpy(), output["y_post_sd"].to_numpy()
                for label, result in [("`tweedie denoise`", ours), *self.beside(peers, {})]:
                    yield [prior, label, *result.costs(ours), *data.errors(result)]

        target = "at most 1.15 times the time that Polars takes to read the file and write as many columns."
        table(f"CSV to CSV, se by row, {rows:,} rows", target, CONTEST, lines())

    def threads(self) -> None:
        jobs = [
            ("1-D, se by row", "heavy-tailed", self.rows(10**7), True, {}),
            ("2-D ring", "2-D ring", self.rows(30_000), False, {}),
            ("3-D, se by row", "3-D clusters", self.rows(100_000), True, {}),
            ("16-D curve", "16-D curve", self.rows(100_000), False, {}),
            ("64-D clusters", "64-D clusters", self.rows(60_000), False, {}),
            ("Exact KDE, 8-D", "8-D clusters", self.rows(30_000), False, EXACT_KDE),
        ]

        def lines() -> Rows:
            for label, prior, rows, by_row, settings in jobs:
                arrays = Data.simulated(prior, rows, by_row).arrays()
                one, two = (self.bench.measure("tweedie", arrays, threads=n, **settings) for n in (1, 2))
                yield [label, f"{rows:,}", one.time(), two.time(), figure(one.seconds / two.seconds)]

        header = ["Job", "Rows", "1 thread", "2 threads", "Ratio"]
        table("Threads", "jobs in several dimensions are 1.7 times faster on 2 threads.", header, lines())

    def scaling(self) -> None:
        sizes = [50, 500] if self.options.quick else [10**4, 10**5, 10**6]

        def line(samples: list[Data], method: str) -> list[str]:
            results: list[Result] = []
            for data in samples:
                if results and results[-1].failure:
                    results.append(Result(failure="not run"))
                else:
                    results.append(self.bench.measure("tweedie", data.arrays(), method=method))
            ratios = [figure(more.seconds / fewer.seconds) for fewer, more in pairwise(results)]
            times, last = [result.time() for result in results], results[-1]
            return [*times, ", ".join(filter(None, ratios)), last.memory(), *samples[-1].errors(last)]

        def lines() -> Rows:
            for prior in ["bimodal", "3-D clusters", "16-D curve"]:
                samples = [Data.simulated(prior, rows) for rows in sizes]
                for method in METHODS:
                    if (prior, method) == ("16-D curve", "npmle"):
                        continue
                    yield [prior, f"`{method}`", *line(samples, method)]

        header = ["Prior", "Method", *(f"{rows:,} rows" for rows in sizes), "Ratios", "Peak memory", *ERRORS]
        target = "ten times the rows take at most eleven times as long."
        table("Scaling, with the memory and errors of the most rows", target, header, lines())


def main(options: SimpleNamespace) -> None:
    packages = ["tweedie-eb", "numpy", "KDEpy", "pygmmis", "polars", "scikit-learn"]
    versions = [f"{name} {version(name)}" for name in packages]
    for name, rscript in options.rscripts.items():
        ask = [rscript, "-e", f'cat("{name}", format(packageVersion("{name}")))']
        versions.append(subprocess.check_output(ask, text=True))
    machine = f"{os.cpu_count()} cores, {platform.machine()} {platform.system()}"
    print(f"# Beside the peers\n\n{machine}; {', '.join(versions)}.\n\n{LEGEND}", flush=True)
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        bench = Bench(Path(folder), most_runs=2 if options.quick else 20, timeout=options.timeout)
        for job in options.jobs:
            getattr(Jobs(bench, options), job.replace("-", "_"))()
    if bench.failures:
        sys.exit(f"failed: {', '.join(bench.failures)}")


if __name__ == "__main__":
    main(SimpleNamespace(**json.loads(sys.argv[1])))
