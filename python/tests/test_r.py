"""R, Python and the command give the same numbers, and each opens the others' models.

They run where TWEEDIE_R_LIBRARY names an R library that holds the package, as under .ci/run.
"""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import tweedie_eb as tw

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = os.environ.get("TWEEDIE_R_LIBRARY")
pytestmark = pytest.mark.skipif(not LIBRARY, reason="TWEEDIE_R_LIBRARY is not set")

SCRIPT = """
library(tweedieeb, lib.loc = Sys.getenv("TWEEDIE_R_LIBRARY"))
options(warn = 2)
table <- read.csv("in.csv", row.names = 1)
table$g <- as.logical(table$g)
quietly <- function(call) suppressWarnings(call, classes = "tweedie_warning")
save <- function(post, path) {{
  frame <- as.data.frame(post, emit = strsplit("{emit}", ",")[[1]])
  write.csv(data.frame(lapply(frame, sprintf, fmt = "%.17g"), row.names = rownames(frame)), path)
}}
arguments <- with(table, list({arguments}))
post <- quietly(do.call(denoise, c(list(table[{values}]), arguments)))
save(post, "r.csv")
write_model(post, "r.json")
write_report(post, "r.html")
later <- c(list(read_model("python.json"), table[{values}]), arguments[!names(arguments) %in% {of_the_fit}])
save(quietly(do.call(predict, later)), "r-of-python.csv")
"""

OF_THE_FIT = ("weights", "empirical_null", "selected")
FLAGS_OF_THE_FIT = r"--(weight \S+|empirical-null|selected \S+)"

# Value columns; the command's flags; Python's arguments, with columns by name; R's.
CASES = [
    (["a"], "--sigma 1", {"sigma": 1}, "se = 1"),
    (["a"], "--se sa --by g", {"sigma": "sa", "by": "g"}, "se = sa, by = g"),
    (["a", "b"], "--se sa,sb", {"sigma": ["sa", "sb"]}, "se = cbind(sa, sb)"),
    (["a"], "--se sa --df 30", {"sigma": "sa", "df": 30}, "se = sa, df = 30"),
    (["events"], "--exposure sa", {"exposure": "sa"}, "exposure = sa"),
    (
        ["a"],
        "--se sa --covariates b,g",
        {"sigma": "sa", "covariates": ["b", "g"]},
        "se = sa, covariates = data.frame(b, g)",
    ),
    (["a"], "--se sa --weight sb", {"sigma": "sa", "weights": "sb"}, "se = sa, weights = sb"),
    (["a"], "--se sa --fill", {"sigma": "sa", "fill": True}, "se = sa, fill = TRUE"),
    (["a"], "--se sa --by site,k", {"sigma": "sa", "by": ["site", "k"]}, "se = sa, by = list(site, k)"),
    (
        ["z"],
        "--sigma 1 --empirical-null",
        {"sigma": 1, "empirical_null": True},
        "se = 1, empirical_null = TRUE",
    ),
    (["winners"], "--sigma 1 --selected z>1", {"sigma": 1, "selected": "z>1"}, "se = 1, selected = 'z>1'"),
    (["a", "b"], "--replicates a,b", {"replicates": True}, "replicates = TRUE"),
    (["z", "z2"], "--sigma 1", {"sigma": 1}, "se = 1"),
    (["z", "z2"], "--sigma 1 --noise-corr none", {"sigma": 1, "corr": "none"}, "se = 1, corr = 'none'"),
    (
        ["a", "b"],
        "--se sa,sb --noise-corr matrix.txt",
        {"sigma": ["sa", "sb"], "corr": ((1, 0.25), (0.25, 1))},
        "se = cbind(sa, sb), corr = matrix(c(1, 0.25, 0.25, 1), 2)",
    ),
    ([f"x{j}" for j in range(12)], "--sigma auto", {"sigma": "auto"}, "se = 'auto'"),
    (["k"], "--trials 20 --by g", {"trials": 20, "by": "g"}, "trials = 20, by = g"),
]


