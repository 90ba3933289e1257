"""What an algorithm's vocabularies have in common, whatever text they are trained on."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from tokwb.text.rules import TRAINING_RULES

UNKNOWN_TOKEN = "<unk>"


def _one_piece(character: str) -> list[bytes]:
    return [character.encode()]


class Conventions(NamedTuple):
    """The defaults are those of a lossless model, whose pieces spell the text."""

    word_rules: tuple[str, ...] = TRAINING_RULES
    """The pre-tokenizers that the algorithm works with, its default first."""
    lossless: bool = True
    """A character without a piece falls back to its bytes. If not, its word becomes unknown."""
    unknown_token: str = UNKNOWN_TOKEN
    special_tokens: tuple[str, ...] = ()
    """Those that every new vocabulary has."""
    roles: Mapping[str, str] = {}
    """Which of those serve as `bos`, `eos` and `pad`."""
    character_pieces: Callable[[str], list[bytes]] = _one_piece
    """The pieces that an alphabet needs to cover a character."""
    continuation_prefix: str = ""
    """If set, other libraries put this before a piece inside a word, and no space before a word."""
    reserved_tokens_are_words: bool = False
    """Decoding sets them off by spaces, and other libraries treat the unknown one as special."""
    model_input_names: tuple[str, ...] = ()
    """What transformers must pass to a network, where that is more than the usual."""

    @property
    def fallback(self) -> str:
        """What becomes of a character that has no piece, as a model file says it."""
        return "bytes" if self.lossless else "unknown"
