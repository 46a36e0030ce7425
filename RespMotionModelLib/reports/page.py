"""One self-contained HTML page. All text is escaped, and pictures are embedded."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from .. import __version__

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 1050px; margin: 2em auto; padding: 0 1em }
h2 { margin-top: 1.8em; border-bottom: 1px solid #ccd3dc }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .8em; text-align: right; border-bottom: 1px solid #e4e8ee }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
img { max-width: 100%; display: block; margin: 1em 0 }
.verdict { padding: .5em .8em; border: 2px solid #1d7a46; font-weight: 600 }
.verdict.failed { border-color: #b3261e; color: #b3261e }
.signature { display: flex; gap: 2em; margin-top: 3.5em; break-inside: avoid }
.signature span { flex: 1; border-top: 1px solid }
footer { margin-top: 3em; color: #667 }
@page { margin: 12mm }
@media print {
  body { font-size: 8pt; line-height: 1.25; margin: 0; padding: 0 }
  h1 { font-size: 13pt; margin: 0 }
  h2 { font-size: 10pt; margin: .7em 0 0; break-after: avoid }
  p, img { margin: .4em 0 }
  th, td { padding: .1em .6em }
  tr, img { break-inside: avoid }
  footer { margin-top: 1em }
}
"""


class Page:
    def __init__(self, title: str) -> None:
        self._title, self._parts = escape(title), list[str]()

    def section(self, heading: str, text: str) -> None:
        self._parts.append(f"<h2>{escape(heading)}</h2>\n<p>{escape(text)}</p>")

    def verdict(self, text: str, *, passed: bool) -> None:
        self._parts.append(f'<p class="verdict{"" if passed else " failed"}">{escape(text)}</p>')

    def signature(self) -> None:
        """Lines to fill in by hand."""
        self._parts.append('<div class="signature"><span>Name</span><span>Signature</span><span>Date</span></div>')

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        lines = ["".join(f"<th>{escape(cell)}</th>" for cell in header)]
        lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows]
        self._parts.append("<table>\n" + "\n".join(f"<tr>{line}</tr>" for line in lines) + "\n</table>")

    def picture(self, content: bytes, description: str, kind: str = "png") -> None:
        self._parts.append(
            f'<img alt="{escape(description)}" src="data:image/{kind};base64,{base64.b64encode(content).decode()}">'
        )

    def html(self) -> str:
        head = f'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<title>{self._title}</title>'
        footer = f"<footer>RespMotionModel {__version__}. For research; not a medical device.</footer>\n</html>\n"
        return "\n".join([head, f"<style>{_STYLE}</style>", f"<h1>{self._title}</h1>", *self._parts, footer])


def number(value: float, digits: int = 2) -> str:
    return f"{value:.{digits}f}" if np.isfinite(value) else "not measured"
