"""`tokwb resize`."""

import json
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from tokwb.api.conversion import model_paths, output_format
from tokwb.api.resizing import Resized, resize
from tokwb.cli import corpus_options, options
from tokwb.cli.messages import is_quiet, progress_bars
from tokwb.cli.model_output import save_model, show_how_to_use
from tokwb.formats.native import SUFFIX
from tokwb.runtime.files import check_output, keeping_backup, write_whole
from tokwb.text.notation import printable
from tokwb.views.json_text import to_json


@click.command("resize", short_help="Grow a vocabulary on new text, or shrink it.")
@corpus_options.corpus_files
@options.one_model
@click.option("--vocab", type=int, required=True, metavar="N", help="Pieces in all, afterwards.")
@corpus_options.model_output
@corpus_options.counting
@options.threads
@options.json_output
@options.quiet
def command(
    files: tuple[str, ...],
    model: str | None,
    vocab: int,
    output: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Grow a BPE or unigram vocabulary on new text, or shrink it.

    Growing learns new pieces from the files, and keeps every old id. Shrinking drops the pieces
    that the files need least, and also writes NAME.id-map.json: for each old id, its new one or
    null. FILE is whatever train reads.

    \b
    Examples:
      tokwb resize -m en-bpe-20k --vocab 28000 japanese.txt
      tokwb resize -m hf:openai-community/gpt2 --vocab 8000 stories.txt -o small/
    """
    inputs, old = options.files_read(files, settings), options.load_or_default(model)
    default = f"{corpus_options.corpus_name(files[0])}.{old.algo}-{vocab}{SUFFIX}"
    path, read = default if output is None else output, [*inputs, *model_paths(model or old)]
    check_output(path, read, folder=output_format(path) == "transformers")
    map_path = _map_path(path) if vocab < old.vocab_size else None
    if map_path:
        check_output(map_path, read)
    with progress_bars() as progress:
        resized = resize(old, files, vocab=vocab, progress=progress, **settings)
    new = resized.tokenizer
    save = partial(save_model, new, path, keep_earlier=output is None)
    if map_path is None:
        save()
    elif output is None:
        keeping_backup(map_path, partial(_save_with_map, resized, save))
    else:
        _save_with_map(resized, save, map_path)
    if as_json:
        size = new.vocab_size
        print(to_json({"output": path, "algo": new.algo, "vocab_size": size, "id_map": map_path}))
    elif not is_quiet():
        if map_path:
            print(printable(f"Wrote {map_path}: the new id of each old one."))
        show_how_to_use({path: new})


def _map_path(model_path: str) -> str:
    """`small.tokwb.json`, `small.model` and `small/` all give `small.id-map.json`."""
    if output_format(model_path) == "transformers":
        is_named = os.path.basename(os.path.normpath(model_path)).strip(".")
        stem = os.path.normpath(model_path) if is_named else os.path.abspath(model_path)
    elif output_format(model_path) == "tokwb":
        stem = model_path[: -len(SUFFIX)]
    else:
        stem = os.path.splitext(model_path)[0]
    return stem + ".id-map.json"


def _save_with_map(resized: Resized, save: Callable[[], None], map_path: str) -> None:
    """The map takes its place only once the model has, so a refused export leaves neither."""
    with write_whole(map_path) as file:
        file.write(json.dumps(resized.id_map).encode() + b"\n")
        file.flush()
        save()
