"""Tokens on alternate backgrounds, so that they stand apart without a gap."""

from collections.abc import Iterable

from rich.console import Console
from rich.style import Style
from rich.text import Text

from tokwb.views.pieces import standing_alone

# Black on a light colour reads on dark and light terminals alike, and each pair stays a pair on
# one that has only 16 colours.
SHADES = Style.parse("black on sky_blue1"), Style.parse("black on light_goldenrod2")
FAINT_SHADES = Style.parse("black on grey93"), Style.parse("black on grey74")


def has_colour(console: Console) -> bool:
    return console.color_system is not None and not console.no_color


def shaded(pieces: Iterable[str]) -> Text:
    """Shown pieces as running text: only a piece that starts a word has a gap before it."""
    line = Text()
    for position, piece in enumerate(pieces):
        line.append(" " if position and piece.startswith("_") else "")
        line.append(standing_alone(piece), SHADES[position % 2])
    return line
