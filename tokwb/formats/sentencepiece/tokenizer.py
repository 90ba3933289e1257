"""A `.model` file, run by sentencepiece."""

from bisect import bisect_right
from contextlib import suppress
from functools import cached_property
from typing import Any

from sentencepiece import SentencePieceProcessor

from tokwb.errors import TokwbError
from tokwb.formats.foreign import SPACE_MARK, ForeignTokenizer
from tokwb.formats.huggingface.settings import NO_SETTINGS, FolderSettings
from tokwb.formats.sentencepiece.reader import describe, schema
from tokwb.formats.table import ModelFile
from tokwb.text.normalizing import check_text
from tokwb.tokenizer.encoders import Encoders
from tokwb.tokenizer.pipeline import UnsupportedError
from tokwb.tokenizer.protocol import Span
from tokwb.vocabulary import Kind

LEAST_CHARACTERS = 300_000
"""The library is loaded anyway, so it encodes this much before our tables are worth building."""


class SentencePieceTokenizer(ForeignTokenizer):
    def __init__(self, content: bytes, name: str, settings: FolderSettings = NO_SETTINGS) -> None:
        """`content` is the whole of a `.model` file."""
        try:
            self.library = _processor(content)
        except (RuntimeError, UnicodeError) as error:
            cause = str(error).removeprefix("INTERNAL: ")
            if "ParseFromArray" in cause:
                cause = "it is cut off, or is another kind of file"
            raise TokwbError(f"sentencepiece cannot read it: {cause}") from None
        super().__init__(name, {"sentencepiece": content}, settings)
        self.description = describe(content, settings)  # it finds damage that the library lets by
        self._characters_given = 0

    def _encoders_for(self, texts: list[str], allow_special: bool) -> Encoders | None:
        if allow_special:
            return None
        if self._characters_given < LEAST_CHARACTERS:
            self._characters_given += sum(len(text) for text in texts if isinstance(text, str))
        return self._encoders if self._characters_given >= LEAST_CHARACTERS else None

    @cached_property
    def _encoders(self) -> Encoders | None:
        from tokwb.formats.sentencepiece.running import kernel_run

        with suppress(UnsupportedError):
            return kernel_run(self.files["sentencepiece"], self.vocabulary, self._by_library)
        return None

    def _by_library(self, text: str, prefix_space: bool = True) -> list[int]:
        check_text(text)
        ids: list[int] = self._library_for(text, prefix_space).encode(text)
        return ids

    def _encode_many(self, texts: list[str], threads: int) -> list[list[int]]:
        rows: list[list[int]] = self.library.encode(texts, num_threads=threads)
        return rows

    def _decode_plain(self, ids: list[int]) -> str:
        text: str = self.library.decode(ids)
        return text

    def _plain_spans(self, text: str, prefix_space: bool) -> list[Span]:
        """Walk the normalised text, each character of which knows where its source starts.

        The library's own offsets give a character to the last of the tokens made from it.
        """
        library = self._library_for(text, prefix_space)
        normalized, starts = library.normalize(text, with_offsets=True)
        sources = [
            (start, starts[min(bisect_right(starts, start), len(normalized))])
            for start in starts[: len(normalized)]
        ]
        if normalized.startswith(SPACE_MARK) and sources[1:2] == sources[:1]:
            sources[0] = (starts[0], starts[0])  # the added first space
        by_byte = [
            span for char, span in zip(normalized, sources, strict=True) for _ in char.encode()
        ]
        spans, at = [], 0
        tokens = library.encode(text, return_type=str)
        for id_, token in zip(library.encode(text), tokens, strict=True):
            size = 1 if self.vocabulary.kinds[id_] is Kind.BYTE else len(token.encode())
            spans.append((by_byte[at][0], by_byte[at + size - 1][1]))
            at += size
        return spans

    def _library_for(self, text: str, prefix_space: bool) -> Any:
        if prefix_space:
            return self.library
        continuing, strips_spaces = self._continuing
        # Where the text's own first space would be stripped, the added one stands in for it.
        return self.library if strips_spaces and text[:1].isspace() else continuing

    @cached_property
    def _continuing(self) -> tuple[Any, bool]:
        """The model without its first space, and whether it strips spaces from a text's ends."""
        model = schema.ModelProto.FromString(self.files["sentencepiece"])
        model.normalizer_spec.add_dummy_prefix = False
        return _processor(model.SerializeToString()), model.normalizer_spec.remove_extra_whitespaces


def read(file: ModelFile) -> SentencePieceTokenizer:
    return SentencePieceTokenizer(file.content, file.name, file.settings)


def _processor(content: bytes) -> Any:
    processor: Any = SentencePieceProcessor()
    processor.load_from_serialized_proto(content)
    return processor
