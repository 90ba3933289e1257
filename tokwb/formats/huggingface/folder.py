"""Open and write a model's folder, with the ids of transformers' `AutoTokenizer` or not at all."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from tokwb.errors import TokwbError
from tokwb.formats.foreign import ForeignTokenizer, Limit, description_of, stored_file
from tokwb.formats.huggingface.auto_tokenizer import (
    auto_tokenizer,
    class_drops_digits,
    class_family,
    class_keeps_steps,
    overriding_setting,
)
from tokwb.formats.huggingface.document import load_library
from tokwb.formats.huggingface.settings import (
    CONFIG_FILE,
    JSON_FILE,
    PLAIN_CLASS,
    PROCESSOR_TEMPLATE_FILE,
    TEMPLATE_FILE,
    TOKEN_LISTS,
    FolderSettings,
    network_settings,
    plain_config,
    settings_of,
)
from tokwb.formats.huggingface.tokenizer import JsonTokenizer
from tokwb.formats.huggingface.writer import content_of, encode_with, export_run_by
from tokwb.formats.json_files import Document, dump
from tokwb.formats.libraries import hushed, library_errors
from tokwb.formats.table import Export, Format, ModelFile, Request, vocabulary_files
from tokwb.formats.verification import check_export
from tokwb.runtime.files import read_model_bytes
from tokwb.tokenizer.protocol import Tokenizer

_PURPOSE = "checking a folder for transformers"
_CLASS_ATTRIBUTES = ("model_input_names", "padding_side", "truncation_side")
_KEPT_ATTRIBUTES = (
    *("special_tokens_map", "model_max_length", "padding_side", "truncation_side"),
    "chat_template",
)
_TEXT, _SECOND_TEXT = "Hello world, it's 2024.", " And a second  text"
_CHAT = [
    {"role": "user", "content": "Hello there"},
    {"role": "assistant", "content": "Hi.\n How can I help?"},
    {"role": "user", "content": " Count to 12 "},
]


def open_folder(file: ModelFile, entry: Format) -> Tokenizer:
    """Run the folder's `file` if `AutoTokenizer` would give its ids; else have that built."""
    names = (name for name in vocabulary_files() if os.path.isfile(file.beside(name)))
    published = {name: read_model_bytes(file.beside(name)) for name in names}
    settings = file.settings = replace(file.settings, published=published)
    cause: str | None = f"its class ({settings.tokenizer_class})"
    remedy = f"To run the tokenizer's file as it stands, give {file.path}"
    if not (entry.rebuilt_by_transformers and settings.tokenizer_class):
        try:
            own = entry.read(file)
        except TokwbError:
            if not entry.companions or not class_family(settings):
                raise
            # Only the class knows how such files cut text.
            remedy = "None of its files is a whole tokenizer, so only transformers can run it"
            if os.path.isfile(pieces := file.beside("source.spm")):  # Marian renumbers its pieces
                remedy = f"For the same pieces under other ids, give {pieces}"
        else:
            if not (cause := _what_could_change_ids(own, settings)):
                return own
    try:
        files = {**published, **settings.files}
        auto = auto_tokenizer(files, settings.network, "building it as transformers does")
        # A class may give tokens a role unasked.
        if roles := {k: t for k, t in auto.special_tokens_map.items() if k not in settings.merged}:
            settings = replace(settings.with_config(roles), published=published)
        return JsonTokenizer(auto.backend_tokenizer.to_str(pretty=True), file.name, settings)
    except TokwbError as error:
        message = f"{file.name}: {cause} can change the ids, and {error}. {remedy}"
        raise TokwbError(message) from None


def _what_could_change_ids(own: Tokenizer, settings: FolderSettings) -> str | None:
    if not isinstance(own, JsonTokenizer):
        named = (token["content"] for token in settings.named_tokens())
        return next((f"the added token {t!r}" for t in named if own.id_of(t) is None), None)
    if setting := overriding_setting(own.document, settings):
        return f"{setting} in its settings"
    if class_drops_digits(own.document, settings) or class_keeps_steps(own.document, settings):
        return None
    return f"its class ({settings.tokenizer_class})"


def write(request: Request) -> Export:
    """A class that the source names is kept, unless it would build something else from the file."""
    source, settings = request.source, _settings_to_write(request.source)
    content, limits = content_of(source)
    limits = [*description_of(source).remarks, *limits]
    files = {**settings.published, **settings.files, JSON_FILE: content}

    def like_file(config: Document) -> Export:
        export, result = _export(request, files, config, limits)
        _check_like_file(result, load_library(content.decode()), settings)
        return export

    if not settings.tokenizer_class:
        return like_file(_plain_config(source, settings))
    try:
        original = auto_tokenizer({**files, **settings.published}, settings.network, _PURPOSE)
    except TokwbError as error:
        limits.append(Limit(f"{PLAIN_CLASS} takes the place of its class: {error}."))
        return like_file(_plain_config(source, settings))
    name = settings.config.get("tokenizer_class") or type(original).__name__
    config = settings.config | {"tokenizer_class": name}
    if settings.published:
        export, result = _export(request, files, config, limits)
        _check_like_source(result, original)
        expected = partial(encode_with, original.backend_tokenizer)
        return export._replace(expected=expected, encode_special=None)
    if name == PLAIN_CLASS:
        return like_file(config)
    with suppress(TokwbError):
        export = like_file(config)
        check_export(source, Export({}, export.encode, limits), request.threads)
        return export
    statement = f"{name} would give other ids than the tokenizer.json, so {PLAIN_CLASS} runs it."
    limits.append(Limit(statement))
    implied = {key: getattr(original, key) for key in _CLASS_ATTRIBUTES}
    implied |= original.special_tokens_map
    return like_file(implied | config | {"tokenizer_class": PLAIN_CLASS})


