"""A trace as one page to step through. It needs no other file, and runs no script.

Each slide follows a hidden radio button, and shows while that is checked. So the browser itself
supplies the arrow keys, and a label is a button.
"""

from collections.abc import Iterable
from html import escape
from importlib.resources import files
from string import Template

from tokwb.algorithms.table import algorithm_of
from tokwb.analysis.tracing import Trace
from tokwb.views.pieces import standing_alone
from tokwb.views.terminal import counted
from tokwb.views.trace import Slide, marked_pieces, slides

_WORDS_SHOWN = 100


def html_trace(trace: Trace) -> str:
    """The steps of `trace` as a page, one at a time."""
    every = list(slides(trace))
    page = Template(files(__package__).joinpath("trace_page.html").read_text(encoding="utf-8"))
    return page.substitute(
        algorithm=escape(algorithm_of(trace.algo).title),
        slides="\n".join(_slide(slide, at, len(every)) for at, slide in enumerate(every, 1)),
    )


def _slide(slide: Slide, number: int, total: int) -> str:
    def button(text: str, target: int) -> str:
        is_live = 1 <= target <= total and target != number
        return f'<label for="s{target}">{text}</label>' if is_live else f"<span>{text}</span>"

    buttons = [("First", 1), ("Back", number - 1), ("Next", number + 1), ("Last", total)]
    listed = _pieces((standing_alone(piece), False) for piece in slide.listed)
    return (
        f'<input type="radio" name="slide" id="s{number}" aria-label="{escape(slide.title)}"'
        f"{' checked autofocus' * (number == 1)}>\n<section>"
        f"<nav>{''.join(button(*each) for each in buttons)}<small>{number} of {total}</small></nav>"
        f"<h2>{escape(slide.title)}</h2><p>{escape(slide.note)}</p>"
        f'<p class="pieces">{listed}</p>'
        f'<div class="columns">{_words(slide)}{_table(slide)}</div></section>'
    )


def _pieces(pieces: Iterable[tuple[str, bool]]) -> str:
    return "".join(
        f'<bdi class="marked">{escape(piece)}</bdi>' if is_marked else f"<bdi>{escape(piece)}</bdi>"
        for piece, is_marked in pieces
    )


def _words(slide: Slide) -> str:
    items = [
        f'<li class="pieces"><small>{word.count:,} ×</small>'
        f"{_pieces(marked_pieces(word, slide.pair))}</li>"
        for word in slide.words[:_WORDS_SHOWN]
    ]
    if (left_out := len(slide.words) - _WORDS_SHOWN) > 0:
        items.append(f"<li>and {counted(left_out, 'more word')}</li>")
    return f"<ul>{''.join(items)}</ul>" if items else ""


def _table(slide: Slide) -> str:
    if not slide.rows:
        return ""
    head = "".join(f"<th>{escape(header)}</th>" for header in slide.headers)
    rows = "".join(
        ('<tr class="marked">' if is_marked else "<tr>")
        + "".join(f"<td>{escape(cell)}</td>" for cell in cells)
        + "</tr>"
        for cells, is_marked in slide.rows
    )
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead>{rows}</table></div>'
