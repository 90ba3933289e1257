"""Tell which kind of foreign model a file holds, and hand it to its library."""

import json
from typing import Any

from tokwb.errors import TokwbError
from tokwb.formats import vocab_txt
from tokwb.formats.folders import config_beside
from tokwb.reference.foreign import ForeignTokenizer
from tokwb.runtime.files import read_model_bytes


def open_json(path: str, document: dict[str, Any], name: str) -> ForeignTokenizer:
    from tokwb.reference.json_tokenizer import JsonTokenizer

    if "model" not in document:
        raise TokwbError("it is JSON, but neither a *.tokwb.json nor a tokenizer.json")
    version = document.get("version", "1.0")
    if version != "1.0":
        raise TokwbError(
            f'it is a tokenizer.json of version "{version}", and tokwb reads only "1.0", as '
            "transformers does. tokenizers 1.0 saves version 2.0; use the file that it was made "
            "from, or one saved by tokenizers 0.x"
        )
    content = read_model_bytes(path)
    text = content.decode(json.detect_encoding(content), "replace")
    return JsonTokenizer(text, name, config_beside(path))


def open_vocab_txt(content: bytes, name: str, config: dict[str, Any]) -> ForeignTokenizer:
    from tokwb.reference.json_tokenizer import JsonTokenizer

    document = vocab_txt.to_document(content, name, config)
    return JsonTokenizer(json.dumps(document, ensure_ascii=False), name, config, content)


def open_other(path: str, content: bytes, name: str) -> ForeignTokenizer:
    """A model that is not JSON."""
    if path.lower().endswith(".txt"):
        return open_vocab_txt(content, name, config_beside(path))
    if path.lower().endswith(".tiktoken"):
        raise TokwbError("a .tiktoken file lacks its pattern; give the model's tokenizer.json")
    from tokwb.reference.sentencepiece_tokenizer import SentencePieceTokenizer

    try:
        return SentencePieceTokenizer(content, name)
    except TokwbError:
        if path.lower().endswith(".model"):
            raise
        raise TokwbError(
            "it is none of *.tokwb.json, tokenizer.json, a sentencepiece .model and vocab.txt"
        ) from None
