"""Problems whose results are held against the true values, and not against an exact posterior."""

from dataclasses import dataclass

import numpy as np

from harness import Result
from mixtures import PRIORS, Floats

VERDICTS = ["Squared error / raw", "Calls", "False"]

# A call is a claim that the posterior doubts by less than this.
DOUBT = 0.05


@dataclass
class Problem:
    truth: Floats
    y: Floats
    # For counts, the exposures.
    se: Floats
    # For counts: a call then says that a rate is above this. Otherwise it says which sign a value has.
    threshold: float | None = None

    def arrays(self) -> dict[str, Floats]:
        return {"y": self.y, "se": self.se}

    def verdicts(self, result: Result) -> list[str]:
        """The cells of `VERDICTS`."""
        if result.mean is None:
            return ["", "", ""]
        truth = self.truth[: len(result.mean)]
        mean = result.mean.reshape(truth.shape)
        raw = (self.y if self.threshold is None else self.y / self.se)[: len(truth)]
        error = f"{np.mean((mean - truth) ** 2) / np.mean((raw - truth) ** 2):.4f}"
        if result.doubt is None:
            return [error, "", ""]
        called = result.doubt.reshape(truth.shape) < DOUBT
        wrong = np.sign(mean) != np.sign(truth) if self.threshold is None else truth <= self.threshold
        return [error, f"{called.sum():,}", f"{(called & wrong).sum():,}"]

    def coverage(self, result: Result) -> str:
        """The share of the intervals that hold their true value."""
        if result.lower is None:
            return ""
        truth = self.truth[: len(result.lower)]
        return f"{np.mean((result.lower <= truth) & (truth <= result.upper)):.1%}"


def by_row(prior: str, rows: int) -> Problem:
    rng = np.random.default_rng(0)
    truth, se = PRIORS[prior].draw(rng, rows), rng.uniform(0.5, 2, (rows, 1))
    return Problem(truth, rng.normal(truth, se), se)


def patches(rows: int) -> Problem:
    """Grey 8 x 8 patches of scikit-learn's sample photograph, each with its own noise of 25 grey levels."""
    from sklearn.datasets import load_sample_image

    rng, image = np.random.default_rng(0), load_sample_image("china.jpg").mean(2) / 25
    every = np.lib.stride_tricks.sliding_window_view(image, (8, 8)).reshape(-1, 64)
    truth = every[rng.choice(len(every), rows, replace=False)]
    return Problem(truth, rng.normal(truth), np.ones((1, 64)))


def tissues(rows: int, columns: int = 16) -> Problem:
    """Three in four rows are null. The rest act in all tissues, in one of two families, or in one tissue."""
    rng, tissue = np.random.default_rng(0), np.arange(columns)
    patterns = np.array([tissue < 0, tissue >= 0, tissue < 5, tissue >= 10, tissue == 6, tissue == 7])
    active = patterns[rng.choice(len(patterns), rows, p=[0.75, 0.1, 0.05, 0.04, 0.03, 0.03])]
    effects = rng.standard_normal((rows, 1)) + 0.35 * rng.standard_normal((rows, columns))
    truth = active * effects * rng.lognormal(0.7, 0.6, (rows, 1))
    return Problem(truth, rng.normal(truth), np.ones_like(truth))


def correlated(effects: str, rows: int, correlation: float, columns: int = 8) -> Problem:
    """Every pair of conditions has this noise correlation. Effects are "shared" by a row, or "sparse"."""
    rng, shape = np.random.default_rng(0), (rows, columns)
    if effects == "shared":
        truth = (rng.random((rows, 1)) < 0.15) * (rng.normal(0, 3, (rows, 1)) + rng.normal(0, 1, shape))
    else:
        truth = (rng.random(shape) < 0.05) * rng.normal(0, 4, shape)
    noise = np.sqrt(correlation) * rng.normal(size=(rows, 1)) + np.sqrt(1 - correlation) * rng.normal(
        size=shape
    )
    return Problem(truth, truth + noise, np.ones(shape))


def estimated_se(prior: str, rows: int, df: float) -> Problem:
    """The true variances follow limma's own model, scaled inverse chi-squared on 6 degrees of freedom."""
    rng = np.random.default_rng(0)
    truth = np.zeros((rows, 1)) if prior == "null" else PRIORS[prior].draw(rng, rows)
    sd = np.sqrt(6 / rng.chisquare(6, truth.shape))
    return Problem(truth, rng.normal(truth, sd), sd * np.sqrt(rng.chisquare(df, truth.shape) / df))


def counts(prior: str, rows: int) -> Problem:
    """A call says that a rate is in the top fifth."""
    rng, shape = np.random.default_rng(0), (rows, 1)
    two_kinds = np.where(rng.random(shape) < 0.7, rng.gamma(3, 0.3, shape), rng.gamma(20, 0.3, shape))
    truth = {"log-normal": rng.lognormal(0, 1, shape), "two kinds": two_kinds}[prior]
    exposure = rng.lognormal(0.5, 0.7, shape)
    return Problem(
        truth, rng.poisson(truth * exposure).astype(float), exposure, float(np.quantile(truth, 0.8))
    )


def every_kind(rows: int) -> dict[str, Floats]:
    """Columns for each kind of noise. Of the ten covariates, one acts as a line and one as a curve."""
    rng = np.random.default_rng(0)
    truth, se = PRIORS["sparse"].draw(rng, rows)[:, 0], rng.uniform(0.5, 2, rows)
    y, covariates = rng.normal(truth, se), rng.standard_normal((10, rows))
    exposure, trials = rng.lognormal(0.5, 0.7, rows), rng.integers(5, 500, rows)
    return {
        "y": y,
        "se": se,
        "estimated": se * np.sqrt(rng.chisquare(4, rows) / 4),
        "count": rng.poisson(rng.lognormal(0, 1, rows) * exposure),
        "exposure": exposure,
        "successes": rng.binomial(trials, rng.beta(8, 24, rows)),
        "trials": trials,
        "shifted": y + covariates[0] + np.sin(2 * covariates[1]),
    } | {f"c_{index}": column for index, column in enumerate(covariates)}
