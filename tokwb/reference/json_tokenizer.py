"""A tokenizer.json, run by `tokenizers`."""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import groupby
from typing import Any

import tokenizers

from tokwb.algorithms.table import algorithm_of
from tokwb.errors import TokwbError
from tokwb.formats.json_pipeline import sequence, steps
from tokwb.formats.json_reader import Document, describe
from tokwb.limits import MAX_VOCAB_SIZE
from tokwb.reference.foreign import ForeignTokenizer
from tokwb.reference.libraries import library_errors
from tokwb.reference.offsets import spans_of_offsets
from tokwb.text.normalizing import check_text
from tokwb.tokenizer.protocol import Span
from tokwb.vocabulary import Kind


class JsonTokenizer(ForeignTokenizer):
    def __init__(
        self,
        text: str,
        name: str,
        config: Mapping[str, Any] | None = None,
        vocab_txt: bytes | None = None,
    ) -> None:
        """`text` is a tokenizer.json, and `config` the tokenizer_config.json that goes with it.

        `vocab_txt` is the file that `text` was built from, if it was.
        """
        with library_errors("tokenizers cannot read it"):
            library = tokenizers.Tokenizer.from_str(text)
            self._tokens = _tokens_by_id(library)  # first, since `to_str` counts up to the last id
            document = json.loads(library.to_str())
        self.config = dict(config or {})
        self._decoder = library.decoder
        self._added: dict[int | None, Document] = {
            token["id"]: token for token in document["added_tokens"]
        }
        files = {"tokenizer.json": text.encode()} | ({"vocab.txt": vocab_txt} if vocab_txt else {})
        super().__init__(describe(document, self._tokens, self.config), name, files)
        self._library = _plain(library)
        self._merges_only = algorithm_of(self.algo).has_merges

    def __reduce__(self) -> tuple[object, ...]:
        text = self.files["tokenizer.json"].decode()
        return type(self), (text, self.name, self.config, self.files.get("vocab.txt"))

    def _encoding(self, text: str, prefix_space: bool) -> Any:
        check_text(text)
        library = self._library if prefix_space else self._continuing
        with library_errors(f"{self.name} cannot encode the text"):
            encoding = library.encode(text, add_special_tokens=False)
            return self._kept_plain(text, encoding) if prefix_space else encoding

    def _kept_plain(self, text: str, encoding: Any) -> Any:
        """A model that looks text up, as T5's does, finds `</s>` in it even when told not to."""
        if self._merges_only or (
            self._special_set.isdisjoint(encoding.ids) and not any(t in text for t in self._unknown)
        ):
            return encoding
        return self._hiding.encode(text, add_special_tokens=False)

    def _encode_plain(self, text: str, prefix_space: bool) -> list[int]:
        ids: list[int] = self._encoding(text, prefix_space).ids
        return ids

    def _encode_many(self, texts: list[str], threads: int) -> list[list[int]]:
        if threads == 1:  # the library's pool has one size for the whole process
            return [self._encode_plain(text, True) for text in texts]
        with library_errors(f"{self.name} cannot encode the texts"):
            rows = self._library.encode_batch_fast(texts, add_special_tokens=False)
            return [self._kept_plain(text, row).ids for text, row in zip(texts, rows, strict=True)]

    def _plain_spans(self, text: str, prefix_space: bool) -> list[Span]:
        encoding = self._encoding(text, prefix_space)
        return spans_of_offsets(text, encoding.ids, encoding.offsets, self.vocabulary)

    def _stretches(
        self, text: str, bos: bool, eos: bool, allow_special: bool
    ) -> Iterator[tuple[Span, int | None]]:
        """A token such as RoBERTa's `<mask>` takes the white space beside it."""
        found = list(super()._stretches(text, bos, eos, allow_special))
        spelled = [self._added.get(id_, {}) if start < end else {} for (start, end), id_ in found]
        for place, ((start, end), special) in enumerate(found):
            if special is None and place > 0 and spelled[place - 1].get("rstrip"):
                start = end - len(text[start:end].lstrip())
            if special is None and place + 1 < len(found) and spelled[place + 1].get("lstrip"):
                end = start + len(text[start:end].rstrip())
            yield (start, end), special

    def _decode_plain(self, ids: list[int]) -> str:
        text = self._joined(ids)
        return self._joined(list(self._mended(ids))) if "\ufffd" in text else text

    def _joined(self, ids: list[int]) -> str:
        tokens = [token for id_ in ids if (token := self._tokens[id_])]
        with library_errors(f"{self.name} cannot decode the ids"):
            return self._decoder.decode(tokens) if self._decoder else " ".join(tokens)

    def _mended(self, ids: list[int]) -> Iterator[int]:
        """Spell U+FFFD for stray bytes. The library would lose the whole run of bytes to one."""
        pieces, kinds = self.vocabulary.pieces, self.vocabulary.kinds
        for is_byte, run in groupby(ids, lambda id_: kinds[id_] is Kind.BYTE):
            if is_byte and self._byte_ids:
                text = b"".join(pieces[id_] for id_ in run).decode(errors="replace")
                yield from (self._byte_ids[byte] for byte in text.encode())
            else:
                yield from run

    @cached_property
    def _special_set(self) -> frozenset[int]:
        return frozenset(self._special_ids.values())

    @cached_property
    def _unknown(self) -> list[str]:
        return [piece.decode() for piece in self.vocabulary.ids_of_kind(Kind.UNKNOWN)]

    # Loading a large model takes seconds, so these two variants wait until a text needs them.

    @cached_property
    def _hiding(self) -> Any:
        if self._merges_only:
            return self._library
        reserved = {self._tokens[id_] for id_ in self._reserved_ids.values()}
        return _load(_hide_tokens(json.loads(self._library.to_str()), reserved))

    @cached_property
    def _continuing(self) -> Any:
        return _load(_without_first_space(json.loads(self._hiding.to_str())))


def _tokens_by_id(library: Any) -> list[str]:
    """Each token as the file spells it. An id that the file skips has the empty string."""
    ids = library.get_vocab()
    size = max(ids.values(), default=-1) + 1
    if not 0 < size <= MAX_VOCAB_SIZE:
        raise TokwbError(f"it has {size:,} ids; 1 to {MAX_VOCAB_SIZE:,} are allowed")
    return [library.id_to_token(id_) or "" for id_ in range(size)]


def _load(document: Document) -> Any:
    with library_errors("tokenizers cannot read it"):
        return _plain(tokenizers.Tokenizer.from_str(json.dumps(document)))


def _plain(library: Any) -> Any:
    """Make the library add nothing, cut nothing off, and give the same ids every time."""
    library.encode_special_tokens = True
    library.no_padding()
    library.no_truncation()
    library.post_processor = None
    if getattr(library.model, "dropout", None):
        library.model.dropout = None
    return library


def _hide_tokens(document: Document, tokens: set[str]) -> Document:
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


def _without_first_space(document: Document) -> Document:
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
