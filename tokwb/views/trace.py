"""A trace as slides, and those on the terminal. `trace_page.py` draws the same slides in HTML."""

from collections.abc import Iterator
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from tokwb.algorithms.shared.tracing import TracedWord, TraceStep
from tokwb.analysis.tracing import Trace
from tokwb.views.pieces import spaced, standing_alone
from tokwb.views.terminal import GAP, MUTED, counted, make_table, print_heading, print_table

_WORDS_SHOWN = 12
_ROWS_SHOWN = 8
"""Of the pieces that stay, and again of those that go."""
_LISTED = 40
_ACCENT = "bold cyan"


class Row(NamedTuple):
    cells: list[str]
    is_marked: bool


class Slide(NamedTuple):
    title: str
    note: str
    words: tuple[TracedWord, ...] = ()
    pair: tuple[str, str] | None = None
    """To be marked in the words."""
    headers: tuple[str, ...] = ()
    rows: tuple[Row, ...] = ()
    """The pair that is merged, and the pieces that are pruned, are marked."""
    listed: tuple[str, ...] = ()


def slides(trace: Trace) -> Iterator[Slide]:
    for number, step in enumerate(trace.steps, 1):
        if step.merge:
            yield _merge_slide(number, step, step.merge)
            continue
        if number == 1:
            yield _seeds_slide(step)
        yield _round_slide(number, step)
    note = (
        f"{counted(len(trace.learned), 'piece')} learned, and {_tokens(trace.words)}. "
        f"The same model: tokwb train --algo {trace.algo} --vocab {trace.vocab}"
    )
    yield Slide("Result", note, trace.words, listed=trace.learned)


def _tokens(words: tuple[TracedWord, ...]) -> str:
    return counted(sum(len(word.pieces) * word.count for word in words), "token")


def _merge_slide(number: int, step: TraceStep, merge: tuple[str, str]) -> Slide:
    has_gains = step.pairs[0].gain is not None
    rows = (
        Row(
            [spaced([pair.left, pair.right]), f"{pair.count:,}"]
            + ([] if pair.gain is None else [f"{pair.gain:.2f}"]),
            is_marked=(pair.left, pair.right) == merge,
        )
        for pair in step.pairs
    )
    reason = "that adds most to the log likelihood" if has_gains else "that is most frequent"
    return Slide(
        f"Merge {number}: {spaced([merge[0], '+', merge[1]])}",
        f"The text is {_tokens(step.words)}. The pair {reason} is merged.",
        step.words,
        merge,
        ("pair", "count", "gain") if has_gains else ("pair", "count"),
        tuple(rows),
    )


def _seeds_slide(first_round: TraceStep) -> Slide:
    seeds = sorted(first_round.pieces, key=lambda piece: -piece.probability)
    note = (
        f"{counted(len(seeds), 'piece')}: the characters, and the substrings that end a word or go "
        "on in two ways. Those that cover the most text come first, and start as the likeliest."
    )
    return Slide("Seeds", note, listed=tuple(seed.piece for seed in seeds))


def _round_slide(number: int, step: TraceStep) -> Slide:
    has_losses = any(piece.loss is not None for piece in step.pieces)
    rows = (
        Row(
            [standing_alone(piece.piece), f"{piece.probability:.3g}", f"{piece.expected:.2f}"]
            + ["" if piece.loss is None else f"{piece.loss:.2f}"] * has_losses
            + ["pruned" if piece.pruned else ""],
            is_marked=piece.pruned,
        )
        for piece in step.pieces
    )
    note = f"Log likelihood {step.log_likelihood:,.2f}; the best splits are {_tokens(step.words)}."
    if pruned := sum(piece.pruned for piece in step.pieces):
        order = "the all but unused, then those of least loss" if has_losses else "the least used"
        note += f" Of {len(step.pieces):,} pieces {pruned:,} are pruned: {order}."
    headers = ("piece", "probability", "expected count", *["loss"] * has_losses, "")
    return Slide(f"Round {number}", note, step.words, None, headers, tuple(rows))


def marked_pieces(word: TracedWord, pair: tuple[str, str] | None) -> list[tuple[str, bool]]:
    """Each piece, and whether the merge of `pair` takes it."""
    marks = [False] * len(word.pieces)
    for at in range(len(marks) - 1):
        if not marks[at] and word.pieces[at : at + 2] == pair:
            marks[at] = marks[at + 1] = True
    return list(zip(map(standing_alone, word.pieces), marks, strict=True))


def print_trace(console: Console, trace: Trace) -> None:
    for slide in slides(trace):
        print_heading(console, slide.title)
        console.print(Text(slide.note, MUTED))
        if slide.listed:
            console.print(Text(spaced(slide.listed[:_LISTED]), _ACCENT))
            _print_left_out(console, len(slide.listed) - _LISTED, "piece")
        _print_words(console, slide)
        _print_rows(console, slide)


def _print_words(console: Console, slide: Slide) -> None:
    table = make_table(["", ""], numeric=[0])
    for word in slide.words[:_WORDS_SHOWN]:
        marked = marked_pieces(word, slide.pair)
        pieces = (Text(piece, _ACCENT if is_marked else "") for piece, is_marked in marked)
        table.add_row(f"{' ' * GAP}{word.count:,} x", Text(" ").join(pieces))
    if slide.words:
        print_table(console, table)
        _print_left_out(console, len(slide.words) - _WORDS_SHOWN, "word")


def _print_rows(console: Console, slide: Slide) -> None:
    if not slide.rows:
        return
    table = make_table(slide.headers, numeric=range(1, len(slide.headers)))
    shown = {False: 0, True: 0}
    for cells, is_marked in slide.rows:
        if shown[is_marked] < _ROWS_SHOWN:
            shown[is_marked] += 1
            table.add_row(*(Text(cell, _ACCENT if is_marked else "") for cell in cells))
    print_table(console, table)
    _print_left_out(console, len(slide.rows) - table.row_count, "piece")


def _print_left_out(console: Console, number: int, noun: str) -> None:
    if number > 0:
        console.print(Text(f"{' ' * GAP}and {counted(number, f'more {noun}')}", MUTED))
