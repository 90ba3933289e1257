"""One array of ids on disk, with an index of its documents, in the layouts that trainers read.

The ids are `.npy`, or a little-endian `.bin` that is raw or starts with llm.c's header. The index
is an array of offsets, or Megatron's `.idx`. None has room to say whose ids they are, so a small
JSON record beside them does.
"""

import hashlib
import os
import struct
from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.format import write_array_header_1_0
from numpy.typing import ArrayLike, NDArray

from tokwb.errors import TokwbError
from tokwb.formats.json_files import Document, read_json
from tokwb.limits import MAX_LLMC_TOKENS
from tokwb.vocabulary import Kind, Vocabulary

_BYTE, _LENGTH, _OFFSET = np.dtype("u1"), np.dtype("<i4"), np.dtype("<i8")
_MEGATRON_CODES: dict[np.dtype[Any], int] = {np.dtype("<u2"): 8, np.dtype("<i4"): 4}
_MEGATRON_HEADER = struct.Struct("<9sQBQQ")
"""Magic, version, the ids' type, N and N + 1. N lengths follow, N offsets in bytes, and 0 to N."""
_LLMC_VERSIONS = {2: (20240520, 1), 4: (20240801, 7)}
"""The magic and the version, by the bytes of one id."""
_LLMC_HEADER = struct.Struct("<3i1012x")
"""Magic, version and the number of ids, in 256 words."""
_DOCUMENTS_AT_ONCE = 2**16

Block = tuple[NDArray[Any], NDArray[np.int64]]
"""The ids of some documents end to end, and how many each has."""


def id_type(vocab_size: int) -> np.dtype[Any]:
    return np.dtype("<u2" if vocab_size <= 2**16 else "<u4")


def index_paths(path: str) -> list[str]:
    """What the index of the ids at `path` may be called.

    `a.bin` gives `a.offsets.bin`; `a.bin.offsets`, which a trainer's `*.bin` does not match; and
    Megatron's `a.idx`.
    """
    stem, suffix = os.path.splitext(path)
    return [f"{stem}.offsets{suffix}", f"{path}.offsets", *[f"{stem}.idx"] * (suffix == ".bin")]


def record_path(path: str) -> str:
    """The file that names the tokenizer of the ids at `path`."""
    return f"{path}.json"


def read_record(path: str) -> Document:
    """The record of the ids at `path`. It is empty if there is none."""
    return read_json(record_path(path)) if os.path.isfile(record_path(path)) else {}


def tokenizer_record(vocabulary: Vocabulary, name: str) -> Document:
    """What `check_tokenizer` needs of a record."""
    checksum = _checksum(vocabulary.pieces)
    return {"tokenizer": name, "vocab_size": len(vocabulary), "pieces_sha256": checksum}


def check_tokenizer(path: str, vocabulary: Vocabulary, name: str, *, is_chosen: bool) -> None:
    """Refuse to read the ids at `path` with another tokenizer than the one that wrote them.

    The same pieces in another format will do, and so will more special tokens at the end. An array
    with no record is taken on trust, but only for a tokenizer that `is_chosen` by the user.
    """
    if not os.path.isfile(beside := record_path(path)):
        if is_chosen:
            return
        raise TokwbError(
            f"{path} has no {os.path.basename(beside)} beside it to name its tokenizer; "
            "give the one that encoded it with `model=`"
        )
    match read_json(beside):
        case {"tokenizer": str(writer), "vocab_size": int(size), "pieces_sha256": str(checksum)}:
            has_more_text = Kind.TEXT in vocabulary.kinds[size:]
            if has_more_text or _checksum(vocabulary.pieces[:size]) != checksum:
                raise TokwbError(
                    f"{path} holds the ids of {writer} ({size:,} pieces), and {name} "
                    f"({len(vocabulary):,} pieces) has other pieces; give the tokenizer that "
                    "encoded it with `model=`, or encode the text again"
                )
        case _:
            raise TokwbError(
                f"{beside} names no tokenizer; remove it and give `model=`, or encode again"
            )


