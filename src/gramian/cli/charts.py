"""Small charts as inline SVG and HTML. All text passes through `escape`."""

import math
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import numpy as np

_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _MARGIN = 560, 330, 76, 46, 16


def grid(
    corner: str, rows: Sequence[Any], columns: Sequence[Any], texts: Any, shades: np.ndarray, marked: Any = None
) -> str:
    """A table whose cells are shaded from 0 to 1, or left blank at NaN."""

    def cell(i: int, j: int) -> str:
        if np.isnan(shades[i, j]):
            return "<td></td>"
        style = f"background:rgba(20,90,170,{shades[i, j]:.2f})" + (";color:#fff" if shades[i, j] > 0.6 else "")
        return f'<td style="{style}"{" class=best" * ((i, j) == marked)}>{escape(texts[i][j])}</td>'

    head = "".join(f"<th>{escape(str(each))}</th>" for each in (corner, *columns))
    body = (
        f"<tr><th>{escape(str(row))}</th>{''.join(cell(i, j) for j in range(len(columns)))}</tr>"
        for i, row in enumerate(rows)
    )
    return f"<div class=wide><table class=grid><tr>{head}</tr>{''.join(body)}</table></div>"


def plot(
    x: np.ndarray, y: np.ndarray, titles: tuple[str, str], level: tuple[float, str], joined: bool, logarithmic: bool
) -> str:
    """Points or a line, with a dashed and labelled level."""
    y, height = (np.log10(np.maximum(each, 1e-300)) if logarithmic else each for each in (y, np.array(level[0])))
    across, x_ticks = _axis(x, _LEFT, _WIDTH - _MARGIN, False)
    up, y_ticks = _axis(np.append(y, height), _HEIGHT - _BOTTOM, _MARGIN, logarithmic)
    parts = [f'<path class=rule d="M{_LEFT} {up(t):.0f}H{_WIDTH - _MARGIN}"/>' for t in y_ticks]
    parts += [_text(_LEFT - 6, up(t) + 4, f"1e{t:.0f}" if logarithmic else _tick(t), "end") for t in y_ticks]
    parts += [_text(across(t), _HEIGHT - _BOTTOM + 18, _tick(t)) for t in x_ticks]
    points = [(f"{across(a):.1f}", f"{up(b):.1f}") for a, b in zip(x, y, strict=True)]
    if joined:
        parts.append(f'<polyline points="{" ".join(map(",".join, points))}"/>')
    parts += [f'<circle cx="{a}" cy="{b}" r="2.2"/>' for a, b in points]
    parts.append(f'<path class=level d="M{_LEFT} {up(height):.0f}H{_WIDTH - _MARGIN}"/>')
    parts += [_text(_LEFT + 4, up(height) - 5, level[1], "start"), _text((_LEFT + _WIDTH) / 2, _HEIGHT - 6, titles[0])]
    parts.append(f'<g transform="rotate(-90)">{_text((_BOTTOM - _HEIGHT) / 2, 12, titles[1])}</g>')
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role=img aria-label="{escape(titles[1])}">{"".join(parts)}</svg>'


def _axis(values: np.ndarray, start: float, end: float, whole: bool) -> tuple[Callable[[Any], float], np.ndarray]:
    low, span = float(values.min()), float(np.ptp(values)) or abs(float(values[0])) or 1.0
    low, span = low - span / 20, span * 1.1
    unit = 10 ** math.floor(math.log10(span / 6))
    step = max(next(unit * k for k in (1, 2, 5, 10) if span / (unit * k) <= 6), whole)
    ticks = np.arange(math.ceil(low / step), math.floor((low + span) / step) + 1) * step
    return lambda value: start + (end - start) * float(value - low) / span, ticks


def _tick(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.4g}"


def _text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'
