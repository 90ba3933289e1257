"""A comparison on the terminal: a row for each model, and a column for each word.

                furiously      tricycles       tokens
en-bpe-20k      _fur iously    _t ric y cles        6
en-unigram-20k  _fur ious ly   _tri cycle s         6
differ          ^^^^^^^^^^^^   ^^^^^^^^^^^^^
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from tokwb.analysis.comparison import Comparison, Segmentation, disputed_tokens
from tokwb.text.notation import printable, show
from tokwb.tokenizer.protocol import Span
from tokwb.views import terminal
from tokwb.views.terminal import FAINT_SHADES, SHADES
from tokwb.views.text import is_mark, standing_alone, visible
from tokwb.vocabulary import Kind

WORD_GAP = 3
WIDEST_WORD = 40
"""A wider run, such as a sentence without spaces, is lined up wherever every model cuts it."""

# A word takes the one space before it. Other white space stands by itself.
_WORD = re.compile(r" ?\S+|(?:(?! \S)\s)+")
LOSSY_MARK = "*"
_DIFFER = "differ"
_HEADING, _MUTED, _NOTABLE = map(Style.parse, (terminal.HEADING, terminal.MUTED, terminal.NOTABLE))
_UNKNOWN = Style(color="red", bold=True)
_SPACE, _LINE_END = Segment(" "), Segment.line()
_SEGMENTS_AT_ONCE = 1000

Line = list[Segment]
"""rich's tables cannot wrap rows together, and its `Text` is slow for a hundred thousand cells."""


class _StyledCell(NamedTuple):
    segments: Line
    width: int


class _WordColumn(NamedTuple):
    cells: list[_StyledCell]
    """The text, and under it each model's pieces."""
    width: int
    gap: int
    """Blank cells before it."""
    differs: bool


def print_comparison(console: Console, comparison: Comparison) -> None:
    lines = comparison_lines(comparison, console.width)
    segments = (segment for line in lines for segment in (*line, _LINE_END))
    while some := list(islice(segments, _SEGMENTS_AT_ONCE)):
        console.print(Segments(some), crop=False)


def comparison_lines(comparison: Comparison, width: int) -> Iterator[Line]:
    names = [printable(row.name) for row in comparison.models]
    if max(map(cell_len, names)) > width // 2:  # they would leave no room for the text
        yield from ([Segment(f"#{number}: {name}")] for number, name in enumerate(names, 1))
        names = [f"#{number}" for number in range(1, len(names) + 1)]
    margin = max(map(cell_len, [*names, _DIFFER])) + terminal.GAP
    totals = _totals(comparison)
    room = max(1, width - margin - totals.gap - totals.width)
    blocks = _wrap(_Layout(comparison, room).words(), room)
    block = next(blocks)
    for following in blocks:
        yield from _block_lines(block, names, margin)
        yield []
        block = following
    yield from _block_lines([*block, totals], names, margin)
    if not all(row.round_trips for row in comparison.models):
        yield [Segment(f"{LOSSY_MARK} does not decode back to the text", _NOTABLE)]