def names_columns(argument):
    return isinstance(argument, list | str) and argument not in ("auto", "none", "z>1")


@pytest.mark.filterwarnings("ignore::tweedie_eb.TweedieWarning")
@pytest.mark.parametrize(("values", "flags", "arguments", "in_r"), CASES)
def test_three_front_ends_agree(values, flags, arguments, in_r, command, noisy, rng):
    _, y, se = noisy(1_000, 2)
    # Multiples of 1/64, which every reader parses to the same bits.
    table = pd.DataFrame(np.round(64 * np.hstack([y, se])) / 64, columns=["a", "b", "sa", "sb"])
    table = table.assign(g=rng.random(len(y)) < 0.5).set_axis([f"gene{i}" for i in range(len(y))])
    table["k"] = rng.binomial(20, rng.beta(2, 5, len(y)))
    table["events"] = rng.poisson(table["sa"] * rng.gamma(3, 2, len(y)))
    table["winners"] = 1 + np.ceil(64 * rng.exponential(1, len(y))) / 64
    table["site"] = rng.choice(["north", "south"], len(y))
    table[["z", "z2"]] = np.round(64 * rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], len(y))) / 64
    table[[f"x{j}" for j in range(12)]] = np.round(64 * rng.normal(y[:, :1], 0.5, (len(y), 12))) / 64
    Path("matrix.txt").write_text("1 0.25\n0.25 1\n")
    table.loc["gene3", "a"] = np.nan
    table.to_csv("in.csv")
    arguments = {name: table[x] if names_columns(x) else x for name, x in arguments.items()}
    later = {name: x for name, x in arguments.items() if name not in OF_THE_FIT}
    emit = "mean,sd,interval,exceedance"

    post = tw.denoise(table[values], **arguments)
    post.model.save("python.json")
    script = SCRIPT.format(
        values=f"c({', '.join(map(repr, values))})", arguments=in_r, emit=emit, of_the_fit=f"c{OF_THE_FIT}"
    )
    subprocess.run(["Rscript", "-"], input=script, text=True, check=True)
    value = "" if "replicates" in arguments else f"--value {','.join(values)}"
    rows = f"in.csv {value} {flags} --emit {emit}"
    command(f"denoise {rows} -o command.csv")
    command(f"apply r.json {re.sub(FLAGS_OF_THE_FIT, '', rows)} -o command-of-r.csv")

    expected = post.to_frame(emit.split(","))
    python_of_r = tw.load("r.json").denoise(table[values], **later).to_frame(emit.split(","))
    assert_frame_equal(python_of_r, expected, check_exact=True)
    for file in ["r.csv", "r-of-python.csv", "command.csv", "command-of-r.csv"]:
        # Python's own float() reads every digit.
        found = pd.read_csv(file, index_col=0, dtype=str)[expected.columns].map(float)
        assert_frame_equal(found, expected, check_exact=True)
    if "by" not in arguments:
        sections = [
            page.split("<section>", 1)[1] for page in (Path("r.html").read_text("utf-8"), post.report().html)
        ]
        assert sections[0] == sections[1]


@pytest.mark.parametrize("page", ["README.md", "docs/r.md"])
def test_the_manual_runs(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (script,) = re.findall(r"^```r\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)
    script = f"options(warn = 2)\n{script}\nstopifnot(all(is.finite(table$y_post_mean)), ncol(table) > 4)\n"
    environment = os.environ | {"R_LIBS": LIBRARY}
    subprocess.run(["Rscript", "-"], input=script, text=True, check=True, cwd=tmp_path, env=environment)


def test_a_script_written_against_release_2_runs(tmp_path):
    script = ROOT / "tests" / "compatibility" / "release_2.R"
    subprocess.run(["Rscript", script], check=True, cwd=tmp_path, env=os.environ | {"R_LIBS": LIBRARY})
