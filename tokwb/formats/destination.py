"""Write a tokenizer among the files that are there already, so that none contradicts another.

What belongs with a tokenizer: the weights in its folder, the other forms of its vocabulary, its
settings, and the maps that `resize` writes beside it. All changes are one commit.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from glob import glob
from itertools import pairwise
from pkgutil import resolve_name

from tokwb.errors import TokwbError, warn
from tokwb.formats import native
from tokwb.formats.foreign import ForeignTokenizer
from tokwb.formats.huggingface.settings import (
    ADDED_TOKENS_FILE,
    CONFIG_FILE,
    JSON_FILE,
    NETWORK_CONFIG_FILE,
    SETTINGS_FILES,
    SPECIAL_TOKENS_FILE,
    embedding_rows,
    network_settings,
    read_settings,
    settings_files_in,
    write_files,
)
from tokwb.formats.opening import open_model
from tokwb.formats.table import FORMATS, format_of_output, vocabulary_files
from tokwb.runtime.files import (
    StrPath,
    all_or_none,
    back_up,
    check_output,
    remove_file,
    write_folder,
    write_whole,
)
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind

_WEIGHTS = (
    *("*.safetensors", "pytorch_model*.bin", "tf_model*.h5", "flax_model*.msgpack"),
    *("*.onnx", "onnx/*.onnx", "openvino_model*.bin", "consolidated*.pth", "rust_model.ot"),
    *("model.bin", "model*.pt", "model*.pth", "*.ckpt", "*.ckpt.index"),
)
_NOT_MODELS = (*SETTINGS_FILES, NETWORK_CONFIG_FILE, "generation_config.json")


def check_destination(path: StrPath, inputs: Sequence[StrPath]) -> None:
    """Refuse, before any work is done, a model's path that could not or should not be written."""
    target = format_of_output(path)
    check_output(path, inputs, folder=target.is_folder)
    if target.guard:
        resolve_name(target.guard)(os.fspath(path))
    if os.path.basename(path) in _NOT_MODELS and os.path.isfile(path):
        raise TokwbError(
            f"{path} holds a model's settings, which would be lost; choose another output"
        )
    if target.is_folder and os.path.isdir(path):
        for name in (JSON_FILE, CONFIG_FILE):
            check_output(os.path.join(path, name), inputs)


def check_new_vocabulary(
    path: str, inputs: Sequence[StrPath], size: int | None, source: Tokenizer | None
) -> None:
    """`check_destination` for a vocabulary that is yet to be made, perhaps from a `source`."""
    check_destination(path, inputs)
    if (folder := _models_folder(path)) is None:
        return
    for name in _forms_in(folder):
        check_output(os.path.join(folder, name), inputs)
    if size is not None:
        _check_weights_fit(path, folder, size)
    if folder == path:
        _stale_settings(path, source.settings.files if isinstance(source, ForeignTokenizer) else {})


def put_in_place(tokenizer: Tokenizer, path: str, files: Mapping[str, bytes]) -> None:
    """Write the `files` of `tokenizer`, by their paths, or by their paths inside the folder."""
    if folder := _models_folder(path):
        _check_weights_fit(path, folder, tokenizer.vocab_size, tokenizer.vocabulary.pieces)
    set_aside = []
    with all_or_none():
        if format_of_output(path).is_folder:
            set_aside = _stale_settings(path, files) + _other_vocabularies(tokenizer, path, files)
            with write_folder(path) as draft:
                write_files(draft, files)
            for name in set_aside:
                remove_file(os.path.join(path, name))
                back_up(os.path.join(path, name))
        else:
            if folder:
                _check_fits_folder(tokenizer, path, folder)
            for name, content in files.items():
                with write_whole(name) as output:
                    output.write(content)
        for stale in _stale_maps(tokenizer, path):
            remove_file(stale)
    if set_aside:
        warn(
            f"{path}: removed the earlier tokenizer's {', '.join(set_aside)}; "
            "each is kept with the ending .bak"
        )


def _models_folder(path: str) -> str | None:
    """The existing folder that would take the model at `path` for its own tokenizer."""
    if format_of_output(path).is_folder:
        return path if os.path.isdir(path) else None
    folder = os.path.dirname(path) or os.curdir
    if os.path.basename(path).lower() not in vocabulary_files():
        return None
    is_one_model = settings_files_in(folder) or network_settings(folder) or _weights_in(folder)
    return folder if is_one_model else None


# Model weights.


def _weights_in(folder: str) -> str | None:
    """The name of a file of weights in `folder`."""
    found = (name for pattern in _WEIGHTS for name in sorted(glob(pattern, root_dir=folder)))
    return next(found, None)


def _check_weights_fit(path: str, folder: str, size: int, pieces: Sequence[bytes] = ()) -> None:
    """Every id must keep its piece, and have an embedding. `pieces` may be yet to be learned."""
    if not (weights := _weights_in(folder)):
        return
    try:
        earlier = open_model(folder, folder).vocabulary.pieces if _forms_in(folder) else ()
    except TokwbError as error:
        raise TokwbError(
            f"{folder} holds weights, and their tokenizer cannot be compared with the new one: "
            f"{error}. Choose another output, and fit the weights to it with tokwb lm adapt"
        ) from None
    if not earlier and not pieces:
        cause = "they were trained with another vocabulary"
    elif size < len(earlier):
        cause = f"their {len(earlier):,} ids would become {size:,}"
    elif size > (rows := max(embedding_rows(folder), len(earlier))) > 0:
        cause = f"they have rows for {rows:,} ids, not {size:,}"
    elif changed := [id_ for id_, new in enumerate(pieces[: len(earlier)]) if new != earlier[id_]]:
        cause = f"the id {changed[0]} would stand for another piece"
    else:
        return
    raise TokwbError(
        f"cannot write {path} beside the weights in {weights}: {cause}. Choose another output, "
        f"then fit them to it: tokwb lm adapt {folder} -m OUTPUT -o NEW_FOLDER"
    )


