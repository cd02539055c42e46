"""Empirical-Bayes denoising of many noisy measurements, with no prior to choose.

Each row is an unknown value plus noise of known size, or a count. The rows together show what
values are common, and Tweedie's formulas turn that into a posterior for each row.

>>> import numpy as np, tweedie_eb as tw
>>> rng = np.random.default_rng(0)
>>> truth = rng.choice([0.0, 4.0], size=10_000)
>>> y = truth + rng.standard_normal(truth.size)
>>> post = tw.denoise(y, sigma=1.0)
>>> bool(np.mean((post.mean - truth) ** 2) < 0.4 * np.mean((y - truth) ** 2))
True
"""

from . import _native
from ._calls import TweedieWarning
from ._count_prior import CountPrior
from ._fit import denoise, fit
from ._model import Model, load
from ._posterior import Posterior
from ._prior import Prior
from ._report import Report
from ._score import ScorePosterior, from_score
from ._standard_errors import se_from_interval, se_from_p, se_from_z

__version__: str = _native.VERSION

__all__ = [
    "CountPrior",
    "Model",
    "Posterior",
    "Prior",
    "Report",
    "ScorePosterior",
    "TweedieWarning",
    "denoise",
    "fit",
    "from_score",
    "load",
    "se_from_interval",
    "se_from_p",
    "se_from_z",
]

# Pickles and tracebacks then carry the public names, which stay put when private modules move.
for _name in __all__:
    globals()[_name].__module__ = __name__
