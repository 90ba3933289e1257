"""Model folders, as transformers and the hub lay them out."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from tokwb.algorithms.table import algorithm_of
from tokwb.errors import TokwbError
from tokwb.formats import native
from tokwb.runtime.files import StrPath, check_output, write_whole
from tokwb.vocabulary import ROLES, Kind, Vocabulary

JSON_FILE = "tokenizer.json"
CONFIG_FILE = "tokenizer_config.json"
MODEL_FILES = (
    JSON_FILE,
    "tokenizer.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "vocab.txt",
)
"""The names that model folders use, the most complete format first."""

MODEL_SUFFIXES = (".model", ".tokenizer.json", native.SUFFIX)

_NAMED_TOKENS = {
    "[CLS]": "cls_token",
    "[SEP]": "sep_token",
    "[MASK]": "mask_token",
    "<mask>": "mask_token",
}


def model_file(path: str) -> str:
    if not os.path.isdir(path):
        return path
    first, *more = model_files_in(path)
    if more:
        raise TokwbError(f"the folder {path} holds several models; name one, such as {first}")
    return first


def model_files_in(folder: str) -> list[str]:
    """A file with a usual name, or else all that could be models, in `by_name_and_size` order."""
    try:
        names = {name.lower(): name for name in sorted(os.listdir(folder), key=by_name_and_size)}
    except OSError as error:
        raise TokwbError(f"cannot read {folder}: {error.strerror}") from error
    usual = [names[name] for name in MODEL_FILES if name in names]
    found = usual[:1] or [names[name] for name in names if name.endswith(MODEL_SUFFIXES)]
    if not found:
        raise TokwbError(f"the folder {folder} holds no tokenizer.json, .model or vocab.txt")
    return [os.path.join(folder, name) for name in found]


def by_name_and_size(name: str) -> str:
    """A sort key under which `bpe-8000` comes before `bpe-16000`."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), name)


def config_beside(path: str) -> dict[str, Any]:
    """The settings in a model's folder. They speak only of a file with a usual name."""
    folder, name = os.path.split(path)
    config = os.path.join(folder, CONFIG_FILE)
    return (
        native.read_json(config) if name.lower() in MODEL_FILES and os.path.isfile(config) else {}
    )


def transformers_config(vocabulary: Vocabulary, inherited: Mapping[str, Any]) -> dict[str, Any]:
    """Settings under which `AutoTokenizer` runs the tokenizer.json beside them as it stands."""
    config = {
        key: inherited[key] for key in ("model_max_length", "chat_template") if key in inherited
    }
    config |= {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "split_special_tokens": True,
        "clean_up_tokenization_spaces": False,
    }
    for role in ROLES:
        id_ = vocabulary.roles.get(role)
        config[f"{role}_token"] = None if id_ is None else vocabulary.pieces[id_].decode()
    special = [piece.decode() for piece in vocabulary.ids_of_kind(Kind.SPECIAL)]
    config |= {_NAMED_TOKENS[token]: token for token in special if token in _NAMED_TOKENS}
    conventions = algorithm_of(vocabulary.algo).conventions
    if conventions.reserved_tokens_are_words:
        for unknown in vocabulary.ids_of_kind(Kind.UNKNOWN):
            config["unk_token"] = unknown.decode()
    if conventions.model_input_names:
        config["model_input_names"] = list(conventions.model_input_names)
    return config


def check_folder(folder: StrPath, inputs: Sequence[StrPath]) -> None:
    """Refuse, before any work is done, a folder that could not hold a tokenizer of ours."""
    check_output(folder, inputs, folder=True)
    if os.path.isdir(folder):
        for name in (JSON_FILE, CONFIG_FILE):
            check_output(os.path.join(folder, name), inputs)
        for name in ("special_tokens_map.json", "added_tokens.json"):
            if os.path.exists(os.path.join(folder, name)):
                raise TokwbError(
                    f"{folder} holds another tokenizer's {name}, which transformers would apply "
                    "to this one; remove it, or choose another folder"
                )


def write_folder(folder: StrPath, files: Mapping[str, bytes]) -> None:
    """No file takes its place until all are on disk. Other files in the folder stay."""
    is_new = not os.path.isdir(folder)
    try:
        if is_new:
            os.mkdir(folder)
        with ExitStack() as drafts:
            for name, content in files.items():
                draft = drafts.enter_context(write_whole(os.path.join(folder, name)))
                draft.write(content)
                draft.flush()
    except OSError as error:
        raise TokwbError(f"cannot write {folder}: {error.strerror}") from error
    finally:
        if is_new:
            with suppress(OSError):
                os.rmdir(folder)  # succeeds only if nothing was written