# Settings, and other forms of the vocabulary.


def _stale_settings(folder: str, written: Mapping[str, bytes]) -> list[str]:
    """An earlier tokenizer's chat templates, to be set aside. Its tokens' files are refused."""
    stale = [name for name in settings_files_in(folder) if name not in written]
    for name in (SPECIAL_TOKENS_FILE, ADDED_TOKENS_FILE):
        if name in stale:
            raise TokwbError(
                f"{folder} holds another tokenizer's {name}, which transformers would apply "
                "to this one; remove it, or choose another folder"
            )
    return stale


def _check_fits_folder(tokenizer: Tokenizer, path: str, folder: str) -> None:
    """One file of a model's folder must agree with the others, which stay as they are."""
    others = _other_vocabularies(tokenizer, folder, [os.path.basename(path)])
    if os.path.exists(path) and _pieces_at(path) != tokenizer.vocabulary.pieces:
        for token in read_settings(folder).named_tokens():
            id_ = tokenizer.id_of(token["content"])
            if id_ is None or id_ != token.get("id", id_):
                others.append(f"settings for {token['content']}")
    if others:
        raise TokwbError(
            f"{path} would disagree with the {others[0]} beside it; give the folder itself as "
            "the output to replace its whole tokenizer, or choose another"
        )


def _forms_in(folder: str) -> list[str]:
    return [name for name in vocabulary_files() if os.path.isfile(os.path.join(folder, name))]


def _other_vocabularies(tokenizer: Tokenizer, folder: str, written: Collection[str]) -> list[str]:
    """The files of `folder` that would stay there, and give other ids than `tokenizer`."""
    staying = (name for name in _forms_in(folder) if name not in written)
    return [name for name in staying if not _is_form_of(tokenizer, os.path.join(folder, name))]


def _is_form_of(tokenizer: Tokenizer, path: str) -> bool:
    """Whether the model at `path` has the same pieces, and splits words as `tokenizer` does.

    It may lack the special and added tokens at the end, as most published forms do. Formats store
    one model's merges and scores differently, so these are compared by their effect.
    """
    new, pieces = tokenizer.vocabulary, _pieces_at(path)
    learned = sorted(set(new.ids_of_kind(Kind.TEXT).values()) - set(new.added))
    if pieces != new.pieces[: len(pieces)] or len(pieces) <= max(learned, default=0):
        return False
    stems = [pieces[id_].decode(errors="ignore").strip() for id_ in learned]
    words = list(map("".join, pairwise(filter(str.isalpha, stems))))
    return open_model(path, path).encode_batch(words) == tokenizer.encode_batch(words)


def _pieces_at(path: str) -> tuple[bytes, ...]:
    """The pieces of the model at `path`, or none if it cannot be opened."""
    try:
        return open_model(path, path).vocabulary.pieces
    except TokwbError:
        return ()


# The maps of `resize`.


def map_paths(path: str) -> dict[str, str]:
    """Where the maps of the model at `path` go, by their names in `Resized`."""
    return {name: f"{_stem(path)}.{name.replace('_', '-')}.json" for name in ("old_ids", "id_map")}


def _stale_maps(tokenizer: Tokenizer, path: str) -> list[str]:
    """The maps of the model that is replaced. A conversion of the same name shares them."""
    if not (maps := list(filter(os.path.isfile, map_paths(path).values()))):
        return []
    if os.path.exists(path):
        return [] if _pieces_at(path) == tokenizer.vocabulary.pieces else maps
    return [] if _namesakes(path) else maps


def check_maps_are_free(tokenizer: Tokenizer, path: str) -> None:
    """Refuse to replace the maps of another vocabulary, as grown.gguf would those of grown/."""
    maps = list(filter(os.path.isfile, map_paths(path).values()))
    for other in _namesakes(path) if maps and not os.path.exists(path) else ():
        if _pieces_at(other) not in ((), tokenizer.vocabulary.pieces):
            raise TokwbError(
                f"{maps[0]} belongs to {other}, which has other pieces; choose another output"
            )


def _namesakes(path: str) -> list[str]:
    """The models, in any format, that have the same maps as one at `path`."""
    endings = {"." + entry.suffix.rpartition(".")[2] for entry in FORMATS if entry.suffix}
    names = (_stem(path) + ending for ending in (os.sep, native.SUFFIX, *sorted(endings)))
    return list(filter(os.path.exists, names))


def _stem(path: str) -> str:
    """`small.tokwb.json`, `small.model` and `small/` all give `small`."""
    target = format_of_output(path)
    if target.is_folder:
        is_named = os.path.basename(os.path.normpath(path)).strip(".")
        return os.path.normpath(path) if is_named else os.path.abspath(path)
    if target.suffix == native.SUFFIX:
        return path[: -len(native.SUFFIX)]
    return os.path.splitext(path)[0]
