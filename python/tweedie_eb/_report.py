"""The report: one page that shows whether to trust a result."""

import html
import os

from . import _files


class Report:
    """The page that `Posterior.report` makes. In a notebook it shows itself."""

    html: str
    """The whole page, which has no script and fetches nothing."""

    def __init__(self, page: str) -> None:
        """Not for users: call `Posterior.report`."""
        self.html = page

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page to a file."""
        _files.write(path, self.html)

    def _repr_html_(self) -> str:
        # In a frame, the page's style and the notebook's cannot touch each other.
        look = 'width="100%" height="700" style="border: 0; resize: vertical"'
        return f'<iframe title="Denoising report" sandbox {look} srcdoc="{html.escape(self.html)}"></iframe>'

    def __repr__(self) -> str:
        return f"<tweedie_eb.Report of {len(self.html):,} characters>"
