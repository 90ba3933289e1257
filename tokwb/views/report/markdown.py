"""An evaluation as Markdown, to paste into a pull request or a model card."""

import re
from collections.abc import Iterable, Iterator

from tokwb.evaluation.records import Evaluation
from tokwb.views.report.findings import make_findings
from tokwb.views.report.tables import Cell, Table, legend, make_tables

# With `://` and `www.`, which some renderers would turn into links.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#$@]|:(?=//)|(?<=www)\.")


def markdown_report(evaluation: Evaluation) -> str:
    """The verdicts and tables of `evaluation`."""
    blocks = []
    if findings := make_findings(evaluation):
        lines = (f"- {f.topic}: **{_text(f.headline)}** {_text(f.evidence)}" for f in findings)
        blocks += ["## Verdicts", "\n".join(map(str.rstrip, lines))]
    for table in make_tables(evaluation):
        blocks += [f"## {_text(table.title)}", _text(table.caption), "\n".join(_lines(table))]
    blocks += [" ".join(map(_text, legend(evaluation))), f"Signature: `{evaluation.signature}`"]
    return "\n\n".join(blocks) + "\n"


def _lines(table: Table) -> Iterator[str]:
    yield _line(["", *map(_text, table.columns)])
    yield _line(["---", *["---:"] * len(table.columns)])
    for row in table.rows:
        yield _line([_text(row.label), *map(_cell, row.cells)])


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(cell: Cell) -> str:
    value = f"**{_text(cell.value)}**" if cell.is_best else _text(cell.value)
    return " ".join(filter(None, [value, cell.margin, _text(cell.marks)]))


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
