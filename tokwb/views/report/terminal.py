"""An evaluation in a terminal. Overview and verdicts come last, where the eye is when it ends."""

from collections.abc import Iterable, Iterator

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from tokwb.evaluation.records import Evaluation
from tokwb.views.report.findings import Finding, make_findings
from tokwb.views.report.tables import (
    MOST_FILES_APART,
    Cell,
    Table,
    by_file,
    legend,
    make_tables,
    name_parts,
)
from tokwb.views.terminal import (
    GAP,
    HEADING,
    MUTED,
    NOTABLE,
    make_table,
    plain,
    print_heading,
    print_lines,
    print_table,
)

_LEADING = "bold green"


def print_evaluation(console: Console, evaluation: Evaluation) -> None:
    each_file = len(by_file(evaluation)) <= MOST_FILES_APART  # more would not fit on a screen
    tables = make_tables(evaluation, each_file=each_file)
    notes = legend(evaluation, each_file=each_file)
    print_report(console, tables, notes, evaluation.signature, make_findings(evaluation))


def print_report(
    console: Console,
    tables: list[Table],
    legend_lines: Iterable[str],
    signature: str,
    findings: list[Finding],
) -> None:
    for table in sorted(tables, key=lambda table: table.is_overview):
        console.print(plain(table.title, HEADING))
        console.print(plain(table.caption, MUTED))
        _print_figures(console, table)
        console.print()
    for line in legend_lines:
        console.print(plain(line, MUTED))
    print_lines(console, [plain(f"Signature: {signature}", MUTED)])
    if findings:
        print_heading(console, "Verdicts")
        rows = []
        for finding in findings:
            headline = (finding.headline, NOTABLE if finding.is_loss else HEADING)
            rows.append([plain(finding.topic), Text.assemble(headline, " ", finding.evidence)])
        print_table(console, make_table(["", ""], rows))


def _print_figures(console: Console, table: Table) -> None:
    labels = [plain(""), *(plain(row.label) for row in table.rows)]
    figures = [
        list(_aligned([row.cells[position] for row in table.rows]))
        for position in range(len(table.columns))
    ]

    def grouped(heading_width: int) -> list[list[list[Text]]]:
        columns = [
            [_wrapped(heading, max(heading_width, _width(cells))), *cells]
            for heading, cells in zip(table.columns, figures, strict=True)
        ]
        return list(_groups_that_fit(columns, console.width - _width(labels)))

    # Headings are wrapped only as far as that brings more models side by side.
    widths = range(max(map(cell_len, table.columns)), -1, -1)
    for group in min(map(grouped, widths), key=len):
        headers, *rows = zip(labels, *group, strict=True)
        console.print()
        print_table(console, make_table(headers, rows))


def _wrapped(name: str, width: int) -> Text:
    first, *parts = name_parts(name)
    lines = [first]
    for part in parts:
        if cell_len(lines[-1] + part) > width:
            lines.append("")
        lines[-1] += part
    return Text("\n").join(map(plain, lines))


def _aligned(cells: list[Cell]) -> Iterator[Text]:
    """Values flush right, each with its margin and marks after it."""
    width = max(len(cell.value) for cell in cells)
    for cell in cells:
        style = _LEADING if cell.is_best else NOTABLE if cell.is_loss else ""
        parts = [Text(cell.value.rjust(width), style), Text(cell.margin, MUTED), Text(cell.marks)]
        yield Text(" ").join(filter(None, parts))


def _groups_that_fit(columns: list[list[Text]], room: int) -> Iterator[list[list[Text]]]:
    """Models that do not fit beside the others go on below, so that no figure is broken."""
    group: list[list[Text]] = []
    for column in columns:
        if group and sum(GAP + _width(member) for member in [*group, column]) > room:
            yield group
            group = []
        group.append(column)
    yield group


def _width(column: list[Text]) -> int:
    return max(cell_len(line) for text in column for line in text.plain.split("\n"))
