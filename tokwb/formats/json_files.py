"""JSON as the files of models hold it."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tokwb.errors import TokwbError
from tokwb.limits import MAX_PIECE_BYTES, MAX_VOCAB_SIZE
from tokwb.runtime.files import StrPath, read_model_bytes

Document = dict[str, Any]

_MERGES = re.compile(rb'"merges":\s*(?=\[\s*\[\s*")')


def dump(document: Mapping[str, Any]) -> bytes:
    """A lone surrogate, which UTF-8 cannot hold, stays the escape that it was read from."""
    text = json.dumps(document, ensure_ascii=False, indent=2)
    return text.encode(errors="backslashreplace") + b"\n"


def read_json(path: StrPath) -> Document:
    return parse_json(read_model_bytes(path), path)


def parse_json(content: bytes, path: StrPath, *, packs_merges: bool = False) -> Document:
    """The object in a model file of any JSON format.

    With `packs_merges`, those of a tokenizer.json may come as bytes; see `huggingface/_merges.py`.
    """
    # Parsing too many pieces, only to refuse them, would take gigabytes.
    if len(content) > MAX_VOCAB_SIZE and content.count(b'"kind":') > MAX_VOCAB_SIZE:
        raise _too_many_pieces(path)
    try:
        document = (packs_merges and _with_packed_merges(content)) or json.loads(content)
    except MemoryError:
        raise TokwbError(f"{path} holds more JSON than fits in memory") from None
    except RecursionError:
        raise TokwbError(f"{path} is nested too deeply to be a model") from None
    except ValueError as error:
        raise TokwbError(f"{path} is cut off, or is not JSON: {error}") from None
    if not isinstance(document, dict):
        raise TokwbError(f"{path} is not a model: it holds no JSON object")
    match document:
        case {"model": {"vocab": dict(vocab) | list(vocab)}}:
            _check_foreign_sizes(vocab, path)
    return document


def _with_packed_merges(content: bytes) -> Document | None:
    """Parse the file with a placeholder for its list of pairs, if that is the model's merges."""
    if not (key := _MERGES.search(content)):
        return None
    from tokwb.formats.huggingface._merges import PairReader

    reader, placeholder = PairReader(content, key.end()), os.urandom(8).hex()
    with suppress(ValueError, LookupError, TypeError):  # the whole file's parse says what is wrong
        if packed := reader.read():
            rest = b'%b"%b"%b' % (content[: key.end()], placeholder.encode(), content[reader.at :])
            document: Document = json.loads(rest)
            if document["model"]["merges"] == placeholder:
                document["model"]["merges"] = packed
                return document
    return None


def _check_foreign_sizes(vocab: dict[str, Any] | list[Any], path: StrPath) -> None:
    """Before a tokenizer.json reaches its library, whose stack a long unigram piece overflows."""
    if len(vocab) > MAX_VOCAB_SIZE:
        raise _too_many_pieces(path)
    entries = vocab if isinstance(vocab, list) else []
    pieces = [str(entry[0]) for entry in entries if isinstance(entry, list) and entry]
    long = (piece for piece in pieces if 4 * len(piece) > MAX_PIECE_BYTES)
    if any(len(piece.encode(errors="replace")) > MAX_PIECE_BYTES for piece in long):
        raise TokwbError(f"{path} has a piece of over {MAX_PIECE_BYTES} bytes, the limit")


def _too_many_pieces(path: StrPath) -> TokwbError:
    return TokwbError(f"{path} has over {MAX_VOCAB_SIZE:,} pieces, the limit for a model")
