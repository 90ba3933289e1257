"""The table of formats. No other code tells them apart by a file's name.

To add one, give it a module or a package, and an entry in `FORMATS`. An entry names its code in
strings, which are imported on first use, so that only the libraries in use are loaded.
"""

import io
import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, BinaryIO, NamedTuple

from tokwb.errors import TokwbError
from tokwb.formats.foreign import EncodeMany, Limit, stored_file
from tokwb.formats.huggingface.settings import FolderSettings
from tokwb.formats.json_files import Document, parse_json
from tokwb.runtime.files import StrPath, read_model_bytes
from tokwb.tokenizer.protocol import Tokenizer

_HEAD_BYTES = 4096
_FIRST_RANK = re.compile(rb"(\xef\xbb\xbf)?\s*[A-Za-z0-9+/]{2,}={1,2}[ \t]+\d+[ \t]*[\r\n]")


@dataclass
class ModelFile:
    """A file to be opened. It is read and parsed at most once, however many formats look at it."""

    path: str
    name: str
    """What the tokenizer is to be called."""
    settings: FolderSettings = field(default_factory=FolderSettings)
    pattern: str | None = None
    """The user's pre-tokenizer pattern, for a format that holds none."""

    def is_named(self, *endings: str) -> bool:
        return self.path.lower().endswith(endings)

    def beside(self, name: str) -> str:
        return os.path.join(os.path.dirname(self.path), name)

    @cached_property
    def content(self) -> bytes:
        return read_model_bytes(self.path)

    def open(self) -> BinaryIO:
        """A stream from the start of a file of any size. A pipe is read whole, and only once."""
        is_readable = os.path.isfile(self.path) and os.access(self.path, os.R_OK)
        return open(self.path, "rb") if is_readable else io.BytesIO(self.content)

    @cached_property
    def head(self) -> bytes:
        """The first bytes, by which a format can be recognised."""
        with self.open() as stream:
            return stream.read(_HEAD_BYTES)

    @cached_property
    def document(self) -> Document:
        """Empty if the file is not JSON, by its name or else by its first character."""
        opens_object = self.head.removeprefix(BOM_UTF8)[:1] == b"{" and not self.is_named(".txt")
        is_json = self.is_named(".json") or opens_object
        return parse_json(self.content, self.path, packs_merges=True) if is_json else {}

    def has_keys(self, *keys: str) -> bool:
        """Whether it is JSON with these keys. A vocab.json, whose keys are any words, has none."""
        return all(key in self.document for key in keys) and not self.maps_tokens_to_ids()

    def maps_tokens_to_ids(self) -> bool:
        return bool(self.document) and all(type(id_) is int for id_ in self.document.values())


class Request(NamedTuple):
    """What a writer is asked to write."""

    source: Tokenizer
    path: str
    threads: int
    split_special_tokens: bool = False


class Export(NamedTuple):
    """What a writer returns: files that are not on disk yet, and the means to check them."""

    files: Mapping[str, bytes]
    """By their paths; for a folder, by their paths inside it."""
    encode: EncodeMany
    """The result in its own library, with special tokens read as plain text."""
    limits: Sequence[Limit] = ()
    encode_special: EncodeMany | None = None
    """The same with special tokens read out of the text, where the library can."""
    expected: EncodeMany | None = None
    """What `encode` must give, if that is not what the source's own `encode` gives."""
    reported: Mapping[str, Any] = {}
    """The fields of `Conversion` that only this format has, such as `pattern`."""


class Format(NamedTuple):
    """All that the rest of tokwb knows of a format."""

    name: str
    """As `Conversion.format` and `ForeignTokenizer.files` spell it."""
    title: str
    """As a list of the formats spells it."""
    recognizes: Callable[[ModelFile], object] = lambda file: False
    reader: str = ""
    """Names the function from a `ModelFile` to a `Tokenizer`."""
    writer: str = ""
    """Names the function from a `Request` to an `Export`. A format with a `suffix` has one."""
    guard: str = ""
    """Names a function that refuses an output's path, if a file there may hold more than a model's
    tokenizer."""
    editor: str = "tokwb.formats.editor:Editor"
    """Names the `Editor` class, for `resize` and `train --like`."""
    suffix: str | None = None
    """An output whose name ends so asks for this format. The longest that fits wins."""
    usual_names: tuple[str, ...] = ()
    """What a model's folder calls such a file. The folder's settings apply to these names only."""
    companions: tuple[str, ...] = ()
    """Other files in such a folder that belong to it."""
    model_suffix: str | None = None
    """A file whose name ends so is surely a model, wherever it lies."""
    settings_held: tuple[str, ...] | None = ()
    """The keys of tokenizer_config.json that it can hold; None for all."""
    rebuilt_by_transformers: bool = False
    """A class of transformers makes a tokenizer of its own from it, perhaps with other ids."""
    runs_as_another: bool = False
    """Its tokenizer is that of another format, so only a file's name tells that it is this one."""
    takes_pattern: bool = False
    is_folder: bool = False

    def read(self, file: ModelFile) -> Tokenizer:
        """The tokenizer of the file as it stands. Every error names the file."""
        try:
            tokenizer: Tokenizer = resolve_name(self.reader)(file)
        except TokwbError as error:
            is_named = str(error).startswith(f"{file.path} ")
            raise (error if is_named else _unusable(file, str(error))) from None
        return tokenizer


