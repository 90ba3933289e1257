"""Cutting a corpus into shares that can be read apart and give the same documents."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import BinaryIO

from tokwb.corpus.documents import ReadOptions, holds_records, read_documents
from tokwb.corpus.reading import FileRange, open_text
from tokwb.runtime.batching import batches_of_size
from tokwb.runtime.files import has_suffix, split_compression

SHARE_BYTES = 2**25

_LINES_STAND_ALONE = re.compile(
    r"utf-8(-sig)?|ascii|iso8859-\d+|cp125\d|koi8-.|shift_jis|cp9(32|49|50)|euc_(jp|kr)|gb.+|big5"
)
"""Encodings that carry no state from line to line, and use the bytes of CR and LF for no other
character. UTF-16, for one, has those bytes inside letters."""

_LAST_BYTE_OF_LINE_END = re.compile(rb"\n|\r(?=[^\n])")
_SEARCH_BYTES = 2**16


def can_cut(path: str, options: ReadOptions) -> bool:
    if split_compression(path)[1] or has_suffix(path, ".parquet"):
        return False
    by_lines = holds_records(path) or not options.whole_files
    return by_lines and bool(_LINES_STAND_ALONE.fullmatch(codecs.lookup(options.encoding).name))


def file_ranges(path: str, encoding: str, *, cut: bool) -> list[FileRange]:
    """The whole file, or with `cut`, ranges of about `SHARE_BYTES` that hold each line once.

    A later range starts on the last byte of the line end before it. So it opens with a blank line
    that is not the file's, and no reader can take a U+FEFF in its first real line for a BOM.
    """
    with open_text(path, encoding):  # which names what is wrong with the file or the encoding
        size = os.path.getsize(path)
    edges = [0]
    with open(path, "rb") as file:
        while cut and (edge := _next_line_start(file, edges[-1] + SHARE_BYTES, size)) < size:
            edges.append(edge)
    return [
        FileRange(path, max(start - 1, 0), end, size) for start, end in pairwise([*edges, size])
    ]


def _next_line_start(file: BinaryIO, earliest: int, size: int) -> int:
    for at in range(earliest, size, _SEARCH_BYTES):
        file.seek(at)
        if line_end := _LAST_BYTE_OF_LINE_END.search(file.read(_SEARCH_BYTES + 1)):
            return at + line_end.end()
    return size


def shares(ranges: Iterable[FileRange]) -> Iterator[list[FileRange]]:
    """Group ranges, in order, so that a folder of small files is not a task per file."""
    return batches_of_size(ranges, SHARE_BYTES, lambda part: part.end - part.start)


def range_documents(part: FileRange, options: ReadOptions) -> Iterator[str]:
    opens_blank = part.start > 0 and not holds_records(part)  # records skip blank lines anyway
    return islice(read_documents(part, options), opens_blank, None)
