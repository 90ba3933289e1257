"""Between the tokens of a tokenizer.json and the pieces that our kernels work on."""

from dataclasses import dataclass
from typing import Any, Self

from tokwb.formats.byte_alphabet import read_bytes, spell_bytes
from tokwb.formats.description import SPACE_MARK
from tokwb.formats.json_pipeline import steps

_PLANES = 0x40000
"""Unicode has next to no characters from here up, so these code points are free for our use."""
_FIRST, _LAST = _PLANES, 2 * _PLANES


@dataclass(frozen=True, kw_only=True)
class Spelling:
    """How a model marks spaces, bytes and the edges of words in its tokens.

    To BPE, `a`, `##a` and `a</w>` are different symbols from the start. Our kernels take a symbol
    to be a character, so one at a marked edge is moved up by `_FIRST` or `_LAST` code points.
    """

    byte_alphabet: bool
    """Tokens are written in GPT-2's characters for bytes."""
    space_mark: str
    prefix: str
    """Before a token that continues a word."""
    suffix: str
    """After a token that ends a word."""
    has_merges: bool

    @classmethod
    def of(cls, document: dict[str, Any]) -> Self:
        model = document["model"]
        pipeline = steps(document, "normalizer") + steps(document, "pre_tokenizer")
        marks = [step["replacement"] for step in pipeline if step["type"] == "Metaspace"]
        marks += [SPACE_MARK for step in pipeline if step.get("content") == SPACE_MARK]
        prefix, has_merges = model.get("continuing_subword_prefix") or "", "merges" in model
        byte_alphabet = any(step["type"] == "ByteLevel" for step in pipeline)
        return cls(
            byte_alphabet=byte_alphabet,
            space_mark=marks[0] if marks and not prefix and not byte_alphabet else " ",
            prefix=prefix,
            suffix=model.get("end_of_word_suffix") or "",
            has_merges=has_merges,
        )

    @property
    def marks_edges(self) -> bool:
        return self.has_merges and bool(self.prefix or self.suffix)

    @property
    def byte_level(self) -> bool:
        """Whether pieces are real bytes. Only plain BPE runs on those; others keep the alphabet."""
        return self.byte_alphabet and self.has_merges and not self.marks_edges

    def piece(self, token: str) -> bytes:
        if self.byte_level:
            return read_bytes(token)
        continues = token.startswith(self.prefix) and token != self.prefix
        text = token.removeprefix(self.prefix) if continues else token
        ends = bool(self.suffix) and text.endswith(self.suffix) and text != self.suffix
        text = text.removesuffix(self.suffix) if ends else text
        return self._marked(text, starts=not continues, ends=ends).encode()

    def word(self, word: str) -> str:
        """A pre-tokenizer's word, spelled as pieces are; or none, if it holds a mark."""
        if self.byte_level:
            return read_bytes(word).decode(errors="ignore")
        if not self.prefix and not self.suffix:
            return word.replace(self.space_mark, " ")
        has_mark = any(mark and mark in word for mark in (self.prefix, self.suffix, " "))
        if has_mark or not word or (self.marks_edges and ord(max(word)) >= _PLANES):
            return ""
        return self._marked(word, starts=True, ends=bool(self.suffix))

    def token(self, piece: bytes) -> str:
        """The inverse of `piece`."""
        if self.byte_level:
            return spell_bytes(piece)
        text = piece.decode()
        if self.marks_edges:
            prefix = "" if ord(text[0]) & _FIRST else self.prefix
            suffix = self.suffix if ord(text[-1]) & _LAST else ""
            return prefix + self.unmarked(text).replace(" ", self.space_mark) + suffix
        if self.prefix:
            return text[1:] if text.startswith(" ") else self.prefix + text
        return text.replace(" ", self.space_mark)

    def unmarked(self, text: str) -> str:
        """`text` with the characters at its edges moved back."""
        return "".join(chr(ord(each) % _PLANES) for each in text) if self.marks_edges else text

    def _marked(self, text: str, *, starts: bool, ends: bool) -> str:
        text, starts = text.replace(self.space_mark, " "), starts and bool(self.prefix)
        if not self.marks_edges:
            return " " * starts + text
        codes = list(map(ord, text))
        codes[0] |= _FIRST * starts
        codes[-1] |= _LAST * ends
        return "".join(map(chr, codes))
