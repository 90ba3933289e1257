"""What files cost, on the terminal: as in `wc`, the numbers come first and the name last."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from tokwb.analysis.token_counts import ModelTokens, TokenCounts
from tokwb.corpus.reading import display_name
from tokwb.text.notation import printable
from tokwb.views.pieces import visible
from tokwb.views.terminal import GAP, HEADING, make_table, print_heading, print_lines, print_table

_LONGEST_WORD = 60


def print_token_counts(console: Console, counts: TokenCounts) -> None:
    """Written directly and not as a table, since there may be very many files."""
    first = counts.models[0]
    columns = [_column(model) for model in counts.models]
    names = ["file", *(printable(display_name(row.file)) for row in first.files), "total", "cost"]
    header, *lines = ((" " * GAP).join(row) for row in zip(*columns, names, strict=False))
    print_lines(console, [Text(header, HEADING)])
    console.file.writelines(line + "\n" for line in lines)
    for model in counts.models:
        if model.words:
            print_heading(console, f"The words that cost {model.name} most")
            rows: Iterable[list[str | Text]] = (
                [f"{it.tokens:,}", f"{it.count:,}", f"{it.tokens // it.count:,}", _short(it.word)]
                for it in model.words
            )
            headers = ["tokens", "times", "each", "word"]
            print_table(console, make_table(headers, rows, numeric=[0, 1, 2]))


def _column(model: ModelTokens) -> list[str]:
    cells = [printable(model.name), *(f"{row.tokens:,}" for row in model.files)]
    cells.append(f"{model.tokens:,}")
    if model.cost is not None:
        cells.append(f"{model.cost:,.2f}" if model.cost >= 1 else f"{model.cost:.6f}")
    width = max(map(len, cells))
    return [cell.rjust(width) for cell in cells]


def _short(word: str) -> Text:
    return Text(visible(word[:_LONGEST_WORD]) + "…" * (len(word) > _LONGEST_WORD))
