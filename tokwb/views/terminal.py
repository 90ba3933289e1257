"""The console, tables and number formats that every terminal view is drawn with.

Nothing here reads text as markup, and nothing is cut to fit. Text from outside (a file name, a
model's name) should still go through `printable`, and pieces through the shown notation; `plain`
and `make_table` do the former themselves.
"""

import os
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

from rich.console import Console
from rich.text import Text

from tokwb.text.notation import printable

if TYPE_CHECKING:
    from rich.table import Table

Cell = str | Text

HEADING = "bold"
MUTED = "dim"
NOTABLE = "yellow"
GAP = 2
"""Blank cells between two columns."""

_UNLIMITED_WIDTH = 100_000


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # rich would exit with 1; the command line ends quietly instead.
        raise BrokenPipeError


def make_console(file: TextIO | None = None, *, width: int | None = None) -> Console:
    """A console on standard output. `NO_COLOR` takes colour away, and a pipe gets no styles.

    A pipe or a file has no edge, so lines are not wrapped there unless `COLUMNS` says so.
    """
    file = file or sys.stdout
    if width is None and not file.isatty() and not os.environ.get("COLUMNS", "").isdigit():
        width = _UNLIMITED_WIDTH
    return _Console(file=file, width=width, markup=False, emoji=False, highlight=False)


def plain(cell: Cell, style: str = "") -> Text:
    """A string as it stands, with whatever a terminal would obey spelled out."""
    return cell if isinstance(cell, Text) else Text(printable(cell), style)


def make_table(
    headers: Sequence[Cell],
    rows: Iterable[Sequence[Cell]] = (),
    *,
    numeric: Collection[int] = (),
) -> "Table":
    """A borderless table. A cell too wide for its column goes on in the next line.

    The columns at the positions in `numeric` are set flush right. Empty `headers` are not drawn.
    """
    from rich.table import Table

    table = Table(
        box=None,
        padding=(0, GAP, 0, 0),
        pad_edge=False,
        header_style=HEADING,
        show_header=any(headers),
    )
    for position, header in enumerate(headers):
        justify_right = position in numeric
        table.add_column(
            plain(header), justify="right" if justify_right else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(plain, row))
    return table


def print_table(console: Console, table: "Table") -> None:
    """Print `table` with no blanks at the ends of its lines.

    rich would squeeze a column to nothing on a narrow terminal. Rather than lose it, the table
    is then drawn wider than the terminal.
    """
    least_width = len(table.columns) * (GAP + 4)
    options = console.options.update_width(max(console.width, least_width))
    lines = []
    for segments in console.render_lines(table, options, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        lines.append(line)
    print_lines(console, lines)


def print_lines(console: Console, lines: Iterable[Text]) -> None:
    """Print lines that are laid out already, neither wrapped nor cropped."""
    for line in lines:
        console.print(line, soft_wrap=True)


def print_heading(console: Console, heading: str) -> None:
    """Open a new section, after a blank line."""
    console.print()
    console.print(plain(heading, HEADING))


def percent(share: float) -> str:
    """`0.256` is `25.6%`. Only none is `0.0%`, and only all is `100.0%`."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def counted(number: int, noun: str) -> str:
    """`1 token`, `1,200 tokens`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
