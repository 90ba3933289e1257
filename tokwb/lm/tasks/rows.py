"""Tables and JSON Lines as records, each with its place in the file."""

import csv
import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

from tokwb.corpus.csv_records import DELIMITERS, dialect_of
from tokwb.corpus.reading import display_name, line_place
from tokwb.errors import TokwbError
from tokwb.lm.encoders.treebank import bounded_lines
from tokwb.runtime.files import StrPath, has_suffix

JSON_LINES = (".jsonl", ".ndjson")

Row = tuple[str, dict[str, Any]]


def table_rows(path: StrPath, encoding: str, has_header: bool) -> Iterator[Row]:
    """Read CSV or TSV. Without a header, the columns are named by their numbers from 1."""
    header = None
    for place, cells in _cells(path, encoding, has_header):
        if not any(map(str.strip, cells)):
            continue
        if header is None and has_header:
            header = [name.strip() for name in cells]
            continue
        header = header or list(numbered(cells))
        if len(cells) != len(header):
            raise TokwbError(
                f"{place}: {len(cells)} columns, but the first line has {len(header)}; "
                "columns are parted as in the header of a .csv file, and by tabs in others"
            )
        yield place, dict(zip(header, cells, strict=True))


def _cells(path: StrPath, encoding: str, has_header: bool) -> Iterator[tuple[str, list[str]]]:
    """Under another name than .csv and .tsv, a file with no tab has a label and a text per line."""
    if has_suffix(path, ".json", ".parquet", ".xlsx", ".conll", ".conllu"):
        raise TokwbError(
            f"{display_name(path)}: this --task reads TSV, CSV and JSON Lines (.jsonl)"
        )
    lines = bounded_lines(path, encoding)
    first = next(lines, "")
    whole = chain([first], lines)
    if has_suffix(path, ".csv"):
        dialect = dialect_of(first, DELIMITERS["csv"]) if has_header else {"strict": True}
        table = csv.reader((line + "\n" for line in whole), **dialect)
        try:
            yield from ((line_place(path, table.line_num), cells) for cells in table)
        except csv.Error as error:
            raise TokwbError(f"{line_place(path, table.line_num)}: not a table: {error}") from None
    elif has_suffix(path, ".tsv") or "\t" in first:
        for number, line in enumerate(whole, 1):
            yield line_place(path, number), list(map(_unquoted, line.split("\t")))
    else:
        yield display_name(path), ["label", "text"]
        for number, line in enumerate(whole, 1):
            label, _, text = line.strip().partition(" ")
            yield line_place(path, number), [label, text]


def _unquoted(text: str) -> str:
    """In GLUE's files a quotation mark is text, and often has no partner, so `csv` will not do."""
    inside = text[1:-1]
    is_quoted = len(text) > 1 and text[0] == text[-1] == '"' and '"' not in inside.replace('""', "")
    return inside.replace('""', '"') if is_quoted else text


def json_rows(path: StrPath, encoding: str) -> Iterator[Row]:
    for number, line in enumerate(bounded_lines(path, encoding), 1):
        if line.strip():
            place = line_place(path, number)
            yield place, parse_json(line, place)


def parse_json(text: str, place: str) -> dict[str, Any]:
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise TokwbError(f"{place}: not JSON ({error!s:.200})") from None
    if not isinstance(record, dict):
        raise TokwbError(f"{place}: not a JSON object")
    return record


def numbered(cells: list[str]) -> dict[str, str]:
    return {str(number): text for number, text in enumerate(cells, 1)}


def cell(row: dict[str, Any], name: str, place: str, option: str) -> Any:
    """The value under `name`, in any case if there is none in the case given."""
    for column in chain([name], row):
        if column in row and column.lower() == name.lower():
            return row[column]
    known = ", ".join(repr(column[:40]) for column in list(row)[:20])
    raise TokwbError(f"{place}: no column {name!r}; it has {known}. Choose with {option}")
