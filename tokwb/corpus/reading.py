"""Files as text: finding them, opening them, and naming what is wrong with them."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO, TextIO

from tokwb.corpus.read_options import ReadOptions
from tokwb.errors import TokwbError
from tokwb.limits import MAX_RECORD_CHARACTERS
from tokwb.runtime.files import StrPath, split_compression, through_compression
from tokwb.runtime.progress import Progress

STANDARD_INPUT = "-"
BOM = "\ufeff"

Paths = StrPath | Iterable[StrPath]
OnBytes = Callable[[int], None]
"""Told how many more bytes of a file, as stored, have been read."""


@dataclass(frozen=True)
class FileRange(os.PathLike[str]):
    """A path that `open_text` reads as if the file held only its bytes from `start` to `end`."""

    path: str
    start: int
    end: int
    file_size: int

    def __fspath__(self) -> str:
        return self.path

    __str__ = __fspath__


def display_name(path: StrPath) -> str:
    return "standard input" if path == STANDARD_INPUT else os.fspath(path)


def path_list(paths: Paths) -> list[str]:
    return list(map(os.fspath, [paths] if isinstance(paths, str | os.PathLike) else paths))


def find_files(paths: Paths, options: ReadOptions | None = None) -> list[str]:
    """The files meant by a path or several. A folder means all below it that are not hidden."""
    files: list[str] = []
    for path in path_list(paths):
        if path != STANDARD_INPUT and os.path.isdir(path):
            found = list(_files_below(path))
            if not found:
                raise TokwbError(f"the folder {path} holds no files")
            files += found
        elif path == STANDARD_INPUT or os.path.exists(path):
            files.append(path)
        else:
            raise TokwbError(f"cannot read {path[:200]}: no such file or folder")
    return files


def _files_below(folder: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise TokwbError(f"cannot read {error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if os.path.islink(parent) and parent != folder:
            _refuse_loop(parent)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (os.path.join(parent, name) for name in sorted(names) if name[0] != ".")


def _refuse_loop(link: str) -> None:
    above = os.path.abspath(link)
    while above != (above := os.path.dirname(above)):
        if os.path.samefile(above, link):
            raise TokwbError(f"{link} is a link to a folder that holds it; remove the link")


def reading_progress(files: list[str], progress: Progress, stage: str = "Reading") -> OnBytes:
    """One progress bar for all of `files`."""
    total = sum(map(os.path.getsize, files)) if all(map(os.path.isfile, files)) else None
    done = 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        progress(stage, done, total)

    return advance


class _Metered(io.RawIOBase):
    """A stream that reports what is read from it, and leaves its source open."""

    def __init__(self, source: BinaryIO, path: StrPath, on_bytes: OnBytes | None) -> None:
        self._source = source
        self._on_bytes = on_bytes
        self._left = sys.maxsize
        if isinstance(path, FileRange):
            self._left = path.end - source.seek(path.start)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        # One system call at most, so that a typed line is answered at once.
        size: int = self._source.readinto1(buffer[: self._left])  # type: ignore[attr-defined]
        self._left -= size
        if self._on_bytes:
            self._on_bytes(size)
        return size


@contextmanager
def open_text(
    path: StrPath,
    encoding: str = "utf-8",
    *,
    keep_line_ends: bool = False,
    on_bytes: OnBytes | None = None,
) -> Iterator[TextIO]:
    """Open a file or `-`, compressed or not. LF, CRLF and CR all read as LF, unless kept."""
    check_encoding(encoding)
    name = display_name(path)
    try:
        with (
            nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb") as source,
            io.BufferedReader(_Metered(source, path, on_bytes), 2**16) as stored,
            through_compression(stored, path, "rb") as plain,
        ):
            yield io.TextIOWrapper(plain, encoding, newline="" if keep_line_ends else None)
    except UnicodeError as error:
        raise TokwbError(
            f"{name} is not {encoding} text ({_undecodable(error)}); "
            "name its encoding with --encoding, such as utf-16 or cp1252"
        ) from error
    except (TokwbError, MemoryError):
        raise
    except Exception as error:  # each decompressor has error classes of its own
        if isinstance(error, OSError) and error.strerror:
            raise TokwbError(f"cannot read {name}: {error.strerror}") from error
        if suffix := split_compression(path)[1]:
            raise TokwbError(f"{name} is cut off, damaged or not {suffix} data: {error}") from error
        raise


def check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, ValueError):
        raise TokwbError(
            f"--encoding {encoding!r} is not a text encoding; try utf-8, utf-16 or cp1252"
        ) from None


def _undecodable(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return str(error)
    before = error.object[max(0, error.start - 20) : error.start].decode("ascii", "ignore")
    return f"byte 0x{error.object[error.start]:02X}" + (f" after {before!r}" if before else "")


def read_lines(
    path: StrPath, encoding: str = "utf-8", on_bytes: OnBytes | None = None
) -> Iterator[str]:
    """Every line, blank ones too, without its line end or the file's BOM."""
    with open_text(path, encoding, on_bytes=on_bytes) as file:
        lines = iter(partial(file.readline, MAX_RECORD_CHARACTERS + 1), "")
        for number, line in enumerate(lines, 1):
            line = line.removesuffix("\n")
            check_record_size(line, path, number)
            yield line.removeprefix(BOM) if number == 1 else line


def check_record_size(record: str, path: StrPath, number: int) -> None:
    if len(record) > MAX_RECORD_CHARACTERS:
        raise TokwbError(
            f"{line_place(path, number)}: over {MAX_RECORD_CHARACTERS:,} characters, "
            "the limit for one record; split it"
        )


def line_place(path: StrPath, number: int) -> str:
    return f"{display_name(path)}, line {number}"
