"""Files as bytes: compression by name, and outputs that appear whole or not at all."""

import importlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from typing import BinaryIO, cast

from tokwb.errors import TokwbError
from tokwb.limits import MAX_MODEL_FILE_BYTES
from tokwb.runtime.streams import COMPRESSORS

StrPath = str | os.PathLike[str]

_COMPRESSED = tuple(COMPRESSORS)


def split_compression(path: StrPath) -> tuple[str, str]:
    """`"A.TXT.GZ"` gives `("A.TXT", ".gz")`, and `"a.txt"` gives `("a.txt", "")`."""
    name, suffix = os.path.splitext(path)
    return (name, suffix.lower()) if suffix.lower() in COMPRESSORS else (os.fspath(path), "")


def has_suffix(path: StrPath, *suffixes: str) -> bool:
    """Whether the name ends so, in any case and under any compression."""
    name = os.fspath(path).lower()
    if name.endswith(_COMPRESSED):  # asked first, as a corpus may be a million files
        name = split_compression(name)[0]
    return name.endswith(suffixes)


def compressing(raw: BinaryIO, path: StrPath) -> AbstractContextManager[BinaryIO]:
    """Write to `raw` through the compression that `path` names, if any."""
    suffix = split_compression(path)[1]
    if not suffix:
        return nullcontext(raw)
    module = importlib.import_module(COMPRESSORS[suffix])
    if suffix == ".gz":  # with no name or time inside, equal content gives equal files
        return cast(BinaryIO, module.GzipFile("", "wb", fileobj=raw, mtime=0))
    return cast(BinaryIO, module.open(raw, "wb"))


def read_model_bytes(path: StrPath) -> bytes:
    """The whole of a model file, if it is of a size that a model can have."""
    try:
        with open(path, "rb") as file:
            too_large = os.fstat(file.fileno()).st_size > MAX_MODEL_FILE_BYTES
            content = b"" if too_large else file.read(MAX_MODEL_FILE_BYTES + 1)
    except OSError as error:
        raise TokwbError(f"cannot read {path}: {error.strerror}") from error
    if too_large or len(content) > MAX_MODEL_FILE_BYTES:
        raise TokwbError(f"{path} is over {MAX_MODEL_FILE_BYTES >> 20} MiB, the limit for a model")
    return content


def check_output(path: StrPath, inputs: Iterable[StrPath] = (), *, folder: bool = False) -> None:
    """Refuse, before any work is done, an output that could not or should not be written."""
    if not os.fspath(path):
        raise TokwbError("the output path is empty; give a name")
    parent = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(parent):
        raise TokwbError(f"cannot write {path}: its folder does not exist; create it first")
    if os.path.exists(path):
        if any(map(partial(_is_file, os.stat(path)), inputs)):
            raise TokwbError(f"{path} is also an input; choose another output")
        if not (os.path.isdir(path) if folder else os.path.isfile(path)):
            wanted = "folder" if folder else "regular file"
            raise TokwbError(f"cannot write {path}: it is not a {wanted}; choose another output")
    elif not folder and os.fspath(path).endswith(("/", os.sep)):
        raise TokwbError(f"cannot write {path}: it names a folder; give a file name")
    if not os.access(parent, os.W_OK) or (os.path.exists(path) and not os.access(path, os.W_OK)):
        raise TokwbError(f"cannot write {path}: permission denied; choose another output")


def _is_file(status: os.stat_result, path: StrPath) -> bool:
    try:
        return os.path.samestat(status, os.stat(path))
    except (OSError, ValueError):
        return False


_waiting_drafts: ContextVar[dict[str, str]] = ContextVar("waiting_drafts")
"""Inside `all_or_none`: each real path that was written, with the draft that will replace it."""


@contextmanager
def all_or_none() -> Iterator[dict[str, str]]:
    """No file that `write_whole` writes inside takes its place until all of them are on disk."""
    if (outer := _waiting_drafts.get(None)) is not None:
        yield outer
        return
    drafts: dict[str, str] = {}
    token = _waiting_drafts.set(drafts)
    try:
        yield drafts
        for target, draft in drafts.items():
            with _explaining_write(target):
                os.replace(draft, target)
    finally:
        _waiting_drafts.reset(token)
        for draft in drafts.values():
            with suppress(OSError):
                os.unlink(draft)


@contextmanager
def write_whole(path: StrPath, *, mode_of: StrPath | None = None) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only once every byte is on disk.

    The file keeps the permissions of the one that it replaces, or takes those of `mode_of`.
    """
    check_output(path)
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".tokwb-{os.urandom(8).hex()}.part")
    is_waiting = False
    try:
        with _explaining_write(path):
            with open(draft, "xb") as file:
                with suppress(FileNotFoundError):  # first, so that a private file is never open
                    os.chmod(draft, stat.S_IMODE(os.stat(mode_of or target).st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            if (drafts := _waiting_drafts.get(None)) is None:
                os.replace(draft, target)
            elif not (is_waiting := drafts.setdefault(target, draft) == draft):
                os.replace(draft, drafts[target])
    finally:
        if not is_waiting:
            with suppress(OSError):
                os.unlink(draft)


@contextmanager
def _explaining_write(path: StrPath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TokwbError(f"cannot write {path}: {error.strerror or error}") from error


def keeping_backup(path: str, save: Callable[[str], None]) -> str | None:
    """`save` to `path`. A different file that was there becomes `.bak`, whose name is returned."""
    with all_or_none() as drafts:
        save(path)
        if not os.path.isfile(path):
            return None
        if (earlier := read_model_bytes(path)) == read_model_bytes(drafts[os.path.realpath(path)]):
            return None
        with write_whole(path + ".bak", mode_of=path) as backup:
            backup.write(earlier)
    return path + ".bak"