def _settings_to_write(source: Tokenizer) -> FolderSettings:
    """The source's own, if it is a tokenizer.json; else those that hold in any format."""
    if isinstance(source, JsonTokenizer):
        return source.settings
    config, files = dict(settings_of(source.vocabulary)), {}
    if isinstance(config.get("chat_template"), str):
        files[TEMPLATE_FILE] = config.pop("chat_template").encode(errors="replace")
    is_from_folder = isinstance(source, ForeignTokenizer) and source.settings.files
    if is_from_folder and (model := stored_file(source, "sentencepiece")):
        files["tokenizer.model"] = model
    return FolderSettings(files).with_config(config)


def _plain_config(source: Tokenizer, settings: FolderSettings) -> Document:
    """The settings for `PLAIN_CLASS`, with what the vocabulary implies where they are silent."""
    given = settings.merged.keys()
    given_lists = set(TOKEN_LISTS) if given & set(TOKEN_LISTS) else set()
    implied = plain_config(source.vocabulary).items()
    config = {key: value for key, value in implied if key not in given | given_lists}
    config |= settings.config | {"tokenizer_class": PLAIN_CLASS}
    config.pop("auto_map", None)  # it would name a class of the model's own
    return config


def _export(
    request: Request, files: dict[str, bytes], config: Document, limits: list[Limit]
) -> tuple[Export, Any]:
    """Also gives what `AutoTokenizer` makes of the files, beside the target's config.json."""
    if request.split_special_tokens:
        config = config | {"split_special_tokens": True}
    elif config.get("split_special_tokens"):
        statement = "As in the source, transformers reads special tokens as plain text."
        limits = [*limits, Limit(statement)]
    files = files | {CONFIG_FILE: dump(config)}
    result = auto_tokenizer(files, network_settings(request.path), _PURPOSE)
    return export_run_by(result.backend_tokenizer, files, limits), result


def _check_like_source(result: Any, source: Any) -> None:
    """Both are what `AutoTokenizer` built: from the result, and from the source's own folder."""
    for name in _KEPT_ATTRIBUTES:
        _require_same(f"its {name}", getattr(source, name), getattr(result, name))
    _require_same("its number of tokens", len(source), len(result))
    with hushed(), library_errors("transformers cannot run the result", may_panic=True):
        for what, texts in _probes(source):
            _require_same(what, _model_inputs(source, texts), _model_inputs(result, texts))


def _check_like_file(result: Any, library: Any, settings: FolderSettings) -> None:
    """`library` is the result's tokenizer.json in `tokenizers`, and `settings` are the source's."""
    _require_same("its number of tokens", library.get_vocab_size(), len(result))
    template = settings.merged.get("chat_template")
    if isinstance(template, str) and PROCESSOR_TEMPLATE_FILE not in settings.files:
        _require_same("its chat template", template, result.chat_template)
    # A token with a role, such as `[UNK]`, is read out of text even if the file only has its id.
    own = {token.content for token in library.get_added_tokens_decoder().values()}
    library.add_special_tokens([token for token in result.get_added_vocab() if token not in own])
    library.no_padding()
    library.no_truncation()
    with hushed(), library_errors("transformers cannot run the result", may_panic=True):
        for what, texts in _probes(result):
            encoding = library.encode(*texts)
            _require_same(what, (encoding.ids, encoding.type_ids), _model_inputs(result, texts))


def _probes(auto: Any) -> Iterator[tuple[str, list[str]]]:
    """Texts and pairs to compare, each after its name for a message."""
    from tokwb.text.chat_templates import ChatTemplate, Conversation

    yield "the ids of a text with special tokens added", [_TEXT]
    yield "the ids of a pair", [_TEXT, _SECOND_TEXT]
    for token in auto.get_added_vocab():
        yield f"the ids around {token!r}", [f"{token}an {token} ran{token}, far"]
    templates = auto.chat_template
    for source in filter(None, templates.values() if isinstance(templates, dict) else [templates]):
        template = ChatTemplate("the result", {"default": source}, auto.special_tokens_map)
        try:  # not by transformers, which would never stop an endless one
            chat = template.render(Conversation(_CHAT), generation_prompt=True)
        except TokwbError:  # it may want tools, or other roles; its text is compared anyway
            continue
        yield "the ids of a chat", [chat]


def _model_inputs(auto: Any, texts: list[str]) -> tuple[list[int], list[int]]:
    batch = auto(*texts, return_token_type_ids=True, split_special_tokens=False, verbose=False)
    return batch["input_ids"], batch["token_type_ids"]


def _require_same(what: str, before: object, after: object) -> None:
    if before != after:
        change = f"from {before!s:.200} to {after!s:.200}"
        raise TokwbError(f"in transformers, {what} would change {change}")
