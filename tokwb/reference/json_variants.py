"""A tokenizer.json changed a little, so that `tokenizers` keeps to the rules of our protocol."""

import json
from typing import Any

import tokenizers

from tokwb.formats.json_files import Document
from tokwb.formats.json_pipeline import sequence, steps
from tokwb.reference.libraries import library_errors


def load_plain(document: Document) -> Any:
    with library_errors("tokenizers cannot read it", may_panic=True):
        return plain(tokenizers.Tokenizer.from_str(json.dumps(document)))


def plain(library: Any) -> Any:
    """Make the library add nothing, cut nothing off, and give the same ids every time."""
    library.encode_special_tokens = True
    library.no_padding()
    library.no_truncation()
    library.post_processor = None
    if getattr(library.model, "dropout", None):
        library.model.dropout = None
    return library


def hiding_tokens(document: Document, tokens: set[str]) -> Document:
    """Respell `tokens` so that no text spells them."""
    hidden = {token: f"\uffff{number}\U0010ffff" for number, token in enumerate(sorted(tokens))}
    model = document["model"]
    if model["type"] == "Unigram":
        model["vocab"] = [(hidden.get(token, token), score) for token, score in model["vocab"]]
    else:
        model["vocab"] = {hidden.get(token, token): id_ for token, id_ in model["vocab"].items()}
        model["unk_token"] = hidden.get(model["unk_token"], model["unk_token"])
    document["added_tokens"] = [
        added | {"content": hidden.get(added["content"], added["content"])}
        for added in document["added_tokens"]
    ]
    return document


def without_first_space(document: Document) -> Document:
    normalizers = [step for step in steps(document, "normalizer") if step["type"] != "Prepend"]
    cutters = steps(document, "pre_tokenizer")
    if [step["type"] for step in cutters] == ["WhitespaceSplit", "Metaspace"]:
        # Every word's space is an added one here, so keep a real one between words instead.
        normalizers.append({"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "})
        normalizers.append({"type": "Strip", "strip_left": False, "strip_right": True})
        del cutters[0]
    changes = {"Metaspace": {"prepend_scheme": "never"}, "ByteLevel": {"add_prefix_space": False}}
    cutters = [step | changes.get(step["type"], {}) for step in cutters]  # type: ignore[operator]
    document["normalizer"] = sequence("normalizer", normalizers)
    document["pre_tokenizer"] = sequence("pre_tokenizer", cutters)
    return document
