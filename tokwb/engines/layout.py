"""Lay out what a library has learned as one of our own vocabularies."""

from collections.abc import Iterable, Mapping

from tokwb.algorithms.bpe.trainer import SymbolMerge
from tokwb.algorithms.shared.alphabet import Alphabet
from tokwb.vocabulary import SCORE_GRID, Vocabulary


def unigram_vocabulary(alphabet: Alphabet, scores: Mapping[bytes, float]) -> Vocabulary:
    """The likeliest pieces that there is room for, with their scores put on our grid."""
    longer = scores.keys() - alphabet.pieces
    learned = sorted(longer, key=lambda piece: (-scores[piece], piece))[: alphabet.room]
    least = min(scores.values())
    rounded = [
        round(scores.get(piece, least) * SCORE_GRID) / SCORE_GRID
        for piece in (*alphabet.pieces, *learned)
    ]
    return alphabet.vocabulary(learned, scores=rounded)


def number_merges(
    alphabet: Alphabet, pairs: Iterable[tuple[bytes, bytes]]
) -> tuple[list[bytes], list[SymbolMerge]]:
    """The learned pieces that there is room for, and the merges that make them."""
    symbols = {piece: symbol for symbol, piece in enumerate(alphabet.pieces)}
    most = len(symbols) + alphabet.room
    merges = []
    for left, right in pairs:
        if len(symbols) == most:
            break
        result = symbols.setdefault(left + right, len(symbols))
        merges.append((symbols[left], symbols[right], result))
    return list(symbols)[len(alphabet.pieces) :], merges