@lru_cache(maxsize=1)  # every shard of a set asks for the same
def _checksum(pieces: tuple[bytes, ...]) -> str:
    return hashlib.sha256(" ".join(map(bytes.hex, pieces)).encode()).hexdigest()


class ArrayWriter:
    """Streams ids and their index to two files, which `create` opens. Names decide the layout."""

    def __init__(
        self,
        path: str,
        index: str,
        dtype: np.dtype[Any],
        header: str | None,
        create: Callable[[str], BinaryIO],
    ) -> None:
        self._is_megatron, self._is_llmc = index.endswith(".idx"), header == "llmc"
        self._paths, self._dtype = (path, index), dtype
        self._index, self._ids = create(index), create(path)
        self.tokens = self._documents = 0
        self._write_headers()
        if not self._is_megatron:
            _append(self._index, [0], _OFFSET)

    def extend(self, ids: NDArray[Any], lengths: NDArray[np.int64]) -> None:
        if self._is_megatron:
            _append(self._index, lengths, _LENGTH)
        else:
            _append(self._index, self.tokens + np.cumsum(lengths), _OFFSET)
        _append(self._ids, ids, self._dtype)
        self.tokens += len(ids)
        self._documents += len(lengths)
        if self._is_llmc and self.tokens > MAX_LLMC_TOKENS:
            raise TokwbError(
                f"llm.c's header counts at most {MAX_LLMC_TOKENS:,} ids in a file; "
                "give `shard_tokens=` below that, such as `shard_tokens=100000000`"
            )

    def finish(self) -> None:
        if self._is_megatron:
            self._append_megatron_offsets()
        self._write_headers()

    def _write_headers(self) -> None:
        """Each has one size whatever it counts, so the true one can replace the first."""
        (path, index), dtype, count = self._paths, self._dtype, self._documents
        self._ids.seek(0)
        if self._is_llmc:
            self._ids.write(_LLMC_HEADER.pack(*_LLMC_VERSIONS[dtype.itemsize], self.tokens))
        else:
            _write_npy_header(self._ids, path, dtype, self.tokens)
        self._index.seek(0)
        if self._is_megatron:
            self._index.write(_megatron_header(dtype, count))
        else:
            _write_npy_header(self._index, index, _OFFSET, count + 1)

    def _append_megatron_offsets(self) -> None:
        """The lengths are read back from the file, so that memory does not grow with them."""
        file, count, end = self._index, self._documents, 0
        file.flush()
        for first in range(0, count, _DOCUMENTS_AT_ONCE):
            at, many = _MEGATRON_HEADER.size + 4 * first, min(_DOCUMENTS_AT_ONCE, count - first)
            lengths = np.fromfile(file.name, _LENGTH, many, offset=at).astype(_OFFSET)
            offsets = np.cumsum(np.append(end, lengths * self._dtype.itemsize))
            _append(file, offsets[:-1], _OFFSET)
            end = offsets[-1]
        for first in range(0, count + 1, _DOCUMENTS_AT_ONCE):
            _append(file, np.arange(first, min(first + _DOCUMENTS_AT_ONCE, count + 1)), _OFFSET)


def _append(file: BinaryIO, values: ArrayLike, dtype: np.dtype[Any]) -> None:
    file.write(np.ascontiguousarray(values, dtype).data)


def _write_npy_header(file: BinaryIO, path: str, dtype: np.dtype[Any], length: int) -> None:
    """A file that is not named `.npy` is raw, and gets none."""
    if path.lower().endswith(".npy"):
        fields = {"descr": dtype.str, "fortran_order": False, "shape": (length,)}
        write_array_header_1_0(file, fields)


def _megatron_header(dtype: np.dtype[Any], documents: int) -> bytes:
    return _MEGATRON_HEADER.pack(b"MMIDIDX", 1, _MEGATRON_CODES[dtype], documents, documents + 1)


