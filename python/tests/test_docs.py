"""Every example in the manual and the docstrings runs."""

import doctest
import re
from pathlib import Path

import pytest

import tweedie_eb as tw
import tweedie_eb.dask
import tweedie_eb.sklearn

ROOT = Path(__file__).resolve().parents[2]
BLOCKS = [
    pytest.param(block, id=f"{page}:{number}")
    for page in ["README.md", "docs/python.md"]
    for number, block in enumerate(
        re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)
    )
]


@pytest.mark.parametrize("block", BLOCKS)
def test_manual(block, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    exec(block, {"__name__": "__main__"})


@pytest.mark.parametrize("module", [tw, tweedie_eb.dask, tweedie_eb.sklearn])
def test_docstrings(module):
    failed, attempted = doctest.testmod(module)
    assert (failed, attempted > 0) == (0, True)


def test_the_wheel_is_typed():
    assert {"py.typed", "_native.pyi"} <= {file.name for file in Path(tw.__file__).parent.iterdir()}
