"""Write a model in another format, once that format's library has given the same ids."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Unpack

from tokwb.api.loading import Model, load
from tokwb.corpus.documents import holds_records, read_documents
from tokwb.corpus.read_options import Reading, ReadOptions
from tokwb.corpus.reading import Paths, display_name, find_files, line_place, reading_progress
from tokwb.errors import TokwbError
from tokwb.formats import native
from tokwb.formats.folders import check_folder, model_file, write_folder
from tokwb.interchange.agreement import check_agreement, check_built_in
from tokwb.reference.foreign import stored_file
from tokwb.runtime.batching import batches_of_size
from tokwb.runtime.files import StrPath, check_output, write_whole
from tokwb.runtime.progress import Progress, silent
from tokwb.runtime.threads import thread_count
from tokwb.tokenizer.native import NativeTokenizer
from tokwb.tokenizer.protocol import Tokenizer

FORMAT_OF_SUFFIX = {
    native.SUFFIX: "tokwb",
    ".json": "tokenizer.json",
    ".model": "sentencepiece",
    ".tiktoken": "tiktoken",
    ".txt": "vocab.txt",
}
_BATCH_CHARACTERS = 2**20

Batch = tuple[list[str], list[str]]
"""Texts, and where each is from."""


@dataclass(frozen=True, kw_only=True)
class Conversion:
    """What `convert` wrote."""

    model: str
    output: str
    format: str
    """`tokwb`, `tokenizer.json`, `transformers`, `sentencepiece`, `tiktoken` or `vocab.txt`."""
    checked: int = 0
    """Built-in texts that gave the same ids. A copy in the model's own format needs none."""
    verified: int = 0
    """Documents of the `verify` files that gave the same ids."""
    limits: tuple[str, ...] = ()
    """What the format is known not to carry over."""


def convert(
    model: Model,
    output: StrPath,
    *,
    verify: Paths = (),
    threads: int | None = None,
    progress: Progress = silent,
    **reading: Unpack[Reading],
) -> Conversion:
    """Write `model` in the format that the name of `output` asks for.

    The result is first loaded by its own library. If any id differs, on built-in texts or on the
    documents of the `verify` files, nothing is written.
    """
    options = ReadOptions(**reading)
    path, files, threads = os.fspath(output), find_files(verify, options), thread_count(threads)
    target = output_format(path)
    check = check_folder if target == "transformers" else check_output
    check(path, [*files, *model_paths(model)])
    source = load(model)
    copy = _stored_as(source, target)
    if copy is not None and not files:
        _write(path, copy)
        return Conversion(model=source.name, output=path, format=target)
    return _export(source, path, target, _batches(files, options, progress), threads)


def _export(
    source: Tokenizer, path: str, target: str, batches: Iterator[Batch], threads: int
) -> Conversion:
    from tokwb.interchange.exporting import EXPORTERS

    encode = partial(source.encode_batch, threads=threads)
    verified = 0
    try:
        export = EXPORTERS[target](source, path, threads)
        checked = check_built_in(source, export.encode, export.limits, threads)
        for texts, places in batches:
            check_agreement(encode, export.encode, texts, places, export.limits)
            verified += len(texts)
    except TokwbError as error:
        raise TokwbError(f"{source.name} was not written to {path}: {error}") from None
    _write(path, export.content)
    return Conversion(
        model=source.name,
        output=path,
        format=target,
        checked=checked,
        verified=verified,
        limits=tuple(limit.statement for limit in export.limits),
    )


def output_format(path: StrPath) -> str:
    """The format that a path asks for. A name with no suffix asks for a folder."""
    name = os.fspath(path).lower()
    for suffix, target in FORMAT_OF_SUFFIX.items():
        if name.endswith(suffix):
            return target
    if name != "-" and (os.path.isdir(path) or not os.path.splitext(name)[1]):
        return "transformers"
    raise TokwbError(
        f"the name {path} asks for no known format; end it with {', '.join(FORMAT_OF_SUFFIX)}, "
        "or with / for a transformers folder"
    )


def model_paths(model: Model) -> list[StrPath]:
    if not isinstance(model, str | os.PathLike):
        return []
    return [model, model_file(os.fspath(model))]


def _stored_as(source: Tokenizer, target: str) -> bytes | None:
    """The model's file, if `target` is its own format."""
    if isinstance(source, NativeTokenizer) and target == "tokwb":
        return native.serialize(source.vocabulary)
    return stored_file(source, target)


def _batches(files: list[str], options: ReadOptions, progress: Progress) -> Iterator[Batch]:
    on_bytes = reading_progress(files, progress, "Verifying")
    for file in files:
        by_line = not (options.whole_files or holds_records(file))
        numbered = enumerate(read_documents(file, options, on_bytes), 1)
        for batch in batches_of_size(numbered, _BATCH_CHARACTERS, lambda row: len(row[1]), 16):
            places = [
                line_place(file, number) if by_line else f"{display_name(file)}, document {number}"
                for number, _ in batch
            ]
            yield [text for _, text in batch], places


def _write(path: str, content: bytes | dict[str, bytes]) -> None:
    if isinstance(content, dict):
        write_folder(path, content)
        return
    with write_whole(path) as file:
        file.write(content)
