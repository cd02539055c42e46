"""The priors of the benchmarks, and the posterior of a Gaussian mixture by Bayes' rule in NumPy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

Floats = NDArray[np.float64]

# Rows times components at a time, which keeps the temporaries in cache.
BLOCK_CELLS = 50_000


@dataclass
class Mixture:
    weights: Floats  # (K,)
    means: Floats  # (K, d)
    covariances: Floats  # (K, d, d)

    @staticmethod
    def round(weights: ArrayLike, means: ArrayLike, sds: ArrayLike) -> "Mixture":
        """Components with one sd in all directions."""
        centres = np.reshape(means, (len(means), -1)).astype(float)
        weights, sds = (np.broadcast_to(x, len(centres)) for x in (weights, sds))
        return Mixture(weights / weights.sum(), centres, sds[:, None, None] ** 2 * np.eye(centres.shape[1]))

    def draw(self, rng: np.random.Generator, rows: int) -> Floats:
        """For uncorrelated components."""
        chosen = rng.choice(len(self.weights), rows, p=self.weights)
        sds = np.sqrt(self.covariances.diagonal(axis1=1, axis2=2))
        return rng.normal(self.means[chosen], sds[chosen])

    def posterior(self, y: Floats, se: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's mean, sd and log density. `y` is (n, d); `se` is (n, d), or (1, d) for all rows."""
        correlated = np.triu(self.covariances, 1).any()
        components = self._correlated if correlated else self._uncorrelated
        mean, sd, log_density = np.empty(y.shape), np.empty(y.shape), np.empty(len(y))
        step = max(1, BLOCK_CELLS // len(self.weights))
        for at in range(0, len(y), step):
            rows = slice(at, at + step)
            noise = (se[rows] if len(se) > 1 else se) ** 2
            deviance, shift, variance = components(y[rows] - self.means[:, None], noise)
            joint = np.log(self.weights)[:, None] - deviance / 2
            top = joint.max(0)
            share = np.exp(joint - top)
            total = share.sum(0)
            share = (share / total)[..., None]
            each = self.means[:, None] + shift
            mean[rows] = (share * each).sum(0)
            sd[rows] = np.sqrt((share * (variance + (each - mean[rows]) ** 2)).sum(0))
            log_density[rows] = top + np.log(total) - y.shape[1] * np.log(2 * np.pi) / 2
        return mean, sd, log_density

    # Both give, by component and row: -2 ln likelihood, and the posterior's shift and variance.
    def _uncorrelated(self, offset: Floats, noise: Floats) -> tuple[Floats, Floats, Floats]:
        prior = self.covariances.diagonal(axis1=1, axis2=2)[:, None]
        total = prior + noise
        gain = prior / total
        return (np.log(total) + offset**2 / total).sum(2), gain * offset, gain * noise

    def _correlated(self, offset: Floats, noise: Floats) -> tuple[Floats, Floats, Floats]:
        prior = self.covariances[:, None]
        total = prior + noise[:, :, None] * np.eye(noise.shape[1])
        precision = np.linalg.inv(total)
        pull = np.einsum("...ij,...j", precision, offset)
        deviance = np.linalg.slogdet(total)[1] + (pull * offset).sum(2)
        return deviance, offset - noise * pull, noise - noise**2 * precision.diagonal(axis1=2, axis2=3)


def _student_t3() -> Mixture:
    """On a grid ten times finer than the noise, cut at 60."""
    edges = np.linspace(-60, 60, 1201)
    return Mixture.round(np.diff(special.stdtr(3, edges)), (edges[1:] + edges[:-1]) / 2, 0.1 / np.sqrt(12))


def _priors() -> dict[str, Mixture]:
    rng = np.random.default_rng(7)
    angle = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    waves = np.column_stack([wave(k * angle) for k in (1, 2, 3) for wave in (np.cos, np.sin)])
    return {
        "sparse": Mixture.round([0.9, 0.1], [0, 0], [0, 3]),
        "bimodal": Mixture.round([0.6, 0.4], [-2, 3], [0.5, 1]),
        "heavy-tailed": _student_t3(),
        "2-D ring": Mixture.round(1, 6 * waves[:, :2], 0),
        "3-D clusters": Mixture.round(
            [0.5, 0.3, 0.2], [[0, 0, 0], [3, 3, 0], [-2, 3, 4]], np.sqrt([0.1, 1, 0.3])
        ),
        "8-D clusters": Mixture.round(1, 1.5 * rng.standard_normal((12, 8)), 0),
        "16-D curve": Mixture.round(1, 3 * waves @ np.linalg.qr(rng.standard_normal((16, 6)))[0].T, 0),
        "64-D clusters": Mixture.round(1, 0.5 * rng.standard_normal((12, 64)), 0),
    }


PRIORS = _priors()
