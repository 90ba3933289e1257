"""Which pieces of an old tokenizer each piece of a new one stands for."""

from collections.abc import Mapping

from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind, is_utf8

_SPELLING_KINDS = (Kind.BYTE, Kind.TEXT)


def shared_pieces(old: Tokenizer, new: Tokenizer) -> dict[int, int]:
    """The old id of each new piece that the old tokenizer has too."""
    old_keys, new_keys = (
        list(zip(tokenizer.vocabulary.pieces, tokenizer.vocabulary.kinds, strict=True))
        for tokenizer in (old, new)
    )
    exact = {key: id_ for id_, key in enumerate(old_keys)}
    # One model's byte is another's text, and one's special token another's unknown token.
    loose = {(piece, kind in _SPELLING_KINDS): id_ for (piece, kind), id_ in exact.items()}
    unknown = next(iter(old.vocabulary.ids_of_kind(Kind.UNKNOWN).values()), None)
    shared = {}
    for id_, (piece, kind) in enumerate(new_keys):
        candidates = (
            id_ if old_keys[id_ : id_ + 1] == [(piece, kind)] else None,
            exact.get((piece, kind)),
            loose.get((piece, kind in _SPELLING_KINDS)),
            unknown if kind is Kind.UNKNOWN else None,
        )
        if (found := next((c for c in candidates if c is not None), None)) is not None:
            shared[id_] = found
    return shared


def old_splits(old: Tokenizer, new: Tokenizer, shared: Mapping[int, int]) -> dict[int, list[int]]:
    """How `old` spells each piece of text that it lacks. What it cannot spell is left out."""
    vocabulary = old.vocabulary
    known = vocabulary.ids_of_kind(Kind.BYTE) | vocabulary.ids_of_kind(Kind.TEXT)
    splits = {}
    for id_, piece in enumerate(new.vocabulary.pieces):
        if id_ in shared or new.vocabulary.kinds[id_] not in _SPELLING_KINDS:
            continue
        encoded = old.encode(piece.decode(), prefix_space=False) if is_utf8(piece) else []
        encoded = [part for part in encoded if vocabulary.kinds[part] in _SPELLING_KINDS]
        # Part of a character is not text, and a normaliser may spell text in other letters.
        is_exact = b"".join(vocabulary.pieces[part] for part in encoded) == piece
        if split := encoded if is_exact else _longest_matches(piece, known) or encoded:
            splits[id_] = split
    return splits


def _longest_matches(piece: bytes, known: Mapping[bytes, int]) -> list[int]:
    """The piece as the longest known pieces from the left, or nothing if they do not cover it."""
    split = []
    while piece:
        length = next((n for n in range(len(piece), 0, -1) if piece[:n] in known), 0)
        if not length:
            return []
        split.append(known[piece[:length]])
        piece = piece[length:]
    return split
