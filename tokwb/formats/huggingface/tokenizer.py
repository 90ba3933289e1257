"""Open a tokenizer.json, and run it: on our kernels, or else with `tokenizers`.

The library takes long to load a vocabulary, so that waits until something needs it.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any

import tokenizers

from tokwb.errors import TokwbError
from tokwb.formats.foreign import Description, ForeignTokenizer
from tokwb.formats.huggingface.document import TokenizerJson, load_library
from tokwb.formats.huggingface.running import KernelRun
from tokwb.formats.huggingface.settings import JSON_FILE, NO_SETTINGS, FolderSettings
from tokwb.formats.json_files import Document
from tokwb.formats.libraries import library_errors
from tokwb.formats.table import ModelFile
from tokwb.text.normalizing import check_text
from tokwb.tokenizer.encoders import Encoders
from tokwb.tokenizer.pipeline import UnsupportedError, require
from tokwb.tokenizer.protocol import Span
from tokwb.vocabulary import Kind


def read(file: ModelFile) -> "JsonTokenizer":
    if (version := file.document.get("version", "1.0")) != "1.0":
        raise TokwbError(
            f'it is a tokenizer.json of version "{version}", and tokwb reads only "1.0", as '
            "transformers does. tokenizers 1.0 saves version 2.0; use the file that it was made "
            "from, or one saved by tokenizers 0.x"
        )
    text: str | bytes = file.content
    if (encoding := json.detect_encoding(file.content)) != "utf-8":
        text = file.content.decode(encoding, "surrogatepass")
    return JsonTokenizer(text, file.name, file.settings, parsed=file.document)


class JsonTokenizer(ForeignTokenizer):
    def __init__(
        self,
        text: str | bytes,
        name: str,
        settings: FolderSettings = NO_SETTINGS,
        parsed: Any = None,
        exact_scores: bool = False,
    ) -> None:
        """`text` is a tokenizer.json, and `parsed` its JSON if the caller has that already.

        With `exact_scores`, a unigram model's scores are not rounded as the library reads them.
        """
        content = text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
        super().__init__(name, {JSON_FILE: content}, settings)
        self._exact_scores = exact_scores
        self._plain: Encoders | None = None
        self._special: Encoders | None = None
        try:
            parsed = parsed or json.loads(text)
            self.document, self._steps = TokenizerJson.parse(parsed)
            require(len(self.document.listed) == len(parsed["model"]["vocab"]))  # no id is shared
            run = KernelRun(self.document, None if exact_scores else content)
            self._plain = run.encoders(self._by_library, reads_special=False)
            self._special = run.encoders(self._by_library_special, reads_special=True)
        except UnsupportedError:
            self._library = self._load()
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, TokwbError):
            self._load()  # which says what is wrong, and where in the file
            raise

    @cached_property
    def description(self) -> Description:  # type: ignore[override]
        from tokwb.formats.huggingface.reader import describe

        return describe(self.document, self.settings)

    def _load(self) -> Any:
        with library_errors("it is not UTF-8"):  # which nothing has checked of the merges
            text = self.files[JSON_FILE].decode(errors="surrogatepass")
        return _make_plain(load_library(text, self._exact_scores))

    # Encoding by our kernels.

    def _encoders_for(self, texts: list[str], allow_special: bool) -> Encoders | None:
        return self._special if allow_special else self._plain

    def _encode_special(self, text: str, prefix_space: bool) -> list[int]:
        if not prefix_space:
            return super()._encode_special(text, prefix_space)
        return self._special.encode(text) if self._special else self._by_library_special(text)

    # Encoding by the library.

    def _by_library(self, text: str, prefix_space: bool = True) -> list[int]:
        ids: list[int] = self._encoding(text, prefix_space).ids
        return ids

    def _encode_many(self, texts: list[str], threads: int) -> list[list[int]]:
        if threads == 1:  # the library's pool has one size for the whole process
            return list(map(self._by_library, texts))
        with library_errors(f"{self.name} cannot encode the texts", may_panic=True):
            rows = self._library.encode_batch_fast(texts, add_special_tokens=False)
            return [self._kept_plain(text, row).ids for text, row in zip(texts, rows, strict=True)]

    def _by_library_special(self, text: str) -> list[int]:
        ids: list[int] = self._run(self._reading_special, text).ids
        return ids

    def _encoding(self, text: str, prefix_space: bool) -> Any:
        if prefix_space:
            return self._kept_plain(text, self._run(self._library, text))
        return self._run(self._continuing, text)

    def _run(self, library: Any, text: str) -> Any:
        check_text(text)
        with library_errors(f"{self.name} cannot encode the text", may_panic=True):
            return library.encode(text, add_special_tokens=False)

    def _kept_plain(self, text: str, encoding: Any) -> Any:
        """A model that looks text up, as T5's does, finds `</s>` in it even when told not to."""
        if self.document.is_bpe or (
            self._special_set.isdisjoint(encoding.ids) and not any(t in text for t in self._unknown)
        ):
            return encoding
        return self._run(self._without_reserved, text)

    @cached_property
    def _special_set(self) -> frozenset[int]:
        return frozenset(self._special_ids.values())

    @cached_property
    def _unknown(self) -> list[str]:
        return [piece.decode() for piece in self.vocabulary.ids_of_kind(Kind.UNKNOWN)]

    # Loading a large model takes seconds, so each variant waits until a text needs it.

    @cached_property
    def _library(self) -> Any:
        return self._load()

    @cached_property
    def _reading_special(self) -> Any:
        """The library reads the special tokens, as its flags and steps act on their neighbours."""
        library = self._load()
        library.encode_special_tokens = False
        return library

    @cached_property
    def _without_reserved(self) -> Any:
        return self._variant({})

    @cached_property
    def _continuing(self) -> Any:
        return self._variant(_without_first_space(self.document))

    def _variant(self, stages: Document) -> Any:
        """The library with other `stages`, and reserved tokens that no text can spell."""
        document = self.document
        if not document.is_bpe:
            document = _respelled(document, self._reserved_ids.values())
        return _make_plain(load_library(json.dumps(document.to_json() | stages)))

    # Spans.

    def _plain_spans(self, text: str, prefix_space: bool) -> list[Span]:
        return self._spans_of(text, self._encoding(text, prefix_space))

    def _special_spans(self, text: str, prefix_space: bool) -> list[Span]:
        if not prefix_space:
            return super()._special_spans(text, prefix_space)
        return self._spans_of(text, self._run(self._reading_special, text))

    def _spans_of(self, text: str, encoding: Any) -> list[Span]:
        """An added space has no width, and a real one belongs to the piece that starts with it."""
        spans, covered = list(self._offsets_by_character(encoding)), 0
        for place, (id_, (start, end)) in enumerate(zip(encoding.ids, spans, strict=True)):
            piece = self.vocabulary.pieces[id_]
            # The library places a space that it added on the character that follows.
            if piece == b" " and place + 1 < len(spans) and spans[place + 1][0] == start:
                end = start
            if piece.startswith(b" ") and start > covered and text[start - 1].isspace():
                start -= 1
            spans[place], covered = (start, end), max(covered, end)
        return spans

    def _offsets_by_character(self, encoding: Any) -> Iterator[Span]:
        """Unigram gives all the bytes of a run of unknown characters the span of the whole run."""
        pieces, kinds = self.vocabulary.pieces, self.vocabulary.kinds
        tokens = zip(encoding.offsets, encoding.ids, strict=True)
        for (start, end), group in groupby(tokens, lambda token: token[0]):
            run = [id_ for _, id_ in group]
            text = b"".join(pieces[id_] for id_ in run).decode(errors="ignore")
            only_bytes = all(kinds[id_] is Kind.BYTE for id_ in run)
            if only_bytes and (len(text), len(text.encode())) == (end - start, len(run)):
                yield from ((at, at + 1) for at, c in enumerate(text, start) for _ in c.encode())
            else:
                yield from [(start, end)] * len(run)

    def _stretches(self, text: str) -> Iterator[tuple[Span, int | None]]:
        """A token such as RoBERTa's `<mask>` takes the white space beside it."""
        found = list(super()._stretches(text))
        flags = [{} if id_ is None else self.document.added[id_] for _, id_ in found]
        for place, ((start, end), special) in enumerate(found):
            if special is None and place > 0 and flags[place - 1].get("rstrip"):
                start = end - len(text[start:end].lstrip())
            if special is None and place + 1 < len(found) and flags[place + 1].get("lstrip"):
                end = start + len(text[start:end].rstrip())
            yield (start, end), special

    # Decoding.

    @cached_property
    def _decoded(self) -> list[str]:
        """What the decoder is given for each id: the library may normalise an added token."""
        tokens, steps = list(self.document.tokens), self._steps
        for id_, token in self.document.added.items():
            tokens[id_] = steps.id_to_token(steps.token_to_id(token["content"]))
        return tokens

    @cached_property
    def _word_end(self) -> str:
        """CLIP's decoder leaves `</w>` in the text, and its class in transformers replaces it."""
        keeps_marks = isinstance(self._steps.decoder, tokenizers.decoders.ByteLevel)
        return self.document.spelling.suffix if keeps_marks else ""

    @cached_property
    def _dividers(self) -> frozenset[int]:
        """With `_word_end`, the space before a special token is the end of the word before it."""
        return frozenset() if self._word_end else super()._dividers

    def _decode_plain(self, ids: list[int]) -> str:
        text = self._run_decoder(ids)
        return self._run_decoder(self._with_valid_utf8(ids)) if "\ufffd" in text else text

    def _run_decoder(self, ids: Iterable[int]) -> str:
        tokens = [token for id_ in ids if (token := self._decoded[id_])]
        decoder = self._steps.decoder
        with library_errors(f"{self.name} cannot decode the ids", may_panic=True):
            text = decoder.decode(tokens) if decoder else " ".join(tokens)
        return text.replace(self._word_end, " ").strip() if self._word_end else text

    def _with_valid_utf8(self, ids: list[int]) -> Iterator[int]:
        """Spell U+FFFD for stray bytes. The library would lose the whole run of bytes to one."""
        pieces, kinds = self.vocabulary.pieces, self.vocabulary.kinds
        for is_byte, run in groupby(ids, lambda id_: kinds[id_] is Kind.BYTE):
            if is_byte and self._byte_ids:
                text = b"".join(pieces[id_] for id_ in run).decode(errors="replace")
                yield from (self._byte_ids[byte] for byte in text.encode())
            else:
                yield from run


