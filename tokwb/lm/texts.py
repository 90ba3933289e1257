"""The text that a run trains on: files of documents, or the arrays that `encode -o` writes."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokwb.api.sampling import Sampler
from tokwb.corpus.batches import read_batches
from tokwb.corpus.read_options import ReadOptions
from tokwb.corpus.reading import STANDARD_INPUT, Paths, display_name, path_list
from tokwb.errors import TokwbError
from tokwb.formats.arrays import OFFSET_TYPE, id_type, offsets_path
from tokwb.runtime.progress import silent
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind

Ids = NDArray[np.int64]

_ARRAY_SUFFIXES = (".npy", ".bin")
_BLOCK_TOKENS = 2**18


class Block(NamedTuple):
    """Some documents. The ids of document `i` are `ids[offsets[i]:offsets[i + 1]]`."""

    ids: NDArray[Any]
    offsets: Ids
    sizes: Ids
    """The bytes of each document, with one for its line end."""


@contextmanager
def warning_once() -> Iterator[None]:
    """Text is read many times, so let each warning through only the first time."""
    show, seen = warnings.showwarning, set[str]()

    def show_if_new(message: Warning | str, *details: Any, **more: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            show(message, *details, **more)

    warnings.showwarning = show_if_new
    try:
        yield
    finally:
        warnings.showwarning = show


def first_documents(files: Paths, reading: ReadOptions, most_bytes: int) -> Iterator[list[str]]:
    """Batches of documents, up to `most_bytes` with their line ends. The last may be cut short."""
    room = most_bytes
    for batch in read_batches(files, reading, silent):
        ends = np.cumsum(document_sizes(batch))
        if ends[-1] < room:
            room -= int(ends[-1])
            yield batch
            continue
        last = int(np.searchsorted(ends, room))
        kept_bytes = room - 1 - (int(ends[last - 1]) if last else 0)
        cut = batch[last].encode()[:kept_bytes].decode(errors="ignore")
        if documents := list(filter(None, [*batch[:last], cut])):
            yield documents
        return


def document_sizes(documents: list[str]) -> Ids:
    return np.fromiter((len(document.encode()) + 1 for document in documents), np.int64)


def piece_sizes(tokenizer: Tokenizer) -> Ids:
    """The bytes of text that each id stands for; one for a special or unknown token."""
    pieces = zip(tokenizer.vocabulary.pieces, tokenizer.vocabulary.kinds, strict=True)
    return np.array([len(piece) if kind is Kind.TEXT else 1 for piece, kind in pieces], np.int64)


@dataclass(frozen=True)
class TrainingText:
    """Files that can be read again and again, here or by a worker."""

    files: tuple[str, ...]
    reading: ReadOptions

    @classmethod
    def of(cls, paths: Paths, reading: ReadOptions) -> "TrainingText":
        files = path_list(paths)
        for file in files:
            is_pipe = os.path.exists(file) and not (os.path.isfile(file) or os.path.isdir(file))
            if is_pipe or file == STANDARD_INPUT:
                raise TokwbError(
                    f"{display_name(file)} can be read only once, and training may read its text "
                    "several times; save it to a file"
                )
        text = cls(tuple(os.path.abspath(f) if os.path.exists(f) else f for f in files), reading)
        if text.is_encoded and not all(file.lower().endswith(_ARRAY_SUFFIXES) for file in files):
            raise TokwbError("some of the files are arrays of ids and some are text; give one kind")
        return text

    @cached_property
    def is_encoded(self) -> bool:
        return any(file.lower().endswith(_ARRAY_SUFFIXES) for file in self.files)

    def documents(self, most_bytes: int) -> Iterator[list[str]]:
        if self.is_encoded:
            raise TokwbError("arrays of ids hold one split by one tokenizer; give the text itself")
        return first_documents(self.files, self.reading, most_bytes)

    def blocks(
        self, tokenizer: Tokenizer, sampler: Sampler | None, most_bytes: int, threads: int
    ) -> Iterator[Block]:
        """The ids of the first `most_bytes`, in a split drawn by `sampler` if there is one."""
        if self.is_encoded and sampler is None:
            yield from self._stored_blocks(tokenizer, most_bytes)
            return
        for batch in self.documents(most_bytes):
            if sampler is None:
                ids, offsets = tokenizer.encode_flat(batch, threads=threads)
            else:
                ids, offsets = _encode_each(sampler.encode, batch)
            yield Block(ids, offsets, document_sizes(batch))

    def _stored_blocks(self, tokenizer: Tokenizer, room: int) -> Iterator[Block]:
        offsets_files = set(map(offsets_path, self.files))
        for file in (file for file in self.files if file not in offsets_files):
            for block in _array_blocks(file, tokenizer):
                ends = np.cumsum(block.sizes)
                count = min(len(ends), int(np.searchsorted(ends, room)) + 1)
                offsets = block.offsets[: count + 1]
                yield Block(block.ids[: offsets[-1]], offsets, block.sizes[:count])
                if (room := room - int(ends[count - 1])) <= 0:
                    return


def _encode_each(encode: Callable[[str], list[int]], batch: list[str]) -> tuple[NDArray[Any], Ids]:
    rows = list(map(encode, batch))
    return np.fromiter(chain.from_iterable(rows), np.int32), np.cumsum([0, *map(len, rows)])


def _array_blocks(path: str, tokenizer: Tokenizer) -> Iterator[Block]:
    """Documents without the bos and eos that `encode` may have put in; training adds its own."""
    all_ids = _mapped(path, id_type(tokenizer.vocab_size))
    all_offsets = _mapped(offsets_path(path), OFFSET_TYPE)
    misfit = TokwbError(
        f"{path} does not fit its offsets or {tokenizer.name}; write it again with: "
        f"tokwb encode -m {tokenizer.name} -o"
    )
    if not len(all_offsets) or all_offsets[0] != 0 or all_offsets[-1] != len(all_ids):
        raise misfit
    lengths = piece_sizes(tokenizer)
    marks = [id_ for id_ in (tokenizer.bos_id, tokenizer.eos_id) if id_ is not None]
    first = 0
    while first + 1 < len(all_offsets):
        reach = int(np.searchsorted(all_offsets, all_offsets[first] + _BLOCK_TOKENS))
        offsets = np.array(all_offsets[first : max(reach, first + 2)], np.int64)
        first += len(offsets) - 1
        ids = np.array(all_ids[offsets[0] : offsets[-1]], np.int64)
        if np.any(np.diff(offsets) < 0) or np.any((ids < 0) | (ids >= tokenizer.vocab_size)):
            raise misfit
        offsets = np.unique(offsets - offsets[0])
        is_text = np.ones(len(ids), bool)
        for edges in (offsets[:-1], offsets[1:] - 1):
            is_text[edges] = ~np.isin(ids[edges], marks)
        ids, offsets = ids[is_text], np.unique(np.append(0, np.cumsum(is_text))[offsets])
        if len(ids):
            # Where the model puts a space first, that byte stands in for the line end.
            line_end = not tokenizer.vocabulary.rules.first_space
            yield Block(ids, offsets, np.add.reduceat(lengths[ids], offsets[:-1]) + line_end)


def _mapped(path: str, raw_type: np.dtype[Any]) -> NDArray[Any]:
    try:
        is_raw = path.lower().endswith(".bin")
        array: NDArray[Any] = np.memmap(path, raw_type, "r") if is_raw else np.load(path, "r")
    except (OSError, ValueError, EOFError) as error:
        cause = getattr(error, "strerror", None) or error
        raise TokwbError(f"cannot read {path} as an array from encode -o: {cause}") from error
    if not isinstance(array, np.ndarray) or array.ndim != 1 or array.dtype.kind not in "iu":
        raise TokwbError(f"{path} is not a flat array of whole numbers, as encode -o writes")
    return array
