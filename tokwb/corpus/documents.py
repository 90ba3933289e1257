"""Corpora as documents: lines, whole files, JSON Lines and Parquet."""

import json
import os
from collections.abc import Iterator

from tokwb.corpus.read_options import ReadOptions
from tokwb.corpus.reading import OnBytes, check_record_size, line_place, open_text, read_lines
from tokwb.errors import TokwbError, import_extra
from tokwb.limits import MAX_RECORD_CHARACTERS
from tokwb.runtime.files import StrPath, has_suffix
from tokwb.text.normalizing import check_text

_JSON_LINES = (".jsonl", ".ndjson")
_PARQUET = (".parquet",)


def holds_records(path: StrPath) -> bool:
    return has_suffix(path, *_JSON_LINES, *_PARQUET)


def read_documents(
    path: StrPath, options: ReadOptions, on_bytes: OnBytes | None = None
) -> Iterator[str]:
    """Stream one file's documents. A blank line of a text file is an empty document."""
    if has_suffix(path, *_JSON_LINES):
        return _json_documents(path, options, on_bytes)
    if has_suffix(path, *_PARQUET):
        return _parquet_documents(path, options.text_field, on_bytes)
    if options.whole_files:
        return _whole_file(path, options.encoding, on_bytes)
    return read_lines(path, options.encoding, on_bytes)


def _whole_file(path: StrPath, encoding: str, on_bytes: OnBytes | None) -> Iterator[str]:
    with open_text(path, encoding, keep_line_ends=True, on_bytes=on_bytes) as file:
        text = file.read(MAX_RECORD_CHARACTERS + 1)
    check_record_size(text, path, 1)
    yield text  # a BOM stays, so that decoding gives the file back exactly


def _json_documents(path: StrPath, options: ReadOptions, on_bytes: OnBytes | None) -> Iterator[str]:
    for number, line in enumerate(read_lines(path, options.encoding, on_bytes), 1):
        if not line.strip():
            continue
        place = line_place(path, number)
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too deeply nested, or too long a number")
            raise TokwbError(f"{place}: not JSON ({cause}); a line must hold one object") from None
        if not isinstance(record, dict):
            raise TokwbError(f"{place}: not a JSON object; a line must hold one")
        if options.text_field not in record:
            raise _missing_field(place, options.text_field, list(record))
        check_text(record[options.text_field], f"{place}: the field {options.text_field!r}")
        yield record[options.text_field]


def _parquet_documents(path: StrPath, field: str, on_bytes: OnBytes | None) -> Iterator[str]:
    parquet = import_extra("pyarrow.parquet", extra="parquet", purpose="Reading Parquet")
    from pyarrow import ArrowException

    try:
        with parquet.ParquetFile(path) as table:
            if field not in table.schema_arrow.names:
                raise _missing_field(os.fspath(path), field, table.schema_arrow.names)
            row = 0
            for batch in table.iter_batches(batch_size=1024, columns=[field]):
                for text in batch.column(0).to_pylist():
                    row += 1
                    check_text(text, f"{path}, row {row}: the field {field!r}")
                    yield text
                if on_bytes:
                    on_bytes(os.path.getsize(path) * len(batch) // table.metadata.num_rows)
    except (ArrowException, OSError, UnicodeError) as error:
        raise TokwbError(f"cannot read {path} as Parquet: {error}") from error


def _missing_field(place: str, field: str, fields: list[str]) -> TokwbError:
    known = ", ".join(repr(name[:60]) for name in fields[:20]) or "none"
    return TokwbError(f"{place}: no field {field!r}; it has {known}. Choose one with --field")
