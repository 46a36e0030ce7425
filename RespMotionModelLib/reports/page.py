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
footer { margin-top: 3em; color: #667 }
"""


class Page:
    def __init__(self, title: str) -> None:
        self._title, self._parts = escape(title), list[str]()

    def section(self, heading: str, text: str) -> None:
        self._parts.append(f"<h2>{escape(heading)}</h2>\n<p>{escape(text)}</p>")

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
