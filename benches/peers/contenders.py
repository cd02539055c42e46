"""Each contender's way from observations to posterior means and sds.

A contender takes `y`, (n, d), and `se`, (n, d) or (1, d) for all rows. It does its imports and other
set-up, and returns the function to time. Importing late keeps one's memory out of another's peak.
"""

import os
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
CORES = os.cpu_count() or 1

# Rows by kernels: 1 MB, which stays in the second-level cache.
KDE_TILE = (256, 512)


@dataclass
class Outcome:
    mean: Floats | None = None
    sd: Floats | None = None
    # The posterior's chance that a call on a value is wrong.
    doubt: Floats | None = None
    # The ends of the 90% intervals.
    lower: Floats | None = None
    upper: Floats | None = None
    log_density: Callable[[Floats, Floats], Floats] | None = None
    kernels: int | None = None
    # From a contender that runs elsewhere and keeps its own time.
    seconds: float | None = None


Timed = Callable[[], Outcome]


def tweedie(y: Floats, se: Floats, **settings: Any) -> Timed:
    import tweedie_eb as tw

    def timed() -> Outcome:
        post = tw.denoise(y, sigma=se, **settings)
        kernels = post.model.summary()["kernels"]
        return Outcome(
            post.mean, post.sd, log_density=lambda y, se: post.model.log_density(y, sigma=se), kernels=kernels
        )

    return timed


def tweedie_with_signs(y: Floats, se: Floats, **settings: Any) -> Timed:
    import tweedie_eb as tw

    def timed() -> Outcome:
        post = tw.denoise(y, sigma=se, **settings)
        return Outcome(post.mean, post.sd, post.lfsr)

    return timed


def tweedie_with_intervals(y: Floats, se: Floats) -> Timed:
    import tweedie_eb as tw

    def timed() -> Outcome:
        post = tw.denoise(y, sigma=se)
        return Outcome(post.mean, post.sd, post.lfsr, *post.interval(0.9))

    return timed


def tweedie_poisson(y: Floats, exposure: Floats, threshold: float) -> Timed:
    import tweedie_eb as tw

    def timed() -> Outcome:
        post = tw.denoise(y[:, 0], exposure=exposure[:, 0])
        return Outcome(post.mean, post.sd, 1 - post.exceedance(threshold))

    return timed


def kdepy(y: Floats, se: Floats) -> Timed:
    """Tweedie's formulas on a binned KDE, with the look-ups shared among the cores."""
    from KDEpy import FFTKDE

    values, noise = y[:, 0], se.item() ** 2

    def timed() -> Outcome:
        # The normal reference rule for a first derivative. KDEpy's own rules aim at the density,
        # and here are both slower and less accurate.
        bandwidth = values[:100_000].std() * (0.8 / len(values)) ** (1 / 7)
        grid, density = FFTKDE(bw=bandwidth).fit(values).evaluate()
        score = np.gradient(np.log(np.maximum(density, 1e-300)), grid)
        variance = np.maximum(noise + noise**2 * np.gradient(score, grid), 0)
        with ThreadPoolExecutor(CORES) as pool:
            tables = [grid + noise * score, np.sqrt(variance)]
            return Outcome(*pool.map(lambda table: np.interp(values, grid, table), tables))

    return timed


def pygmmis(y: Floats, se: Floats, components: int, tol: float) -> Timed:
    """Extreme deconvolution, on a process for each core. It has no posterior, so NumPy adds that."""
    import pygmmis
    import scipy.cluster.vq  # noqa: F401

    from mixtures import Mixture

    noise = se[:, :, None] ** 2 * np.eye(y.shape[1])

    def timed() -> Outcome:
        np.random.seed(0)  # noqa: NPY002 (its k-means reads the global generator)
        gmm = pygmmis.GMM(K=components, D=y.shape[1])
        # The floor keeps a component from collapsing to a singular matrix.
        floor = 1e-6 * se.min() ** 2
        pygmmis.fit(gmm, y, covar=noise if len(se) > 1 else noise[0], init_method="kmeans", w=floor, tol=tol)
        prior = Mixture(gmm.amp, gmm.mean, gmm.covar)
        mean, sd, _ = prior.posterior(y, se)
        return Outcome(mean, sd, log_density=lambda y, se: prior.posterior(y, se)[2])

    return timed


def gaussian_mixture(y: Floats, se: Floats, components: int) -> Timed:
    """scikit-learn's mixture of the noisy rows. NumPy adds the posterior, clipping variances at 0."""
    from sklearn.mixture import GaussianMixture

    def timed() -> Outcome:
        z = y / se
        mixture = GaussianMixture(components, random_state=0).fit(z)
        mean, square = np.zeros_like(z), np.zeros_like(z)
        for share, centre, covariance in zip(
            mixture.predict_proba(z).T, mixture.means_, mixture.covariances_, strict=True
        ):
            variances, axes = np.linalg.eigh(covariance)
            gain, rows = axes * (1 - 1 / np.maximum(variances, 1)) @ axes.T, share > 1e-6
            own = centre + (z[rows] - centre) @ gain
            mean[rows] += share[rows, None] * own
            square[rows] += share[rows, None] * (own**2 + gain.diagonal())
        return Outcome(mean * se, np.sqrt(np.maximum(square - mean**2, 0)) * se)

    return timed