class StoredArray:
    """The ids at a path, in any layout, mapped with their index. A raw file holds `raw_type`."""

    def __init__(self, path: str, raw_type: np.dtype[Any]) -> None:
        index = next(filter(os.path.isfile, index_paths(path)), "")
        self._unit = 1
        """What one id adds to a value of `_starts`."""
        if index.endswith(".idx"):
            dtype, self._starts, end = _read_megatron_index(index)
            self.ids, self._unit = _mapped(path, dtype), dtype.itemsize
        else:
            self.ids = _mapped(path, raw_type) if (llmc := _read_llmc(path)) is None else llmc
            if index or llmc is None:
                offsets = _mapped(index or index_paths(path)[0], _OFFSET)
            else:  # llm.c's own files have no index, and hold the tokens that part documents
                offsets = np.array([0, len(llmc)])
            self._starts, end = offsets[:-1], offsets[-1] if len(offsets) else -1
        self.fits_index = bool(end == len(self.ids)) and not self._starts[:1].any()

    def next_start(self, place: int) -> int:
        """The first start of a document from `place` on, or else the end of the ids."""
        at, end = self._documents_before(place), len(self.ids)
        return min(int(self._starts[at]) // self._unit, end) if at < len(self._starts) else end

    def offsets(self, start: int, end: int) -> NDArray[np.int64]:
        """`start`, the start of each document from there to `end`, and `end`."""
        starts = self._starts[self._documents_before(start) : self._documents_before(end)]
        return np.concatenate([[start], starts.astype(np.int64) // self._unit, [end]])

    def _documents_before(self, place: int) -> int:
        # NumPy's own search would copy all of Megatron's offsets, which are not aligned.
        return bisect_left(self._starts, place * self._unit, key=int)


def _read_megatron_index(path: str) -> tuple[np.dtype[Any], NDArray[Any], int]:
    """The type of the ids, the byte at which each document starts, and the number of ids."""
    header, body = np.split(_mapped(path, _BYTE), [_MEGATRON_HEADER.size])
    count = len(body) // 20
    for dtype in _MEGATRON_CODES:
        if count and header.tobytes() == _megatron_header(dtype, count):
            lengths, starts, _ = np.split(body, [4 * count, 12 * count])
            lengths, starts = lengths.view(_LENGTH), starts.view(_OFFSET)
            return dtype, starts, int(starts[-1]) // dtype.itemsize + int(lengths[-1])
    raise TokwbError(
        f"{path} is cut off, or is not a Megatron index of whole documents in uint16 or int32; "
        "write it again with tokwb encode"
    )


def _read_llmc(path: str) -> NDArray[Any] | None:
    """The ids after llm.c's header, or None if the file does not start with its magic."""
    header, body = np.split(_mapped(path, _BYTE), [_LLMC_HEADER.size])
    for width, version in _LLMC_VERSIONS.items():
        if header[:8].tobytes() == struct.pack("<2i", *version):
            count, rest = divmod(len(body), width)
            if rest or not count or header[8:12].view(_LENGTH)[0] != count:
                raise TokwbError(f"{path} is not as long as its llm.c header says; copy it again")
            return body.view(f"<u{width}")
    return None


def _mapped(path: str, raw_type: np.dtype[Any]) -> NDArray[Any]:
    try:
        is_npy = path.lower().endswith(".npy")
        array: NDArray[Any] = np.load(path, "r") if is_npy else np.memmap(path, raw_type, "r")
    except Exception as error:  # NumPy parses a header as Python, which can fail in many ways
        cause = getattr(error, "strerror", None) or error
        raise TokwbError(f"cannot read {path} as an array from tokwb encode: {cause}") from error
    if not isinstance(array, np.ndarray) or array.ndim != 1 or array.dtype.kind not in "iu":
        raise TokwbError(f"{path} is not a flat array of whole numbers, as tokwb encode writes")
    return np.asarray(array)
