"""Fitting a model to rows in memory."""

from numpy.typing import ArrayLike

from . import _native
from ._calls import Method, Settings, checked_threads
from ._covariates import Covariates
from ._labels import Labels
from ._model import Model
from ._posterior import Posterior
from ._progress import watcher
from ._rows import NO_MODEL, Rows


def fit(
    y: ArrayLike,
    *,
    sigma: ArrayLike | None = None,
    corr: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    df: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    replicates: bool = False,
    by: Labels | None = None,
    covariates: Covariates = None,
    weights: ArrayLike | None = None,
    selected: str = "auto",
    empirical_null: bool = False,
    method: Method = "deconv",
    bandwidth: float | None = None,
    noise_trend: bool = True,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Model:
    """Estimates the density of noisy rows, to denoise them or later ones.

    Args:
        y: The observations, (n,) or (n, d). NaN, None and masked entries are missing.
        sigma: The noise's standard deviation, which broadcasts against `y`: one number, (d,) for
            each column, (n, 1) for each row, or the shape of `y`. For a wide table, "auto" learns one
            number for all its cells.
        corr: With `sigma`, the noise's correlations: a (d, d) matrix for all rows, or its upper triangle
            by rows, as (d(d-1)/2,) or (n, d(d-1)/2). By default, or with "auto", one matrix is learned
            if the data show it. "none" says that there is no correlation.
        cov: Instead of `sigma`, the noise's covariance: (d, d) for all rows, or (n, d, d).
        df: With `sigma`, the degrees of freedom on which it was estimated. This and the next two are
            for a `y` of one column, and are one number or one for each row.
        exposure: Instead of `sigma`: `y` holds Poisson counts, and results are rates for each unit of this.
        trials: Instead of `sigma`: `y` holds successes out of so many, and results are probabilities.
        replicates: Instead of `sigma`: the columns of `y` are repeated measurements of one quantity, and
            may have gaps. Their spread gives the noise, and results have the shape (n,).
        by: A label for each row, or a table or list of such columns. Each group gets a prior of its own.
        covariates: For a `y` of one column, the columns on which the prior may depend: a table, a dict
            of columns, an (n, k) array or one column. Text, categories, booleans and dates are labels.
        weights: The number of rows that each row stands for in the fit, which may be fractional or 0.
        selected: How the rows were chosen from a larger table: "auto" looks for a rule, and "none" does
            not. Or state it, as "|z|>C", "z>C", "z<C", "value>C" or "value<C", with a number for C.
        empirical_null: Whether to take most true values for 0, and learn the noise's bias and scale
            from the central rows. The model then corrects every row that it is given.
        method: "deconv", which needs no tuning; "kde", which needs complete rows and one noise for
            all; "npmle"; or "gaussian", which is James-Stein shrinkage.
        bandwidth: For "kde", the kernels' standard deviation in the units of `y`. Default: automatic.
        noise_trend: Whether a 1-D "deconv" prior may depend on `sigma`, `exposure` or `trials`,
            if the data show that it does.
        seed: For the fit's sampling and starting points.
        threads: Default: all cores. The number changes no result.
        progress: Whether a long fit shows a progress bar. Default: in a terminal or a notebook.

    Raises:
        ValueError: For a wrong shape or setting, or a refused number, whose row it names.

    >>> import numpy as np, tweedie_eb as tw
    >>> rng = np.random.default_rng(0)
    >>> se = rng.uniform(0.5, 2, size=10_000)
    >>> model = tw.fit(rng.normal(10, np.hypot(3, se)), sigma=se)
    >>> model.prior().mean.round(), model.prior().cov.round()
    (array([10.]), array([[9.]]))
    """
    rows = Rows.of(
        y,
        NO_MODEL,
        weights,
        sigma=sigma,
        corr=corr,
        cov=cov,
        df=df,
        exposure=exposure,
        trials=trials,
        replicates=replicates,
        by=by,
        covariates=covariates,
    )
    return _fit(
        rows, Settings(method, bandwidth, noise_trend, selected, empirical_null, seed), threads, progress
    )


def denoise(
    y: ArrayLike,
    *,
    sigma: ArrayLike | None = None,
    corr: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    df: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    replicates: bool = False,
    by: Labels | None = None,
    covariates: Covariates = None,
    weights: ArrayLike | None = None,
    selected: str = "auto",
    empirical_null: bool = False,
    method: Method = "deconv",
    bandwidth: float | None = None,
    noise_trend: bool = True,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
    fill: bool = False,
) -> Posterior:
    """Fits a model to the rows and gives each row's posterior. The arguments are those of `fit`.

    With `fill`, a row with no value gets its prior, given its covariates and group, in place of NaN.

    >>> import numpy as np, tweedie_eb as tw
    >>> y = np.random.default_rng(0).normal(0, 2, size=(5_000, 2))
    >>> post = tw.denoise(y, sigma=[1.0, 0.5])
    >>> lower, upper = post.interval(0.9)
    >>> post.mean.shape, post.cov.shape, lower.shape
    ((5000, 2), (5000, 2, 2), (5000, 2))
    """
    rows = Rows.of(
        y,
        NO_MODEL,
        weights,
        sigma=sigma,
        corr=corr,
        cov=cov,
        df=df,
        exposure=exposure,
        trials=trials,
        replicates=replicates,
        by=by,
        covariates=covariates,
    )
    model = _fit(
        rows, Settings(method, bandwidth, noise_trend, selected, empirical_null, seed), threads, progress
    )
    return Posterior(model, rows, threads, fill, are_rows_fresh=False)


def _fit(rows: Rows, settings: Settings, threads: int | None, progress: bool | None) -> Model:
    with rows.naming_errors(), watcher(progress, len(rows.y)) as watch:
        engine = _native.fit(settings, rows, checked_threads(threads), watch)
    return Model._fitted(engine, rows.names.columns, rows.assumptions)