def call_r(rscript: str, method: str, y: Floats, se: Floats, number: float) -> tuple[float, Floats]:
    """The seconds that a method of peers.R took, and its results, each shaped like `y`."""
    np.concatenate([y, se]).tofile("r-input.bin")
    script = Path(__file__).with_name("peers.R")
    subprocess.run([rscript, script, method, *map(str, [*y.shape, number])], check=True)
    output = np.fromfile("r-output.bin")
    return output[0], output[1:].reshape(-1, *y.shape)


def in_r(y: Floats, se: Floats, rscript: str, method: str, number: float = 0) -> Timed:
    def timed() -> Outcome:
        seconds, results = call_r(rscript, method, y, se, number)
        return Outcome(*results, seconds=seconds)

    return timed


def limma_then_ashr(y: Floats, se: Floats, rscripts: dict[str, str], df: float) -> Timed:
    def timed() -> Outcome:
        first, (moderated, pooled_df) = call_r(rscripts["limma"], "limma", y, se, df)
        second, results = call_r(rscripts["ashr"], "ashr_t", y, moderated, pooled_df[0, 0])
        return Outcome(*results, seconds=first + second)

    return timed


def known_mixture(y: Floats, se: Floats, kernels: int) -> Timed:
    """The score alone, under dense kernels that overlap so much that none can be skipped."""
    import tweedie_eb as tw

    rng, d = np.random.default_rng(0), y.shape[1]
    roots = np.eye(d) + 0.1 / np.sqrt(d) * rng.standard_normal((kernels, d, d))
    prior = tw.Prior(np.ones(kernels) / kernels, np.zeros((kernels, d)), roots @ roots.transpose(0, 2, 1))
    model = tw.Model.from_prior(prior)

    def timed() -> Outcome:
        model.score(y, sigma=se)
        return Outcome()

    return timed


def matrix_product(size: int, precision: str) -> Timed:
    left = np.random.default_rng(0).random((size, size)).astype(precision)
    product = np.empty_like(left)

    def timed() -> Outcome:
        np.matmul(left, left, out=product)
        return Outcome()

    return timed


def blocked_numpy(y: Floats, se: Floats, bandwidth: float) -> Timed:
    """The direct KDE sum in tiles that fit the cache, on a thread for each core: `exp` uses only one."""
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    (n, d), (height, width) = y.shape, KDE_TILE

    def timed() -> Outcome:
        z = y / bandwidth
        half_norm, one = (z**2).sum(1, keepdims=True) / 2, np.ones((n, 1))
        # One product then gives -|zi - zj|^2 / 2, and a second the weighted moments.
        left, right = np.hstack([z, -half_norm, one]), np.hstack([z, one, -half_norm])
        powers = np.hstack([one, y, y**2])

        def moments(row: int) -> Floats:
            block = left[row : row + height]
            sums = np.zeros((len(block), 1 + 2 * d))
            for at in range(0, n, width):
                kernel = block @ right[at : at + width].T
                sums += np.exp(kernel, out=kernel) @ powers[at : at + width]
            return sums[:, 1:] / sums[:, :1]

        with ThreadPoolExecutor(CORES) as pool:
            first, second = np.hsplit(np.vstack(list(pool.map(moments, range(0, n, height)))), 2)
        gain = (se / bandwidth) ** 2
        variance = se**2 * (1 - gain) + gain**2 * (second - first**2)
        return Outcome(y + gain * (first - y), np.sqrt(np.maximum(variance, 0)))

    return timed


def writing(output: str, write: Callable[[], object]) -> Timed:
    """Every run makes a new file, since only the command would wait for the disk to replace one."""

    def timed() -> Outcome:
        Path(output).unlink(missing_ok=True)
        start = time.perf_counter()
        write()
        return Outcome(seconds=time.perf_counter() - start)

    return timed


def command(executable: str, arguments: str, output: str) -> Timed:
    words = [executable, "denoise", *arguments.split(), "-o", output, "--quiet"]
    return writing(output, lambda: subprocess.run(words, check=True))


def polars(streaming: bool) -> Timed:
    """No statistics: it reads the file, and writes it with two more columns of as many digits."""
    import polars as pl

    added = {"a": pl.col("y") * 0.7310585786300049, "b": pl.col("se") * 0.7310585786300049}

    def write() -> None:
        if streaming:
            pl.scan_csv("input.csv").with_columns(**added).sink_csv("output.csv")
        else:
            pl.read_csv("input.csv").with_columns(**added).write_csv("output.csv")

    return writing("output.csv", write)
