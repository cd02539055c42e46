"""Dask collections give the results of one machine."""

import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tweedie_eb as tw
import tweedie_eb.dask as twd

RESULTS = ["mean", "sd", "cov", "mmse", "noise", "median", "mode", "lfsr", "svalue", "percentile"]


def unknown_lengths(array):
    return array[da.ones(len(array), dtype=bool, chunks=array.chunks[:1])]


@pytest.mark.parametrize("shape", [(300,), (300, 1), (300, 3)])
def test_arrays_give_every_result(shape, noisy):
    _, y, se = noisy(*shape)
    post = tw.denoise(y, sigma=se, method="gaussian")
    lazy = twd.denoise(post.model, da.from_array(y, (70, 2)[: y.ndim]), sigma=da.from_array(se, 45))
    pairs = [(getattr(lazy, name), getattr(post, name)) for name in RESULTS]
    pairs += [(lazy.draw(4), post.draw(4)), (lazy.exceedance(1), post.exceedance(1))]
    pairs += [(lazy.draw(4, size=2), post.draw(4, size=2)), (lazy.loss("80%"), post.loss("80%"))]
    if shape[1:] == (3,):
        pairs += [(lazy.contrast([1, 0, -1]).svalue, post.contrast([1, 0, -1]).svalue)]
    pairs += zip(lazy.interval(0.5), post.interval(0.5), strict=True)
    for got, expected in pairs:
        assert got.shape == expected.shape
        assert_array_equal(got.compute(), expected, strict=True)


@pytest.mark.parametrize("hide", [lambda array: array, unknown_lengths])
@pytest.mark.parametrize("form", ["one", "columns", "rows", "corr", "cov", "covs", "by"])
def test_arrays_take_every_form_of_noise(form, hide, noisy, rng):
    _, y, se = noisy(400, 2)
    shared, by_row = {
        "one": ({"sigma": 1}, {}),
        "columns": ({"sigma": [1, 0.5]}, {}),
        "rows": ({}, {"sigma": se[:, :1]}),
        "corr": ({"sigma": [1, 0.5]}, {"corr": rng.uniform(-0.5, 0.5, 400)}),
        "cov": ({"cov": [[1, 0.2], [0.2, 1]]}, {}),
        "covs": ({}, {"cov": se[:, :, None] ** 2 * np.eye(2)}),
        "by": ({"sigma": 1}, {"by": np.repeat([5, 3], 200)}),
    }[form]
    # Chunks that are empty, of one row, and of as many rows as there are columns.
    chunks = {0: (2, 0, 1, 150, 100, 147)}
    lazy = {name: hide(da.from_array(array).rechunk(chunks)) for name, array in {"y": y, **by_row}.items()}
    model = twd.fit(**lazy, **shared, method="gaussian")
    expected = tw.denoise(y, **by_row, **shared, method="gaussian")
    assert model.summary()["rows"] == 400
    assert_allclose(twd.denoise(model, **lazy, **shared).mean.compute(), expected.mean, atol=1e-3)


def test_arguments_in_memory_are_cut_to_match(noisy):
    _, y, se = noisy(300)
    arguments = {"sigma": np.ma.masked_greater(se, 1.4), "by": ["a", "b", "c"] * 100}
    post = tw.denoise(y, **arguments, method="gaussian")
    assert_array_equal(twd.denoise(post.model, da.from_array(y, 70), **arguments).mean, post.mean)


def test_results_line_up_with_a_parquet_table(noisy, rng, tmp_path):
    """Dask joins partitions when a query reads few of a table's columns."""
    _, y, se = noisy(1_200, 2)
    frame = pd.DataFrame(
        np.hstack([y, se, rng.random((1_200, 8))]), columns=["a", "b", "sa", "sb", *"cdefhijk"]
    )
    frame = frame.assign(g=rng.choice(["x", "y"], 1_200)).astype({"a": "Float64", "g": "category"})
    frame.loc[5, "a"] = None
    dd.from_pandas(frame, npartitions=12).to_parquet(tmp_path, write_index=False)
    table = dd.read_parquet(tmp_path)

    def arguments(source):
        return {"y": source[["a", "b"]], "sigma": source[["sa", "sb"]], "by": source["g"]}

    model = twd.fit(**arguments(table), method="gaussian")
    lazy, post = twd.denoise(model, **arguments(table)), model.denoise(**arguments(frame))
    assert_allclose(post.mean, tw.denoise(**arguments(frame), method="gaussian").mean, atol=1e-3)
    output = table.assign(m=lazy.mean["b"], s=lazy.sd["a"], c=lazy.cov["a_b"], e=lazy.mmse).compute()
    expected = np.column_stack([y[:, 1], post.mean[:, 1], post.sd[:, 0], post.cov[:, 0, 1], post.mmse])
    assert_array_equal(output[["b", "m", "s", "c", "e"]], expected)

    difference = lazy.contrast([1, -1])
    output = table.assign(s=lazy.svalue["b"], d=difference.svalue, k=lazy.draw(size=2)["b_1"]).compute()
    assert_array_equal(output[["s", "d"]].T, [post.svalue[:, 1], post.contrast([1, -1]).svalue])
    assert np.std((output["k"] - post.mean[:, 1]) / post.sd[:, 1]) == pytest.approx(1, abs=0.15)


def test_denoising_is_lazy_and_errors_name_the_row(noisy):
    _, y, se = noisy(300)
    model = tw.fit(y, sigma=se, method="gaussian")
    se[205] = -1
    arrays = da.from_array(y, 100), da.from_array(se, 100)
    table = dd.from_dict({"y": y, "se": se}, npartitions=3)
    for (lazy_y, lazy_se), place in [
        (arrays, "row 205"),
        (map(unknown_lengths, arrays), "row 5 of partition 2"),
        ((table["y"], table["se"]), "row 5 of partition 2"),
    ]:
        post = twd.denoise(model, lazy_y, sigma=lazy_se)
        with pytest.raises(ValueError, match=f"^sigma, {place}: "):
            post.mean.compute()
        with pytest.raises(ValueError, match=f"^sigma, {place}: "):
            twd.fit(lazy_y, sigma=lazy_se)


