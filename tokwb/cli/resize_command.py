"""`tokwb resize`."""

import json
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from tokwb.algorithms.table import algorithm_of
from tokwb.api.conversion import model_paths
from tokwb.api.resizing import resize
from tokwb.cli import corpus_options, options
from tokwb.cli.messages import is_quiet, progress_bars
from tokwb.cli.model_output import (
    check_default_is_free,
    default_ending,
    save_model,
    show_how_to_use,
)
from tokwb.formats.native import SUFFIX
from tokwb.interchange.table import format_of_output
from tokwb.reference.foreign import ForeignTokenizer
from tokwb.runtime.files import check_output, keeping_backup, write_whole
from tokwb.text.notation import printable
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.views.json_text import to_json

_MAP_CONTENTS = {
    "old_ids": "the old id, or the old split, of each new id",
    "id_map": "the new id of each old one",
}


@click.command("resize", short_help="Grow a vocabulary on new text, or shrink it.")
@corpus_options.corpus_files
@options.one_model
@click.option("--vocab", type=int, metavar="N", help="Pieces in all, afterwards.")
@click.option(
    "--special",
    multiple=True,
    metavar="TOKEN",
    help="A special token to add. Repeatable; needs neither FILE nor --vocab.",
)
@corpus_options.model_output
@corpus_options.counting
@options.threads
@options.json_output
@options.quiet
def command(
    files: tuple[str, ...],
    model: str | None,
    vocab: int | None,
    output: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Grow a tokenizer's vocabulary on new text, shrink it, or add special tokens.

    Any BPE, unigram or WordPiece tokenizer will do, and it keeps its pipeline and settings. Growing
    learns new pieces from the files, and keeps every old id. Shrinking drops the pieces that the
    files need least. FILE is whatever train reads.

    NAME.old-ids.json lists, for each new id, its old id or the old ids that spelled its token.
    Shrinking also writes NAME.id-map.json: for each old id, its new one or null.

    \b
    Examples:
      tokwb resize -m en-bpe-20k --vocab 28000 japanese.txt
      tokwb resize -m hf:openai-community/gpt2 --vocab 8000 stories.txt -o small/
      tokwb resize -m my-model/ --special '<tool>' -o with-tools/
    """
    sources = corpus_options.sources(files, settings, required=False)
    inputs, old = options.files_read(sources, settings), options.load_or_default(model)
    read = [*inputs, *model_paths(model or old)]
    path = _default_path(old, model, sources, vocab) if output is None else output
    check_output(path, read, folder=format_of_output(path).is_folder)
    shrinks = vocab is not None and vocab < old.vocab_size + len(settings["special"])
    map_paths = {"old_ids": f"{_stem(path)}.old-ids.json"}
    map_paths |= {"id_map": f"{_stem(path)}.id-map.json"} if shrinks else {}
    for map_path in map_paths.values():
        check_output(map_path, read)
    with progress_bars() as progress:
        resized = resize(old, files, vocab=vocab, progress=progress, **settings)
    new = resized.tokenizer
    save: Callable[[], object] = partial(save_model, new, path, keep_earlier=output is None)
    for name, map_path in map_paths.items():
        with_map = partial(_save_with_map, getattr(resized, name), save)
        save = (
            partial(with_map, map_path) if output else partial(keeping_backup, map_path, with_map)
        )
    save()
    if as_json:
        made = {"output": path, "algo": new.algo, "vocab_size": new.vocab_size, "id_map": None}
        print(to_json(made | map_paths))
    elif not is_quiet():
        for name, map_path in map_paths.items():
            print(printable(f"Wrote {map_path}: {_MAP_CONTENTS[name]}."))
        show_how_to_use({path: new})


def _default_path(old: Tokenizer, spec: str | None, files: list[str], vocab: int | None) -> str:
    if files:
        stem = f"{corpus_options.corpus_name(files[0])}.{old.algo}-{vocab}"
    else:
        stem = f"{os.path.basename(old.name)}.special"
    ending = SUFFIX if files and _imported_plainly(old) else default_ending(old, spec)
    check_default_is_free(stem + ending)
    return stem + ending


def _imported_plainly(old: Tokenizer) -> bool:
    """Whether release 0.1.0 resized it, so that scripts expect a default name of our format."""
    vocabulary = old.vocabulary
    return (
        isinstance(old, ForeignTokenizer)
        and not old.description.obstacles
        and algorithm_of(old.algo).conventions.lossless
        and vocabulary.rules.file_format == 1
        and not (vocabulary.ignore_merges or vocabulary.added)
        and not (vocabulary.metaspace or vocabulary.dropped_bytes)
    )


def _stem(model_path: str) -> str:
    """`small.tokwb.json`, `small.model` and `small/` all give `small`."""
    target = format_of_output(model_path)
    if target.is_folder:
        is_named = os.path.basename(os.path.normpath(model_path)).strip(".")
        return os.path.normpath(model_path) if is_named else os.path.abspath(model_path)
    if target.suffix == SUFFIX:
        return model_path[: -len(SUFFIX)]
    return os.path.splitext(model_path)[0]


def _save_with_map(ids: object, save: Callable[[], object], map_path: str) -> None:
    """The map takes its place only once the model has, so a refused export leaves neither."""
    with write_whole(map_path) as file:
        file.write(json.dumps(ids).encode() + b"\n")
        file.flush()
        save()
