"""Writing a folder that may hold another model's files already."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from tokwb.errors import TokwbError, warn
from tokwb.formats.folder_settings import (
    ADDED_TOKENS_FILE,
    CONFIG_FILE,
    SPECIAL_TOKENS_FILE,
    settings_files_in,
)
from tokwb.runtime.files import StrPath, check_output, write_whole

JSON_FILE = "tokenizer.json"


def check_folder(folder: StrPath, inputs: Sequence[StrPath]) -> None:
    """Refuse, before any work is done, a folder that could not or should not be written."""
    check_output(folder, inputs, folder=True)
    if os.path.isdir(folder):
        for name in (JSON_FILE, CONFIG_FILE):
            check_output(os.path.join(folder, name), inputs)


def write_folder(folder: str, files: Mapping[str, bytes]) -> None:
    """Write `files`, by their paths inside `folder`, and remove an earlier chat template.

    Files that are not a tokenizer's stay.
    """
    stale = [name for name in settings_files_in(folder) if name not in files]
    for name in (SPECIAL_TOKENS_FILE, ADDED_TOKENS_FILE):
        if name in stale:
            raise TokwbError(
                f"{folder} holds another tokenizer's {name}, which transformers would apply "
                "to this one; remove it, or choose another folder"
            )
    with ExitStack() as made:
        try:
            for inner in sorted({os.path.dirname(name) for name in files}):
                if not os.path.isdir(path := os.path.join(folder, inner)):
                    os.mkdir(path)
                    made.callback(_remove_if_empty, path)
            write_files({os.path.join(folder, name): content for name, content in files.items()})
            for name in stale:
                os.unlink(path := os.path.join(folder, name))
                warn(f"removed {path}, the chat template of the tokenizer that was there before")
        except OSError as error:
            raise TokwbError(f"cannot write {folder}: {error.strerror}") from error


def write_files(files: Mapping[str, bytes]) -> None:
    """No file takes its place until all are on disk."""
    with ExitStack() as drafts:
        for path, content in files.items():
            draft = drafts.enter_context(write_whole(path))
            draft.write(content)
            draft.flush()


def _remove_if_empty(folder: str) -> None:
    with suppress(OSError):
        os.rmdir(folder)