class _Layout:
    """Cuts a comparison into columns of at most `room` cells, at the best places that do it."""

    def __init__(self, comparison: Comparison, room: int) -> None:
        self._text = text = comparison.text
        self._room = room
        self._disputed = disputed_tokens(comparison)
        self._rows = list(map(_styled_pieces, comparison.models, self._disputed))
        self._starts = [
            list(accumulate((min(start, len(text) - 1) for start, _ in row.spans), max))
            for row in comparison.models
        ]
        """Where each token starts: in order and inside the text, whatever a library reports."""

        spans = (span for row in comparison.models for span in row.spans)
        inside_a_token = {at for start, end in spans for at in range(start + 1, end)}
        characters = [at for at, char in enumerate(text) if not is_mark(char)]
        token_starts = {start for starts in self._starts for start in starts}
        after_its_space = {at for at in token_starts if at > 0 and text[at - 1] == " " != text[at]}
        agreed = token_starts - inside_a_token - after_its_space
        self._cuts = (
            [word.start() for word in _WORD.finditer(text) if word.start() not in inside_a_token],
            [at for at in characters if at in agreed],
            sorted(token_starts),
            characters,
        )
        """From the best places to the worst: between words, where every model cuts, where some
        model cuts, and anywhere."""

    def words(self) -> Iterator[list[_WordColumn]]:
        """The columns of each word: one, unless the word is too wide."""
        for word in self._divided((0, len(self._text)), 0) if self._text else ():
            yield list(self._columns(word, 0, WORD_GAP))

    def _divided(self, span: Span, level: int) -> Iterator[Span]:
        """`span`, cut at each place in `_cuts[level]`."""
        (start, end), cuts = span, self._cuts[level]
        return pairwise([start, *cuts[bisect_left(cuts, start + 1) : bisect_left(cuts, end)], end])

    def _columns(self, span: Span, level: int, gap: int) -> Iterator[_WordColumn]:
        """The tokens that start in `span` as one column, or as several if that is too wide."""
        start, end = span
        tokens = [slice(bisect_left(row, start), bisect_left(row, end)) for row in self._starts]
        cells = [_heading(self._text[start:end])]
        cells += (_cell(*row[its]) for row, its in zip(self._rows, tokens, strict=True))
        width = max(1, *(cell.width for cell in cells))
        widest = self._room if level else min(self._room, WIDEST_WORD)
        if width <= widest or level + 1 == len(self._cuts):
            differs = any(any(row[its]) for row, its in zip(self._disputed, tokens, strict=True))
            yield _WordColumn(cells, width, gap, differs)
            return
        for number, part in enumerate(self._divided(span, level + 1)):
            yield from self._columns(part, level + 1, 1 if number else gap)


def _styled_pieces(row: Segmentation, disputed: list[bool]) -> list[Segment]:
    def style(token: int) -> Style:
        if row.kinds[token] == Kind.UNKNOWN:
            return _UNKNOWN
        return (SHADES if disputed[token] else FAINT_SHADES)[token % 2]

    return [Segment(standing_alone(piece), style(at)) for at, piece in enumerate(row.pieces)]


def _cell(*parts: Segment) -> _StyledCell:
    """`parts`, with a space between each two."""
    segments = [_SPACE] * (2 * len(parts) - 1)
    segments[::2] = parts
    return _StyledCell(segments, sum(cell_len(segment.text) for segment in segments))


def _heading(text: str) -> _StyledCell:
    """A word as it was written. White space by itself would be invisible, so it is spelled out."""
    if text.isspace():
        return _cell(Segment(show(text.encode()), _MUTED))
    return _cell(Segment(standing_alone(visible(text.removeprefix(" "))), _HEADING))


def _totals(comparison: Comparison) -> _WordColumn:
    counts = [f"{len(row.ids):,}" for row in comparison.models]
    width = max(map(len, [*counts, "tokens"]))
    cells = [_cell(Segment("tokens".rjust(width), _MUTED))]
    for count, row in zip(counts, comparison.models, strict=True):
        mark = [] if row.round_trips else [Segment(LOSSY_MARK, _NOTABLE)]
        cells.append(_cell(Segment(count.rjust(width)), *mark))
    return _WordColumn(cells, max(cell.width for cell in cells), WORD_GAP, differs=False)


def _wrap(words: Iterator[list[_WordColumn]], room: int) -> Iterator[list[_WordColumn]]:
    """Fill lines with columns. Only a word that no line could hold is broken."""
    block: list[_WordColumn] = []
    used = 0
    for word in words:
        width = sum(column.gap + column.width for column in word)
        for number, column in enumerate(word):
            whole = number == 0 and width - column.gap <= room
            if used and used + (width if whole else column.gap + column.width) > room:
                yield block
                block, used = [], 0
            block.append(column)
            used += column.width + (column.gap if used else 0)
    yield block


def _block_lines(block: list[_WordColumn], names: list[str], margin: int) -> Iterator[Line]:
    for row, name in enumerate(["", *names]):
        yield _line(Segment(name), margin, block, [column.cells[row] for column in block])
    if any(column.differs for column in block):
        marks = (Segment("^" * column.width * column.differs, _NOTABLE) for column in block)
        cells = [_StyledCell([mark], len(mark.text)) for mark in marks]
        yield _line(Segment(_DIFFER, _MUTED), margin, block, cells)


def _line(label: Segment, margin: int, block: list[_WordColumn], cells: list[_StyledCell]) -> Line:
    line = [label]
    blank = margin - label.cell_length - block[0].gap
    for column, cell in zip(block, cells, strict=True):
        blank += column.gap
        if cell.width:
            line += [Segment(" " * blank), *cell.segments]
            blank = 0
        blank += column.width - cell.width
    return line