TOKWB = Format(
    name="tokwb",
    title="*.tokwb.json",
    recognizes=lambda file: (
        "model" not in file.document and (file.is_named(".tokwb.json") or file.has_keys("format"))
    ),
    reader="tokwb.formats.native:read",
    writer="tokwb.formats.native:write",
    suffix=".tokwb.json",
    model_suffix=".tokwb.json",
    settings_held=None,
)
FOLDER = Format(
    name="transformers",
    title="a folder",
    writer="tokwb.formats.huggingface.folder:write",
    settings_held=None,
    is_folder=True,
)
GGUF = Format(
    name="gguf",
    title="a GGUF file",
    recognizes=lambda file: file.head.startswith(b"GGUF") or file.is_named(".gguf"),
    reader="tokwb.formats.gguf.reader:read",
    writer="tokwb.formats.gguf.writer:write",
    guard="tokwb.formats.gguf.writer:check_replaceable",
    suffix=".gguf",
    model_suffix=".gguf",
    runs_as_another=True,
    settings_held=(
        *("chat_template", "add_bos_token", "add_eos_token", "model_max_length"),
        *("unk_token", "sep_token", "mask_token"),
    ),
)
FORMATS = [
    TOKWB,
    GGUF,
    Format(
        name="tokenizer.json",
        title="tokenizer.json",
        recognizes=lambda file: file.has_keys("model"),
        reader="tokwb.formats.huggingface.tokenizer:read",
        writer="tokwb.formats.huggingface.writer:write",
        editor="tokwb.formats.huggingface.editor:JsonEditor",
        suffix=".json",
        usual_names=("tokenizer.json",),
        model_suffix=".tokenizer.json",
        settings_held=("add_bos_token", "add_eos_token"),
    ),
    Format(
        name="tekken",
        title="tekken.json",
        recognizes=lambda file: file.has_keys("config", "vocab"),
        reader="tokwb.formats.tekken:read",
        writer="tokwb.formats.tekken:write",
        suffix="tekken.json",
        usual_names=("tekken.json",),
    ),
    Format(
        name="tiktoken",
        title="tiktoken ranks",
        recognizes=lambda file: file.is_named(".tiktoken") or _FIRST_RANK.match(file.head),
        reader="tokwb.formats.tiktoken:read",
        writer="tokwb.formats.tiktoken:write",
        suffix=".tiktoken",
        usual_names=("qwen.tiktoken", "tiktoken.model"),
        rebuilt_by_transformers=True,
        takes_pattern=True,
    ),
    Format(
        name="sentencepiece",
        title="a sentencepiece .model",
        recognizes=lambda file: (
            file.is_named(".model")
            or (file.head[:1] == b"\n" and not file.is_named(".txt", ".json"))
        ),
        reader="tokwb.formats.sentencepiece.tokenizer:read",
        writer="tokwb.formats.sentencepiece.writer:write",
        editor="tokwb.formats.sentencepiece.editor:SentencePieceEditor",
        suffix=".model",
        usual_names=("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "spm.model"),
        model_suffix=".model",
        rebuilt_by_transformers=True,
    ),
    Format(
        name="vocab.json",
        title="vocab.json with merges.txt",
        recognizes=lambda file: (
            file.maps_tokens_to_ids() or file.is_named("merges.txt", "vocab.bpe")
        ),
        reader="tokwb.formats.huggingface.vocab_files:read_vocab_json",
        usual_names=("vocab.json",),
        companions=("merges.txt",),
    ),
    Format(
        name="vocab.txt",
        title="vocab.txt",
        recognizes=lambda file: file.is_named(".txt"),
        reader="tokwb.formats.huggingface.vocab_files:read_vocab_txt",
        writer="tokwb.formats.huggingface.vocab_files:write_vocab_txt",
        suffix=".txt",
        usual_names=("vocab.txt",),
    ),
    FOLDER,
]
"""Of those that recognise a file, or that a folder holds, the first is taken."""


def usual_names() -> list[str]:
    return [name for entry in FORMATS for name in entry.usual_names]


def vocabulary_files() -> list[str]:
    """All the files in which a model's folder may hold its vocabulary."""
    return [name for entry in FORMATS for name in (*entry.usual_names, *entry.companions)]


def model_suffixes() -> tuple[str, ...]:
    return tuple(entry.model_suffix for entry in FORMATS if entry.model_suffix)


def format_of_file(file: ModelFile) -> Format:
    for entry in FORMATS:
        if entry.recognizes(file):
            return entry
    *titles, last = (entry.title for entry in FORMATS if entry.reader)
    opening, joiner = ("JSON, but neither", "nor") if file.document else ("none of", "and")
    raise _unusable(file, f"it is {opening} {', '.join(titles)} {joiner} {last}")


def _unusable(file: ModelFile, cause: str) -> TokwbError:
    return TokwbError(f"{file.path} is not a usable model: {cause}")


def format_of_suffix(path: StrPath) -> Format | None:
    name = os.fspath(path).lower()
    fitting = [entry for entry in FORMATS if entry.suffix and name.endswith(entry.suffix)]
    return max(fitting, key=lambda entry: len(entry.suffix or ""), default=None)


def format_of_output(path: StrPath) -> Format:
    """The format that a path asks for. A name with no suffix asks for a folder."""
    if entry := format_of_suffix(path):
        return entry
    if os.fspath(path) != "-" and (os.path.isdir(path) or not os.path.splitext(path)[1]):
        return FOLDER
    suffixes = ", ".join(entry.suffix for entry in FORMATS if entry.suffix)
    raise TokwbError(
        f"the name {path} asks for no known format; end it with {suffixes}, "
        "or with / for a transformers folder"
    )


def format_of_tokenizer(tokenizer: Tokenizer) -> Format:
    """The format whose library runs `tokenizer`, which is ours if our kernels do."""
    return next((entry for entry in FORMATS if stored_file(tokenizer, entry.name)), TOKWB)
