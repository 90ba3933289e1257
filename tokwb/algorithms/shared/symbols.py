"""The smallest units that a model sees."""

from tokwb.vocabulary import Vocabulary, is_utf8


def single_symbols(text: bytes, vocabulary: Vocabulary) -> list[bytes]:
    """`text` as characters, or as bytes for a byte-level model."""
    if vocabulary.rules.byte_level or not is_utf8(text):
        return [bytes([byte]) for byte in text]
    return [char.encode() for char in text.decode()]
