"""Pieces of HTML for notebooks. All text is escaped."""

from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

ROWS, COLUMNS = 20, 12
"""A larger table is shown by its corners."""


def paragraph(words: str, strong: bool = False) -> str:
    return f"<p><strong>{escape(words)}</strong></p>" if strong else f"<p>{escape(words)}</p>"


def bullets(lines: list[str]) -> str:
    shown = lines[:ROWS] + [f"and {len(lines) - ROWS:,} more"] * (len(lines) > ROWS)
    return f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in shown)}</ul>" if lines else ""


def table(frame: "pd.DataFrame", title: str = "", number: str = "{:.4g}") -> str:
    html = frame.to_html(max_rows=ROWS, max_cols=COLUMNS, float_format=number.format, border=0)
    return (paragraph(title) if title else "") + html


def block(*parts: str) -> str:
    """Wrap the parts, with classes that keep MathJax from reading a name like $a$ as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
