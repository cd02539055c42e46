import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def assert_close():
    """`assert_allclose` that also compares shapes and types, which NumPy 1 cannot be asked to do."""

    def check(got, expected, **options):
        got, expected = np.asarray(got), np.asarray(expected)
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype), options.get("err_msg")
        np.testing.assert_allclose(got, expected, **options)

    return check


@pytest.fixture
def noisy(rng):
    """Makes (truth, y, se) from two clusters, with a standard error for each number."""

    def make(*shape):
        centres = rng.choice([-2.0, 3.0], shape[:1] + (1,) * (len(shape) - 1))
        truth, se = rng.normal(centres, 0.5, shape), rng.uniform(0.5, 1.5, shape)
        return truth, rng.normal(truth, se), se

    return make


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs the built command in the test's own folder."""
    executable = Path(os.environ.get("TWEEDIE", ROOT / "target" / "release" / "tweedie")).resolve()
    monkeypatch.chdir(tmp_path)
    return lambda line: subprocess.run([executable, *line.split(), "--quiet"], check=True)
