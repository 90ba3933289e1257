"""Redraw docs/img/compare.svg from what `tokwb compare` prints today.

python tests/benchmarks/draw_compare.py
"""

from html import escape
from pathlib import Path

import tokwb
from tokwb.views.comparison import comparison_lines

TEXT = "furiously pedalling tricycles is completely preposterous"
PICTURE = Path(__file__).parents[2] / "docs" / "img" / "compare.svg"

CELL_WIDTH, LINE_HEIGHT, MARGIN = 8.4, 22, 20
BACKGROUND, FOREGROUND, DIM = "#1b1f27", "#e6e9ef", "#9aa3b2"
COLOURS = {"black": "#000000", "yellow": "#f0cc66", "red": "#ff7b72"}


def run_of_text(text, style, column, row):
    """Each character has its own x, so columns line up in whichever font the reader has."""
    fill = COLOURS[style.color.name] if style and style.color else FOREGROUND
    fill = DIM if style and style.dim else fill
    weight = ' font-weight="bold"' if style and style.bold else ""
    placed = [(column + at, char) for at, char in enumerate(text) if char != " "]
    xs = " ".join(f"{MARGIN + at * CELL_WIDTH:g}" for at, _ in placed)
    y = MARGIN + LINE_HEIGHT * row + 15
    characters = escape("".join(char for _, char in placed))
    return f'<text x="{xs}" y="{y}" fill="{fill}"{weight}>{characters}</text>'


def shade(segment, column, row):
    x, y = MARGIN + column * CELL_WIDTH, MARGIN + LINE_HEIGHT * row + 1
    size = f'width="{segment.cell_length * CELL_WIDTH:g}" height="{LINE_HEIGHT - 3}"'
    return f'<rect x="{x:g}" y="{y}" {size} fill="{segment.style.bgcolor.get_truecolor().hex}"/>'


def draw(text):
    lines = list(comparison_lines(tokwb.compare(text), width=120))
    command = f'$ tokwb compare "{text}"'
    elements, columns = [run_of_text(command, None, 0, 0)], len(command)
    for row, segments in enumerate(lines, 1):
        column = 0
        for segment in segments:
            if segment.style and segment.style.bgcolor:
                elements.append(shade(segment, column, row))
            if segment.text.strip():
                elements.append(run_of_text(segment.text, segment.style, column, row))
            column += segment.cell_length
        columns = max(columns, column)
    width = round(2 * MARGIN + columns * CELL_WIDTH)
    height = 2 * MARGIN + (len(lines) + 1) * LINE_HEIGHT
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" role="img" font-size="14" '
            'font-family="ui-monospace, Menlo, Consolas, DejaVu Sans Mono, monospace" '
            'style="font-variant-ligatures: none">',
            f"<title>{escape(command)}</title>",
            f'<rect width="100%" height="100%" rx="8" fill="{BACKGROUND}"/>',
            *elements,
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    PICTURE.write_text(draw(TEXT), encoding="utf-8")
