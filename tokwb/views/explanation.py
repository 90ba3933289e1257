"""An explanation on the terminal."""

from rich.console import Console
from rich.text import Text

from tokwb.analysis.explanation import Explanation, MergeStep
from tokwb.text.notation import printable
from tokwb.views.pieces import spaced, standing_alone, visible
from tokwb.views.terminal import (
    HEADING,
    MUTED,
    counted,
    make_table,
    percent,
    print_heading,
    print_table,
)

_BAR_CELLS = 20
_CONTEXT = 12
"""Symbols shown on each side of a boundary."""
_ACCENT = "bold cyan"


def print_explanation(console: Console, explanation: Explanation) -> None:
    about = f"{printable(explanation.model)}, {counted(len(explanation.ids), 'token')}"
    word = Text.assemble((standing_alone(visible(explanation.text)), HEADING), "  ", (about, MUTED))
    console.print(word)
    console.print(Text(spaced(explanation.pieces), _ACCENT))
    if not explanation.ids:
        console.print("The model drops all of this text.")
    elif explanation.splits:
        _print_splits(console, explanation)
        _print_boundaries(console, explanation)
    elif explanation.matches:
        _print_matches(console, explanation)
    else:
        _print_merges(console, explanation)


def _print_merges(console: Console, explanation: Explanation) -> None:
    print_heading(console, "Merges: at each step, the possible one of lowest rank")
    table = make_table(["rank", "merge", "pieces"], numeric=[0])
    table.add_row("", "", Text(spaced(explanation.symbols)))
    for step in explanation.merges:
        merge = Text(spaced([step.left, "+", step.right]))
        table.add_row(f"{step.rank:,}", merge, _after(step))
    print_table(console, table)


def _after(step: MergeStep) -> Text:
    before, joined, after = (
        spaced(step.pieces[: step.position]),
        standing_alone(step.pieces[step.position]),
        spaced(step.pieces[step.position + 1 :]),
    )
    return Text.assemble(before and f"{before} ", (joined, _ACCENT), after and f" {after}")


def _print_splits(console: Console, explanation: Explanation) -> None:
    print_heading(console, "The likeliest splits")
    rows = (
        (
            _probability(split.probability),
            f"{split.score:.2f}",
            Text(spaced(split.pieces), _ACCENT if split.pieces == explanation.pieces else ""),
        )
        for split in explanation.splits
    )
    print_table(console, make_table(["probability", "score", "pieces"], rows, numeric=[0, 1]))


def _print_boundaries(console: Console, explanation: Explanation) -> None:
    if not explanation.boundaries:
        return
    print_heading(console, "How likely each boundary is, over all splits")
    table = make_table(["probability", "boundary", ""], numeric=[0])
    symbols = explanation.symbols
    for at, probability in enumerate(explanation.boundaries, 1):
        sides = symbols[max(0, at - _CONTEXT) : at], symbols[at : at + _CONTEXT]
        left, right = (standing_alone("".join(side)) for side in sides)
        place = Text.assemble(left, (" | ", MUTED), right)
        bar = Text("#" * round(probability * _BAR_CELLS), "cyan")
        table.add_row(_probability(probability), place, bar)
    print_table(console, table)


def _probability(probability: float) -> str:
    """Runners-up are often far behind, and how far is the point."""
    if 0 < probability < 1e-6:
        return "<0.0001%"
    return f"{100 * probability:.1g}%" if 0 < probability < 0.001 else percent(probability)


def _print_matches(console: Console, explanation: Explanation) -> None:
    print_heading(console, "Matches: from the left, the longest piece that fits")
    rows = (
        (spaced([match.rest]), Text(spaced([match.piece]), _ACCENT), spaced(match.shorter))
        for match in explanation.matches
    )
    print_table(console, make_table(["rest of the word", "longest", "shorter"], rows))
    if any(not match.rest.startswith(match.piece) for match in explanation.matches):
        console.print(
            "A word is unknown as a whole if at some point no piece fits, or if too long."
        )
