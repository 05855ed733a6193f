"""Draws ratios as horizontal bars."""

import math
from collections.abc import Mapping
from html import escape

COLOURS = ["#1f6fb4", "#e8963a", "#4c9f70", "#8b6bb8"]
LEFT, PLOT, RIGHT, TOP, BAR, GAP = 190, 480, 50, 62, 10, 7


def ratio_chart(title: str, series: Mapping[str, Mapping[str, float]]) -> str:
    """SVG with a bar for each name of each series, and a line at 1."""
    names = list(next(iter(series.values())))
    ticks = math.ceil(4 * max(1, *(max(ratios.values()) for ratios in series.values())))
    pitch = BAR * len(series) + GAP
    width, bottom = LEFT + PLOT + RIGHT, TOP + pitch * len(names)

    def x(ratio: float) -> float:
        return round(LEFT + PLOT * ratio * 4 / ticks, 1)

    def text(at: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{at}" y="{y}" {style}>{escape(words)}</text>'

    def bar(at: float, y: float, size: float, index: int) -> str:
        colour = COLOURS[index % len(COLOURS)]
        return f'<rect x="{at}" y="{y}" width="{size:.1f}" height="{BAR - 1}" fill="{colour}"/>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 26}"'
        ' font-family="sans-serif" font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, 22, title, 'font-size="14" font-weight="bold"'),
    ]
    for tick in range(ticks + 1):
        stroke = "#222" if tick == 4 else "#ddd"
        parts.append(f'<path d="M{x(tick / 4)} {TOP - 5}V{bottom}" stroke="{stroke}"/>')
        parts.append(text(x(tick / 4), bottom + 16, f"{tick / 4:g}", 'text-anchor="middle"'))
    for row, name in enumerate(names):
        parts.append(text(LEFT - 8, TOP + (row + 0.5) * pitch, name, 'text-anchor="end"'))
    for index, (label, ratios) in enumerate(series.items()):
        parts += [bar(LEFT + 110 * index, 35, BAR, index), text(LEFT + 110 * index + 15, 44, label)]
        for row, name in enumerate(names):
            y, end = TOP + row * pitch + index * BAR, x(ratios[name])
            parts.append(bar(LEFT, y, end - LEFT, index))
            parts.append(text(end + 4, y + BAR - 2, f"{ratios[name]:.2f}", 'font-size="9"'))
    return "\n".join([*parts, "</svg>\n"])