def test_a_sorted_table_is_judged_as_a_whole():
    """Some of its partitions, alone, look as though the model harmed them."""
    _, y = tw.Prior([0.9, 0.1], [0, 0], [0, 9]).simulate(20_000, sigma=1)
    y = y[np.argsort(abs(y))]
    model = tw.fit(y, sigma=1)
    expected = model.assess(y)
    for lazy in [da.from_array(y, 1_000), dd.from_array(y, 1_000)]:
        assert_array_equal(twd.denoise(model, lazy).mean.compute(), model.denoise(y).mean)
        assert twd.assess(model, lazy) == expected | {"assessment": pytest.approx(expected["assessment"])}


def test_two_models_in_one_graph_stay_apart():
    y = da.full(10, 4.0, chunks=5)
    models = [tw.Model.from_prior(tw.Prior.normal(mean, 1)) for mean in (0, 2)]
    for lazy in [y, dd.from_dask_array(y)]:
        means = [twd.denoise(model, lazy, sigma=sigma).mean for model in models for sigma in (1, 3**0.5)]
        assert_allclose([np.mean(mean) for mean in dask.compute(*means)], [2, 1, 3, 2.5])


Y = da.ones(100, chunks=25)
SERIES = dd.from_dask_array(Y)


@pytest.mark.parametrize(
    ("y", "arguments", "message"),
    [
        (np.ones(100), {"sigma": 1}, "^y must be a Dask"),
        (Y, {}, "sigma or cov"),
        (Y, {"sigma": Y[:50]}, "^sigma has shape"),
        (Y, {"sigma": SERIES}, "^y is a Dask array"),
        (Y, {"sigma": 1, "by": "g"}, "^by"),
        (unknown_lengths(Y), {"sigma": unknown_lengths(Y.rechunk(50))}, "^sigma.*compute_chunk_sizes"),
        (
            unknown_lengths(Y),
            {"sigma": Y[da.arange(100, chunks=25) != 30]},
            "partition 1: y has 25, sigma has 24",
        ),
        (SERIES, {"sigma": SERIES.repartition(npartitions=2)}, "^sigma has 2 partitions"),
        (SERIES, {"sigma": SERIES.to_frame().assign(other=1)}, "^sigma has shape"),
        (SERIES, {"sigma": SERIES, "corr": SERIES}, "^corr needs two or more"),
        (SERIES, {"sigma": Y}, "^sigma cannot be"),
        (SERIES, {"sigma": np.ones(100)}, "^sigma has shape"),
        (SERIES, {"sigma": 1, "by": "g"}, "^by must be a column"),
    ],
)
def test_refusals(y, arguments, message):
    with pytest.raises(ValueError, match=message):
        twd.fit(y, **arguments)


def test_arrays_need_no_data_frames():
    script = """if True:
        import sys
        sys.modules["dask.dataframe"] = sys.modules["pandas"] = None
        import dask.array as da, tweedie_eb.dask as twd
        y = da.arange(100.0, chunks=25)
        print(twd.denoise(twd.fit(y, sigma=1), y).mean.compute().shape)
    """
    child = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert child.stdout == "(100,)\n", child.stderr


@pytest.mark.parametrize("source", ["divided", "undivided", "parquet"])
def test_draws_are_independent_across_selected_partitions(source, rng, tmp_path):
    table = dd.from_pandas(pd.DataFrame({"y": rng.normal(0, 0.1, 3_000), "other": 0.0}), npartitions=3)
    table.to_parquet(tmp_path, write_index=False)
    table = {"divided": table, "undivided": table.clear_divisions(), "parquet": dd.read_parquet(tmp_path)}[
        source
    ]
    draws = twd.denoise(tw.Model.from_prior(tw.Prior.normal(0, 1)), table["y"], sigma=1).draw(1)
    parts = [draws.partitions[at].compute().to_numpy() for at in range(3)]
    assert np.abs(np.corrcoef(parts) - np.eye(3)).max() < 0.15
    if source == "divided":
        assert_array_equal(np.concatenate(parts), draws.compute())


def test_partitions_that_are_copies_get_their_own_draws():
    part = dd.from_dict({"y": np.zeros(1_000)}, npartitions=1).clear_divisions()
    lazy = twd.denoise(tw.Model.from_prior(tw.Prior.normal(0, 1)), dd.concat([part, part])["y"], sigma=1)
    assert abs(np.corrcoef(lazy.draw(1).compute().to_numpy().reshape(2, -1))[0, 1]) < 0.15


@pytest.mark.parametrize("partitions", [1, 4])
@pytest.mark.parametrize("value", ["a", ["a", "b"]])
def test_results_keep_the_divisions_and_loc(value, partitions, noisy):
    frame = pd.DataFrame(noisy(200, 2)[1], columns=["a", "b"], index=range(1_000, 1_200)).assign(se=1.0)
    table, model = dd.from_pandas(frame, partitions), tw.fit(frame[value], sigma=1, method="gaussian")
    lazy = twd.denoise(model, table[value], sigma=table["se"])
    for result in [lazy.mean, lazy.svalue, lazy.interval()[1], lazy.draw(1)]:
        assert result.divisions == table.divisions
        whole = result.compute()
        for rows in [slice(1_040, 1_120), slice(1_060, 1_070), [1_003, 1_160]]:
            assert_array_equal(result.loc[rows].compute(), whole.loc[rows])
