"""Write a model in another format, once that format's library has given the same ids."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Unpack

from tokwb.corpus.documents import read_documents
from tokwb.corpus.kinds import holds_records, is_one_document
from tokwb.corpus.read_options import Reading, ReadOptions
from tokwb.corpus.reading import Paths, display_name, find_files, line_place, reading_progress
from tokwb.errors import TokwbError, warn
from tokwb.formats import native, table
from tokwb.formats.destination import check_destination, put_in_place
from tokwb.formats.foreign import ForeignTokenizer, Limit, stored_file
from tokwb.formats.huggingface.settings import JSON_FILE, settings_of
from tokwb.formats.loading import Model, load
from tokwb.formats.opening import model_file
from tokwb.formats.table import TOKWB, Export, Format, Request
from tokwb.formats.verification import Batch, check_export
from tokwb.runtime.files import StrPath
from tokwb.runtime.progress import Progress, silent
from tokwb.runtime.threads import batches_of_size, thread_count
from tokwb.tokenizer.protocol import Tokenizer

_BATCH_CHARACTERS = 2**20


@dataclass(frozen=True, kw_only=True)
class Conversion:
    """What `convert` wrote."""

    model: str
    output: str
    format: str
    """`tokwb`, `tokenizer.json`, `transformers`, `sentencepiece`, `tiktoken`, `tekken`, `gguf` or
    `vocab.txt`."""
    checked: int = 0
    """Built-in texts that gave the same ids. A copy in the model's own format needs none."""
    verified: int = 0
    """Documents of the `verify` files that gave the same ids."""
    limits: tuple[str, ...] = ()
    """What the format is known not to carry over."""
    pattern: str | None = None
    """For tiktoken's ranks, which do not hold it: the `pat_str` of `tiktoken.Encoding`."""
    special_tokens: dict[str, int] | None = None
    """Likewise, its `special_tokens`."""
    pre_tokenizer: str | None = None
    """For byte-level BPE in GGUF: llama.cpp's name for it, `tokenizer.ggml.pre`."""


def convert(
    model: Model,
    output: StrPath,
    *,
    pattern: str | None = None,
    split_special_tokens: bool = False,
    verify: Paths = (),
    threads: int | None = None,
    progress: Progress = silent,
    **reading: Unpack[Reading],
) -> Conversion:
    """Write `model` in the format that the name of `output` asks for.

    The result is first loaded by its own library. If any id differs, on built-in texts or on the
    documents of the `verify` files, nothing is written. `pattern` is for a `model` that is a file
    of tiktoken's ranks. `split_special_tokens` has transformers read special tokens as plain text.
    """
    options = ReadOptions(**reading)
    path, files, threads = os.fspath(output), find_files(verify, options), thread_count(threads)
    target = table.format_of_output(path)
    if split_special_tokens and not target.is_folder:
        raise TokwbError(f"`split_special_tokens=True` is for a folder, and {path} is a file")
    check_destination(path, [*files, *model_paths(model)])
    request = Request(load(model, pattern=pattern), path, threads, split_special_tokens)
    with options.notes:
        return _convert(request, target, _batches(files, options, progress) if files else None)[0]


def save(tokenizer: Tokenizer, output: StrPath) -> None:
    """`convert` for a caller that shows no limits: a setting that is left out gets a warning."""
    path, target = os.fspath(output), table.format_of_output(output)
    check_destination(path, [])
    for limit in _convert(Request(tokenizer, path, thread_count(None)), target, None)[1]:
        if limit.is_loss:
            warn(f"{path}: {limit.statement[0].lower()}{limit.statement[1:-1]}")


def _convert(
    request: Request, target: Format, batches: Iterable[Batch] | None
) -> tuple[Conversion, list[Limit]]:
    source, limits = request.source, _lost_settings(request.source, target)
    result = Conversion(model=source.name, output=request.path, format=target.name)
    if batches is None and (copy := _own_file(source, target)) is not None:
        put_in_place(source, request.path, {request.path: copy})
    else:
        try:
            export: Export = resolve_name(target.writer)(request)
            checked, verified = check_export(source, export, request.threads, batches or ())
        except TokwbError as error:
            raise TokwbError(f"{source.name} was not written to {request.path}: {error}") from None
        put_in_place(source, request.path, export.files)
        limits = [*export.limits, *limits]
        result = replace(result, checked=checked, verified=verified, **export.reported)
    return replace(result, limits=tuple(limit.statement for limit in limits)), limits


def _own_file(source: Tokenizer, target: Format) -> bytes | None:
    """The file of a model that is in the `target` format already, which needs no check."""
    if target is TOKWB and not isinstance(source, ForeignTokenizer):
        return native.serialize(source.vocabulary)
    return stored_file(source, target.name)


def _lost_settings(source: Tokenizer, target: Format) -> list[Limit]:
    """Names the settings of transformers, such as a chat template, that `target` does not hold."""
    if (held := target.settings_held) is None:
        return []
    lost = ", ".join(key for key in settings_of(source.vocabulary) if key not in held)
    statement = f"These settings are left out, and a folder would keep them: {lost}."
    return [Limit(statement, is_loss=True)] if lost else []


def model_paths(model: Model) -> list[StrPath]:
    """The paths that loading `model` reads, which an output must not replace."""
    if not isinstance(model, str | os.PathLike):
        return []
    return [model, model_file(os.fspath(model))]


def default_ending(source: Tokenizer, spec: str | None) -> str:
    """How the default name of a model that is made from `source` ends, so as to keep its format."""
    entry, named = table.format_of_tokenizer(source), table.format_of_suffix(spec or "")
    if named and named.runs_as_another:
        entry = named
    elif isinstance(source, ForeignTokenizer):
        fits_folder = entry.name == JSON_FILE or not source.description.obstacles
        if fits_folder and (source.settings.files or source.settings.network):
            return os.sep
    elif named is not TOKWB:
        # Our kernels run it, and its vocabulary says where it came from.
        traces = {*source.vocabulary.extras, source.vocabulary.origin.get("library")}
        entry = next((one for one in table.FORMATS if one.suffix and one.name in traces), TOKWB)
    return "." + (entry.model_suffix or entry.suffix or "").removeprefix(".")


def _batches(files: list[str], options: ReadOptions, progress: Progress) -> Iterator[Batch]:
    on_bytes = reading_progress(files, progress, "Verifying")
    for file in files:
        by_line = not (holds_records(file, options) or is_one_document(file, options))
        numbered = enumerate(read_documents(file, options, on_bytes), 1)
        for batch in batches_of_size(numbered, _BATCH_CHARACTERS, lambda row: len(row[1]), 16):
            places = [
                line_place(file, number) if by_line else f"{display_name(file)}, document {number}"
                for number, _ in batch
            ]
            yield [text for _, text in batch], places
