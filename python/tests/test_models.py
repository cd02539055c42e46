"""Fitting, looking into a model, and keeping it."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tweedie_eb as tw

IQ = tw.Model.from_prior(tw.Prior.normal(100, 15))
METHODS = ["deconv", "kde", "npmle", "gaussian"]
pytestmark = pytest.mark.filterwarnings("ignore:.*negative variance:tweedie_eb.TweedieWarning")


@pytest.mark.parametrize("shape", [(2_000,), (1_000, 2)])
@pytest.mark.parametrize("method", METHODS)
def test_each_method_reduces_the_error_and_survives_saving(method, shape, noisy, rng, tmp_path):
    truth, _, _ = noisy(*shape)
    y = rng.normal(truth, 1.5)
    post = tw.denoise(y, sigma=1.5, method=method)
    assert np.mean((post.mean - truth) ** 2) < 0.8 * 1.5**2
    assert (post.model.method, post.model.dimensions) == (method, y[0].size)

    post.model.save(tmp_path / "model.json")
    for model in [tw.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(post.model))]:
        assert_array_equal(model.denoise(y, threads=1).mean, post.mean)
        assert model.summary() == post.model.summary()


def test_one_sigma_and_corr_for_all_rows_are_one_covariance(noisy):
    _, y, _ = noisy(600, 2)
    model = tw.fit(y, sigma=[1, 0.5], corr=0.25, method="kde")
    expected = tw.denoise(y, cov=[[1, 0.125], [0.125, 0.25]], method="kde")
    assert_array_equal(model.denoise(y).mean, expected.mean)


def test_posteriors_and_priors_pickle(noisy):
    _, y, se = noisy(600, 2)
    post = tw.denoise(y[::2], sigma=np.asfortranarray(se)[::2], method="gaussian")
    assert_array_equal(pickle.loads(pickle.dumps(post)).lfsr, post.lfsr)
    assert_array_equal(pickle.loads(pickle.dumps(post.model.prior())).means, post.model.prior().means)


def test_summary_and_repr_tell_what_was_fitted(noisy):
    truth, y, se = noisy(5_000)
    y[:3], se[3:5] = np.nan, 0
    post = tw.denoise(y, sigma=se)
    summary = post.model.summary()
    assert [summary[f"rows{kind}"] for kind in ["", "_used", "_missing", "_exact"]] == [5_000, 4_995, 3, 2]
    error = np.nanmean((post.mean - truth) ** 2)
    assert summary["assessment"]["posterior_variance"] == pytest.approx(error, rel=0.2)
    assert "deconv" in repr(post.model)
    assert "(5000,)" in repr(post)


def test_the_documented_keys_are_there(noisy):
    _, y, se = noisy(500)
    model = tw.fit(y, sigma=se)
    counts = {"rows", "rows_missing", "rows_exact", "rows_uninformative"}
    fit = {"method", "dimensions", "kernels", "converged", "bandwidth", "optimality_gap", "noise_trend"}
    for facts, keys in [
        (model.summary(), {"rows_used", "warnings", "inferred_noise", "share_of_zeros", *fit}),
        (model.assess(y, sigma=se), {"rows_pooled", "rows_projected"}),
    ]:
        assert set(facts) == {"assessment", *counts, *keys}
        errors = {"error_before", "posterior_variance", "stein_estimate"}
        assert set(facts["assessment"]) == {"log_likelihood", *errors}


def test_a_noise_trend_is_found_unless_forbidden(rng):
    se = rng.uniform(0.5, 2, 5_000)
    y = rng.normal(3 * np.log(se), np.hypot(1, se))
    model = tw.fit(y, sigma=se)
    assert_allclose([model.prior(sigma).mean[0] for sigma in (0.7, 1.5)], 3 * np.log([0.7, 1.5]), atol=0.2)
    assert tw.fit(y, sigma=se, noise_trend=False).summary()["noise_trend"] is None


def test_warnings_point_at_the_caller(rng):
    with pytest.warns(tw.TweedieWarning, match="noise") as caught:
        post = tw.denoise(rng.standard_normal(2_000), sigma=3)
    assert {warning.filename for warning in caught} == {__file__}
    assert post.model.summary()["warnings"] == [str(warning.message) for warning in caught]
    assert repr(post.model).count(str(caught[0].message)) == 1


BIG = 2**60


@pytest.mark.parametrize(
    ("by", "labels"),
    [
        (["b", "é", "a"] * 200, ["b", "é", "a"]),
        (np.array([b"b", b"c", b"a"] * 200), ["b", "c", "a"]),
        (np.array([7, -1, 3] * 200), ["7", "-1", "3"]),
        (np.array([7, 0.5, np.nan] * 200), ["7", "0.5", ""]),
        (np.ma.masked_equal([7, 8, 0] * 200, 0), ["7", "8", ""]),
        (pd.Series(["b", "a", None] * 200, dtype="category"), ["b", "a", ""]),
        (pd.Series([BIG, BIG + 1, None] * 200, dtype="Int64"), [str(BIG), str(BIG + 1), ""]),
        (pl.Series([BIG, BIG + 1, None] * 200), [str(BIG), str(BIG + 1), ""]),
    ],
)
def test_groups(by, labels, rng):
    y = rng.normal([-20, 0, 20] * 200, 2)
    post = tw.denoise(y, sigma=1, by=by, method="gaussian")
    assert list(post.model.groups) == sorted(labels)
    for at, label in enumerate(labels):
        alone = tw.denoise(y[at::3], sigma=1, method="gaussian")
        assert_allclose(post.mean[at::3], alone.mean, atol=1e-6)
        assert_allclose(post.model.groups[label].prior().mean, alone.model.prior().mean, atol=1e-6)


def test_a_new_group_is_warned_of(noisy):
    _, y, se = noisy(400)
    model = tw.fit(y, sigma=se, by=["a", "b"] * 200, method="gaussian")
    with pytest.warns(tw.TweedieWarning, match="group"):
        assert model.assess([1, 2], sigma=1, by=["a", "c"])["rows_pooled"] == 1


@pytest.mark.parametrize("content", [b"", b"{}", b'{"format": ', b"\xff\xfe"])
def test_a_damaged_model_is_refused_by_name(content, tmp_path):
    (tmp_path / "broken.json").write_bytes(content)
    with pytest.raises(ValueError, match=r"broken\.json: "):
        tw.load(tmp_path / "broken.json")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    resource = pytest.importorskip("resource")
    (tmp_path / "model.json").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"model\.json"):
            IQ.save(tmp_path / "model.json")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_saving_follows_a_link_and_keeps_permissions(tmp_path):
    file, link = tmp_path / "model.json", tmp_path / "link.json"
    file.touch(0o600)
    link.symlink_to(file)
    IQ.save(link)
    assert (link.is_symlink(), file.stat().st_mode & 0o777, tw.load(file).method) == (True, 0o600, "known")


def test_the_first_releases_pickles_open():
    """Of that release's classes: the model of N(100, 15^2), a prior, and the posterior of three rows."""
    model, prior, post = pickle.loads((Path(__file__).parent / "release-1.pickle").read_bytes())
    assert_allclose(model.denoise([150], sigma=5).mean, [145])
    assert_array_equal(prior.weights, [0.75, 0.25])
    assert_allclose(post.to_frame(["mean", "cov"]), [[145, 22.5], [100, 22.5], [95, 112.5]])
    assert "Does the model fit?" in post.report().html
