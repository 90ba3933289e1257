"""CSV and TSV as records, quoted as spreadsheets and pandas write them."""

import csv
from collections.abc import Iterator
from typing import Any, TextIO

from tokwb.corpus.fields import Fault, Records, missing_field
from tokwb.corpus.reading import BOM, check_record_size, line_place
from tokwb.errors import TokwbError
from tokwb.limits import MAX_RECORD_CHARACTERS

DELIMITERS = {"csv": ",;\t", "tsv": "\t"}


def csv_rows(file: TextIO, name: str, field: str, delimiters: str) -> Records:
    """Read the header at once, and give the rows. It is cut at the delimiter that finds `field`."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
    lines = _Lines(file, name)
    if not (header := next(filter(lambda line: line.strip("\r\n " + delimiters), lines), "")):
        return iter(())
    dialect = dialect_of(header, delimiters, field)
    if field not in (names := _column_names(header, dialect["delimiter"])):
        raise TokwbError(f"{line_place(name, lines.number)}: {missing_field(field, names).cause}")
    return _rows(lines, dialect, names, field)


def dialect_of(header: str, delimiters: str, field: str | None = None) -> dict[str, Any]:
    """Options for `csv.reader`. A space after the delimiter is text, unless the header has one."""
    names_by = {delimiter: _column_names(header, delimiter) for delimiter in delimiters}
    delimiter = max(delimiters, key=lambda it: (field in names_by[it], len(names_by[it])))
    return {"delimiter": delimiter, "skipinitialspace": f"{delimiter} " in header, "strict": True}


def _rows(lines: "_Lines", dialect: dict[str, Any], names: list[str], field: str) -> Records:
    rows, column, delimiter = csv.reader(lines, **dialect), names.index(field), dialect["delimiter"]
    while True:
        number = lines.start_row()
        try:
            cells = next(rows)
        except StopIteration:
            return
        except csv.Error as error:
            cause = str(error).replace("\t", "tab")
            yield number, Fault(f'bad quoting ({cause}); quote the cell, and double each " in it')
            continue
        if not "".join(cells).strip():
            continue
        if len(cells) <= column or any(map(str.strip, cells[len(names) :])):
            cause = f"{len(cells):,} cells under a header of {len(names):,}"
            yield number, Fault(f"{cause}; a cell that holds {delimiter!r} needs quotation marks")
        else:
            yield number, {field: cells[column]}


def _column_names(header: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([header], delimiter=delimiter, skipinitialspace=True))
    return list(map(str.strip, cells))


class _Lines(Iterator[str]):
    """A file's lines with their ends, numbered, and held to the limit for one row."""

    def __init__(self, file: TextIO, name: str) -> None:
        self._file, self._name = file, name
        self.number = 0
        self.start_row()

    def start_row(self) -> int:
        """The number of the line that the next row starts on."""
        self._row_start, self._row_size = self.number + 1, 0
        return self._row_start

    def __next__(self) -> str:
        if not (line := self._file.readline(MAX_RECORD_CHARACTERS + 1 - self._row_size)):
            raise StopIteration
        self.number += 1
        self._row_size += len(line)
        check_record_size(self._row_size, self._name, self._row_start)
        return line.removeprefix(BOM) if self.number == 1 else line
