"""Files as bytes: compression by name, and outputs that appear whole or not at all."""

import importlib
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import BinaryIO, cast

from tokwb.errors import TokwbError
from tokwb.limits import MAX_MODEL_FILE_BYTES

StrPath = str | os.PathLike[str]

ZSTD_MODULE = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_COMPRESSORS = {
    ".gz": "gzip",
    ".bz2": "bz2",
    ".xz": "lzma",
    ".zst": ZSTD_MODULE,
    ".zstd": ZSTD_MODULE,
}


def split_compression(path: StrPath) -> tuple[str, str]:
    """`"A.TXT.GZ"` gives `("A.TXT", ".gz")`, and `"a.txt"` gives `("a.txt", "")`."""
    name, suffix = os.path.splitext(path)
    return (name, suffix.lower()) if suffix.lower() in _COMPRESSORS else (os.fspath(path), "")


def has_suffix(path: StrPath, *suffixes: str) -> bool:
    """Whether the name ends so, in any case and under any compression."""
    return split_compression(path)[0].lower().endswith(suffixes)


def through_compression(
    raw: BinaryIO, path: StrPath, mode: str
) -> AbstractContextManager[BinaryIO]:
    """Read or write `raw` through the compression that `path` names, if any."""
    suffix = split_compression(path)[1]
    if not suffix:
        return nullcontext(raw)
    module = importlib.import_module(_COMPRESSORS[suffix])
    if suffix == ".gz":  # with no name or time inside, equal content gives equal files
        return cast(BinaryIO, module.GzipFile("", mode, fileobj=raw, mtime=0))
    return cast(BinaryIO, module.open(raw, mode))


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
        if any(os.path.exists(source) and os.path.samefile(path, source) for source in inputs):
            raise TokwbError(f"{path} is also an input; choose another output")
        if not (os.path.isdir(path) if folder else os.path.isfile(path)):
            wanted = "folder" if folder else "regular file"
            raise TokwbError(f"cannot write {path}: it is not a {wanted}; choose another output")
    elif not folder and os.fspath(path).endswith(("/", os.sep)):
        raise TokwbError(f"cannot write {path}: it names a folder; give a file name")
    if not os.access(parent, os.W_OK) or (os.path.exists(path) and not os.access(path, os.W_OK)):
        raise TokwbError(f"cannot write {path}: permission denied; choose another output")


@contextmanager
def write_whole(path: StrPath) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only once every byte is on disk."""
    check_output(path)
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".tokwb-{os.urandom(8).hex()}.part")
    try:
        with open(draft, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
        os.replace(draft, target)
    except OSError as error:
        raise TokwbError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            os.unlink(draft)


def keeping_backup(path: str, save: Callable[[str], None]) -> str | None:
    """`save` to `path`. A different file that was there becomes `.bak`, whose name is returned."""
    if not os.path.exists(path):
        save(path)
        return None
    import filecmp
    import tempfile

    with tempfile.TemporaryDirectory(prefix=".tokwb-", dir=os.path.dirname(path) or ".") as folder:
        draft = os.path.join(folder, os.path.basename(path))
        save(draft)
        if filecmp.cmp(path, draft, shallow=False):
            return None
        with write_whole(path + ".bak") as backup:
            backup.write(read_model_bytes(path))
        os.replace(draft, path)
    return path + ".bak"