def _make_plain(library: Any) -> Any:
    """Make the library add nothing, cut nothing off, and give the same ids every time."""
    library.encode_special_tokens = True
    library.no_padding()
    library.no_truncation()
    library.post_processor = None
    if getattr(library.model, "dropout", None):
        library.model.dropout = None
    return library


def _respelled(document: TokenizerJson, ids: Iterable[int]) -> TokenizerJson:
    """Put noncharacters in place of the tokens with these ids."""
    new = {document.tokens[id_]: f"\uffff{id_}\U0010ffff" for id_ in ids}
    listed = {id_: new.get(token, token) for id_, token in document.listed.items()}
    added = [t | {"content": new.get(t["content"], t["content"])} for t in document.added.values()]
    model = dict(document.model)
    if model.get("unk_token") in new:
        model["unk_token"] = new[model["unk_token"]]
    stages = document.stages | {"added_tokens": added, "model": model}
    return replace(document, stages=stages, listed=listed)


def _without_first_space(document: TokenizerJson) -> Document:
    """The normalizer and pre-tokenizer for a text that continues another."""
    normalizers = [step for step in document.steps("normalizer") if step["type"] != "Prepend"]
    steps = document.steps("pre_tokenizer")
    if [step["type"] for step in steps] == ["WhitespaceSplit", "Metaspace"]:
        # Every word's space is an added one here, so keep a real one between words instead.
        normalizers.append({"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "})
        normalizers.append({"type": "Strip", "strip_left": False, "strip_right": True})
        del steps[0]
    changes = {"Metaspace": {"prepend_scheme": "never"}, "ByteLevel": {"add_prefix_space": False}}
    steps = [step | changes.get(step["type"], {}) for step in steps]  # type: ignore[operator]
    return {
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
    }
