"""Python and the command give the same numbers, and each opens the other's models."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import tweedie_eb as tw

pytestmark = pytest.mark.filterwarnings("ignore:.*negative variance:tweedie_eb.TweedieWarning")

# Value columns; flags that describe the rows; the same for Python, with lists naming columns; the method.
CASES = [
    *((["a"], "--sigma 1", {"sigma": 1}, method) for method in ["deconv", "kde", "npmle", "gaussian"]),
    (["a"], "--se sa", {"sigma": ["sa"]}, "deconv"),
    (["a"], "--se sa --by g", {"sigma": ["sa"], "by": "g"}, "deconv"),
    (["a", "b"], "--sigma 1,0.8", {"sigma": (1, 0.8)}, "deconv"),
    (["a", "b"], "--se sa,sb --corr r", {"sigma": ["sa", "sb"], "corr": ["r"]}, "deconv"),
]


@pytest.mark.parametrize(("values", "flags", "arguments", "method"), CASES)
def test_same_numbers_and_models(values, flags, arguments, method, command, noisy, rng):
    _, y, se = noisy(1_500, 2)
    table = pd.DataFrame(np.hstack([y, se]), columns=["a", "b", "sa", "sb"])
    table = table.assign(r=rng.uniform(-0.3, 0.3, len(y)), g=rng.choice(["x", "y", None], len(y)))
    table.to_csv("in.csv", index=False)
    arguments = {name: table[x] if isinstance(x, list | str) else x for name, x in arguments.items()}
    rows, emit = f"in.csv --value {','.join(values)} {flags}", "--emit mean,sd,lfsr"

    post = tw.denoise(table[values], method=method, **arguments)
    post.model.save("python.json")
    command(f"denoise {rows} {emit} --method {method} -o denoised.csv")
    command(f"apply python.json {rows} {emit} -o applied.csv")
    command(f"fit {rows} --method {method} -o command.json")

    assert_array_equal(tw.load("command.json").denoise(table[values], **arguments).mean, post.mean)
    for file in ["denoised.csv", "applied.csv"]:
        output = pl.read_csv(file)
        for suffix, ours in [("post_mean", post.mean), ("post_sd", post.sd), ("lfsr", post.lfsr)]:
            assert_array_equal(output[[f"{value}_{suffix}" for value in values]], ours)


DAYS = pd.to_datetime(["2020-01-31", "2020-02-29"])
LABELS = {
    "whole floats": pd.Series([1.0, 2e20]),
    "small floats": pd.Series([1e-7, 0.1]),
    "float32": pd.Series([0.1, 0.7], dtype="float32"),
    "booleans": pd.Series([True, False]),
    "dates": pd.Series(DAYS.date),
    "midnights": pd.Series(DAYS).astype("M8[ns]"),
    "instants": pd.Series(DAYS.tz_localize("Europe/Paris") + pd.Timedelta("1.5s")),
    "padded text": pd.Series(["a ", " b"]),
}


@pytest.mark.parametrize("file", ["in.csv", "in.parquet"])
@pytest.mark.parametrize("kind", LABELS)
def test_each_finds_the_others_groups(kind, file, command, rng):
    by = pd.concat([LABELS[kind]] * 100, ignore_index=True)
    table = pd.DataFrame({"y": rng.normal([-9, 9] * 100, 2), "g": by})
    (table.to_csv if file == "in.csv" else table.to_parquet)(file, index=False)
    post = tw.denoise(table["y"], sigma=1, by=by, method="gaussian")
    post.model.save("python.json")
    command(f"apply python.json {file} --value y --by g -o applied.parquet")
    assert_array_equal(pl.read_parquet("applied.parquet")["y_post_mean"], post.mean)

    command(f"fit {file} --value y --sigma 1 --by g --method gaussian -o command.json")
    for labels in [by, by.to_numpy(), pl.from_pandas(by)]:
        assert_array_equal(tw.load("command.json").denoise(table["y"], by=labels).mean, post.mean)
