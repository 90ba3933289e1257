"""Files as text: finding them, opening them, and naming what is wrong with them."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import BinaryIO, NamedTuple, TextIO

from tokwb.corpus.kinds import FileKind, holds_records
from tokwb.corpus.read_options import ReadOptions, check_encoding
from tokwb.corpus.selection import Selection
from tokwb.corpus.urls import is_url, shown_url, url_chunks, urls_below, without_query
from tokwb.errors import TokwbError
from tokwb.limits import MAX_RECORD_CHARACTERS
from tokwb.runtime.files import StrPath
from tokwb.runtime.progress import Progress, silent
from tokwb.runtime.streams import CHUNK_BYTES, chunks_of, decompressed, split_compression, stream_of

STANDARD_INPUT = "-"
BOM = "\ufeff"
_BINARY_STARTS = (b"PK\3\4", b"\x1f\x8b", b"(\xb5/\xfd", b"\xfd7zXZ", b"BZh9", b"PAR1", b"%PDF")
"""Of zip (and so Word and Excel), gzip, zstd, xz, bzip2, Parquet and PDF."""

Paths = StrPath | Iterable[StrPath]
OnBytes = Callable[[int], None]
"""Told how many more bytes of a file, as stored, have been read."""


def unmetered(size: int) -> None:
    """The `OnBytes` that tells nobody."""


class ArchiveError(Exception):
    """A fault of a whole archive, which the file that was being read from it is not blamed for."""


@dataclass(frozen=True)
class FileRange(os.PathLike[str]):
    """A path that is read as if the file held only its lines from the byte `start` to `end`.

    Any range but the first opens with a blank line that is not the file's, so that no reader can
    take a U+FEFF in its first real line for a BOM.
    """

    path: str
    start: int
    end: int
    file_size: int

    def __fspath__(self) -> str:
        return self.path

    __str__ = __fspath__

    @property
    def size(self) -> int:
        return self.end - self.start


def display_name(path: StrPath) -> str:
    """What to call a file wherever it is shown or stored. Two URLs may get the same name."""
    if path == STANDARD_INPUT:
        return "standard input"
    return shown_url(name) if is_url(name := os.fspath(path)) else name


def names_of(paths: Paths) -> str:
    """The first few names, for a message."""
    given = path_list(paths)
    names = ", ".join(map(display_name, given[:3])) + ", ..." * (len(given) > 3)
    return names or "an empty list of files"


def path_list(paths: Paths) -> list[str]:
    return [os.fspath(it) for it in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def paired_files(specs: Paths) -> list[str]:
    """Each source file, and then its target file. A name may hold `=` too."""
    files: list[str] = []
    for spec in path_list(specs):
        splits = [(spec[:at], spec[at + 1 :]) for at, char in enumerate(spec) if char == "="]
        found = (it for it in splits if all(os.path.exists(side) or is_url(side) for side in it))
        if not splits or not all(pair := next(found, splits[0])):
            raise TokwbError(
                "translation reads two files that match line by line; write them as SOURCE=TARGET, "
                f"such as train.en=train.de, in place of {display_name(spec)}"
            )
        files += map(os.path.expanduser, pair)  # a shell leaves a ~ after the = as it is
    return files


def find_files(paths: Paths, options: ReadOptions | None = None) -> list[str]:
    """The files meant by a path or several: those named, and those chosen from each folder."""
    options = options or ReadOptions()
    with options.notes:
        files = [file for path in path_list(paths) for file in _files_at(path, options)]
    if options.field is not None and any(holds_records(file, options) for file in files):
        options.notes.used.add("field")
    return files


def _files_at(path: str, options: ReadOptions) -> list[str]:
    if is_url(path) and (below := urls_below(path)) is not None:
        selection = Selection(options)
        found = [url for url in sorted(below) if selection.takes(below[url], url)]
    elif is_url(path) or path == STANDARD_INPUT:
        return [path]
    elif os.path.isdir(path):
        selection = Selection(options)
        found = list(selection.files_below(path))
    elif os.path.exists(path):
        return [path]
    else:
        raise TokwbError(f"cannot read {path[:200]}: no such file or folder")
    if not (found := selection.corpus_among(found)):
        chosen = " that `include=` and `exclude=` allow" if options.has_globs else " to read"
        raise TokwbError(f"the folder {display_name(path)} holds no files{chosen}")
    return found


def reading_progress(files: Sequence[str], progress: Progress, stage: str = "Reading") -> OnBytes:
    """One progress bar for all of `files`."""
    is_known = progress is not silent and all(map(os.path.isfile, files))
    total = sum(map(os.path.getsize, files)) if is_known else None
    done = 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        progress(stage, done, total)

    return advance


@contextmanager
def open_stored(path: StrPath) -> Iterator[BinaryIO]:
    """The bytes of a file, a range of one, a URL or `-`, as they are stored."""
    if path == STANDARD_INPUT:
        yield sys.stdin.buffer
    elif is_url(url := os.fspath(path)):
        with closing(url_chunks(url)) as chunks:
            yield stream_of(chunks)
    else:
        with open(path, "rb") as file:
            if isinstance(path, FileRange) and path.size < path.file_size:
                yield stream_of(_range_chunks(file, path))
            else:
                yield file


def _range_chunks(file: BinaryIO, part: FileRange) -> Iterator[bytes]:
    if file.seek(part.start):
        yield b"\n"
    for start in range(part.start, part.end, CHUNK_BYTES):
        yield file.read(min(CHUNK_BYTES, part.end - start))


class StoredFile(NamedTuple):
    """An open file of a corpus, or of an archive, with its bytes as they are stored."""

    stream: BinaryIO
    name: str
    kind: FileKind
    on_bytes: OnBytes = unmetered

    def chunks(self) -> Iterator[bytes]:
        for chunk in chunks_of(self.stream):
            self.on_bytes(len(chunk))
            yield chunk

    def unpacked(self) -> io.BufferedReader:
        """Its content, decompressed as it is read."""
        return stream_of(decompressed(self.chunks(), self.kind.compression))


@contextmanager
def open_text(
    path: StrPath, encoding: str = "utf-8", on_bytes: OnBytes = unmetered
) -> Iterator[TextIO]:
    """Open a file, a URL or `-`, compressed or not. LF, CRLF and CR all read as LF."""
    check_encoding(encoding)
    name, compression = display_name(path), split_compression(without_query(os.fspath(path)))[1]
    with explaining(name, compression, encoding), open_stored(path) as stream:
        stored = StoredFile(stream, name, FileKind("text", compression), on_bytes)
        yield io.TextIOWrapper(stored.unpacked(), encoding)


@contextmanager
def explaining(name: str, packing: str, encoding: str) -> Iterator[None]:
    """Turn a fault in reading into a `TokwbError`. `packing` is such as `.gz`, `zip` or nothing."""
    try:
        yield
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError) and error.object.startswith(_BINARY_STARTS):
            raise TokwbError(
                f"{name} is compressed or binary, not text; end its name as its format does, "
                "such as .gz, .zip or .parquet, or save it as text or CSV"
            ) from error
        raise TokwbError(
            f"{name} is not {encoding} text ({_undecodable(error)}); "
            "name its encoding with `encoding=`, such as utf-16 or cp1252"
        ) from error
    except (TokwbError, ArchiveError, MemoryError, Warning):
        raise
    except Exception as error:  # each decompressor has error classes of its own
        if isinstance(error, OSError) and error.strerror:
            raise TokwbError(f"cannot read {name}: {error.strerror}") from error
        if packing and "not enough memory" in str(error):
            raise TokwbError(f"{name} takes more memory to decompress than is free") from error
        if packing:
            raise TokwbError(
                f"{name} is cut off, damaged or not {packing} data: {error}"
            ) from error
        raise


def _undecodable(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return str(error)
    before = error.object[max(0, error.start - 20) : error.start].decode("ascii", "ignore")
    return f"byte 0x{error.object[error.start]:02X}" + (f" after {before!r}" if before else "")


def read_lines(
    path: StrPath, encoding: str = "utf-8", on_bytes: OnBytes = unmetered
) -> Iterator[str]:
    """Every line, blank ones too, without its line end or the file's BOM."""
    with open_text(path, encoding, on_bytes) as file:
        yield from lines_of(file, path)


def lines_of(file: TextIO, path: StrPath, start: Iterable[str] = ()) -> Iterator[str]:
    """`read_lines` of an open file, from which the lines `start` have been read already."""
    lines = chain(start, iter(partial(file.readline, MAX_RECORD_CHARACTERS + 1), ""))
    for number, line in enumerate(lines, 1):
        line = line.removesuffix("\n")
        check_record_size(len(line), path, number)
        yield line.removeprefix(BOM) if number == 1 else line


def check_record_size(characters: int, path: StrPath, number: int, unit: str = "line") -> None:
    if characters > MAX_RECORD_CHARACTERS:
        raise TokwbError(
            f"{display_name(path)}, {unit} {number}: over {MAX_RECORD_CHARACTERS:,} characters, "
            "the limit for one record; split it"
        )


def line_place(path: StrPath, number: int) -> str:
    return f"{display_name(path)}, line {number}"
