"""A model's folder gives the ids of transformers' `AutoTokenizer`, or says why it does not.

transformers takes seconds to import, so it is asked only where the folder's settings or its class
could make the ids differ from those of the tokenizer file alone.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tokwb.errors import TokwbError, warn
from tokwb.formats.folder_settings import FolderSettings
from tokwb.formats.transformers_config import (
    class_drops_digits,
    class_keeps_steps,
    family,
    overruling_setting,
)
from tokwb.interchange.record import Format, ModelFile
from tokwb.reference.auto_tokenizer import auto_tokenizer
from tokwb.reference.json_tokenizer import JsonTokenizer
from tokwb.tokenizer.protocol import Tokenizer


def as_transformers_would(
    file: ModelFile, entry: Format, read: Callable[[], Tokenizer]
) -> Tokenizer:
    """`read` opens the folder's tokenizer file as it stands."""
    settings = file.settings
    by_class = f"its class ({settings.tokenizer_class})"
    if entry.rebuilt_by_transformers and settings.tokenizer_class:
        return _built_or_refused(file, by_class)
    try:
        own = read()
    except TokwbError:
        if not entry.companions or not family(settings):
            raise
        return _built_or_refused(file, by_class)  # the class knows how such files cut text
    if not isinstance(own, JsonTokenizer):
        for token in settings.named_tokens():
            if own.id_of(token["content"]) is None:
                return _built_or_refused(file, f"the added token {token['content']!r}")
        return own
    if setting := overruling_setting(own.pipeline, settings):
        return _built_or_refused(file, f"{setting} in its settings")
    if class_drops_digits(own.pipeline, settings):
        warn(
            f"{file.name}: tokwb cuts digits apart, as its tokenizer.json says. AutoTokenizer "
            "leaves that step out, so its ids differ where white space runs up to a digit"
        )
    elif not class_keeps_steps(own.pipeline, settings):
        try:
            return _built(file)
        except TokwbError as error:
            warn(f"{file.name}: its own file is run, whose ids {by_class} may change, as {error}")
    return own


def _built_or_refused(file: ModelFile, cause: str) -> JsonTokenizer:
    try:
        return _built(file)
    except TokwbError as error:
        raise TokwbError(
            f"{file.name}: {cause} can change the ids, and {error}. "
            f"To run the tokenizer's file as it stands, give {file.path}"
        ) from None


def _built(file: ModelFile) -> JsonTokenizer:
    settings = file.settings
    files = {**settings.published, **settings.files}
    library = auto_tokenizer(files, settings.network, "building it as transformers does")
    text = library.backend_tokenizer.to_str(pretty=True)
    return JsonTokenizer(text, file.name, _with_roles(settings, library))


def _with_roles(settings: FolderSettings, library: Any) -> FolderSettings:
    """The config, with the tokens to which the class gives a role unasked."""
    roles = {key: t for key, t in library.special_tokens_map.items() if key not in settings.merged}
    if not roles:
        return settings
    return replace(settings.with_config(settings.config | roles), published=settings.published)
