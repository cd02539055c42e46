"""The report, data frames and the progress bar."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tweedie_eb as tw
from tweedie_eb import _progress


def body(page):
    """All but the title, which the command takes from its file."""
    return page.split("</h1>")[1]


@pytest.fixture
def table(noisy, rng):
    _, y, se = noisy(900, 2)
    table = pd.DataFrame(np.hstack([y, se]), columns=["a", "b", "sa", "sb"])
    table.index = pd.Index([f"gene{i}" for i in range(len(y))], name="id")
    table.loc["gene3", "a"] = np.nan
    return table.assign(g=rng.choice(["x", "y"], len(y)))


@pytest.mark.parametrize(
    ("values", "flags", "arguments"),
    [
        (["a"], "--sigma 1", {"sigma": 1}),
        (["a"], "--se sa --by g", {"sigma": "sa", "by": "g"}),
        (["a", "b"], "--se sa,sb", {"sigma": ["sa", "sb"]}),
    ],
)
def test_the_page_is_the_commands(values, flags, arguments, table, command):
    table.to_csv("in.csv")
    arguments = {name: table[x] if isinstance(x, list | str) else x for name, x in arguments.items()}
    rows = f"in.csv --value {','.join(values)} {flags} -o out.csv --level 0.9"
    post = tw.denoise(table[values], **arguments)
    post.report("python.html", level=0.9)
    command(f"denoise {rows} --report command.html")
    assert body(Path("python.html").read_text("utf-8")) == body(Path("command.html").read_text("utf-8"))

    post.model.save("model.json")
    command(f"apply model.json {rows} --report applied.html")
    applied = post.model.denoise(table[values], **arguments).report(level=0.9)
    assert body(applied.html) == body(Path("applied.html").read_text("utf-8"))


def test_a_covariance_for_each_row_is_drawn_as_its_sds_and_correlation(noisy):
    _, y, _ = noisy(300, 2)
    model = tw.fit(y, sigma=1, method="gaussian")
    as_matrices = model.denoise(y, cov=np.tile([[1, 0.25], [0.25, 0.25]], (300, 1, 1)))
    as_sds = model.denoise(y, sigma=np.tile([1, 0.5], (300, 1)), corr=0.5)
    assert as_matrices.report().html == as_sds.report().html


def test_a_notebook_gets_the_page_in_a_closed_frame(table):
    post = tw.denoise(table["a"].rename('"><script>'), sigma=1)
    frame = post._repr_html_()
    assert frame == post.report()._repr_html_()
    (page,) = re.fullmatch(r'<iframe [^>]* sandbox [^>]*srcdoc="([^"<]*)"></iframe>', frame).groups()
    assert html.unescape(page) == post.report().html
    assert "<script" not in post.report().html


def test_changed_rows_are_not_drawn(noisy):
    _, y, se = noisy(300)
    post = tw.denoise(y, sigma=se)
    y[0] += 1
    assert post._repr_html_() is None
    with pytest.raises(ValueError, match=r"^y has been changed"):
        post.report()


@pytest.mark.parametrize(("progress", "is_shown"), [(True, True), (False, False), (None, False)])
def test_a_long_fit_shows_a_bar_if_someone_is_watching(progress, is_shown, noisy, capsys, monkeypatch):
    monkeypatch.setattr(_progress, "DELAY", 0)
    _, y, se = noisy(4_000, 4)
    tw.fit(y, sigma=se, threads=1, progress=progress)
    assert ("tweedie [00:0" in capsys.readouterr().err) == is_shown
