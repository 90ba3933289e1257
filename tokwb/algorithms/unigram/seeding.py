"""The first, far too large, vocabulary: the substrings that cover the most text."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokwb.algorithms.shared.alphabet import Alphabet, SpelledWords
from tokwb.algorithms.unigram._seeds import SubstringFinder, mark_longest, sort_by_first_symbol
from tokwb.algorithms.unigram.lattice import MAX_PIECE_LENGTH, Floats, Ints, Lattice
from tokwb.runtime.threads import map_in_order

_SUBSTRING = np.dtype(
    [("count", np.int64), ("first", np.int32), ("last", np.int32), ("length", np.int64)]
)
Substrings = NDArray[np.void]


def seed(words: SpelledWords, alphabet: Alphabet, size: int) -> tuple[Lattice, Floats]:
    """A lattice of the alphabet and up to `size` substrings, with each one's count times length."""
    symbols, starts = np.frombuffer(words.symbols, np.int32), np.frombuffer(words.starts, np.int32)
    weights = np.frombuffer(words.weights, np.int64)
    order = np.empty(len(symbols) - len(weights), np.int32)
    ends = np.zeros(len(alphabet.pieces), np.int32)
    by_position, characters = np.repeat(weights, np.diff(starts)), np.zeros(len(ends), _SUBSTRING)
    sort_by_first_symbol(symbols, by_position, order, ends, characters["count"])
    characters["first"][1:], characters["last"], characters["length"] = ends[:-1], ends, 1

    for min_count in (2, 1):  # what occurs once is worth learning only from a tiny corpus
        found = _find(symbols, by_position, order, ends, min_count, alphabet.options.threads)
        found = found[~_spell_any(found, alphabet, symbols, order)]
        if len(found) >= alphabet.room:
            break
    del by_position
    best = np.flatnonzero(highest(found["count"] * found["length"], size))
    pieces = np.concatenate([characters, found[best[::-1]]])

    longest, prefixes = np.full(len(symbols), -1, np.int32), np.empty(len(pieces), np.int32)
    mark_longest(order, pieces["first"].copy(), pieces["last"].copy(), longest, prefixes)
    positions = np.zeros(len(pieces), np.int32)
    positions[len(ends) :] = order[pieces["first"][len(ends) :]]
    lattice = Lattice(
        symbols=symbols,
        starts=starts,
        counts=weights,
        weights=weights.astype(np.float64),
        alphabet=alphabet.pieces,
        threads=alphabet.options.threads,
        longest=longest,
        prefixes=prefixes,
        lengths=pieces["length"].astype(np.int32),
        positions=positions,
    )
    return lattice, (pieces["count"] * pieces["length"]).astype(np.float64)


def highest(values: NDArray[Any], size: int) -> NDArray[np.bool_]:
    """Which values are the `size` highest; of equals, the first. Quicker than sorting them."""
    if not 0 < size < len(values):
        return np.full(len(values), size > 0)
    bar = np.partition(values, -size)[-size]
    chosen: NDArray[np.bool_] = values > bar
    chosen[np.flatnonzero(values == bar)[: size - np.count_nonzero(chosen)]] = True
    return chosen


def _find(
    symbols: Ints,
    weights: NDArray[np.int64],
    order: Ints,
    ends: Ints,
    min_count: int,
    threads: int,
) -> Substrings:
    def search(spans: list[tuple[int, int]]) -> bytes:
        finder = SubstringFinder(
            symbols,
            weights,
            order,
            alphabet_size=len(ends),
            longest=MAX_PIECE_LENGTH,
            min_count=min_count,
        )
        return b"".join([finder.search(first, last) for first, last in spans])

    tasks: list[list[tuple[int, int]]] = [[]]
    for first, last in pairwise([0, *ends.tolist()]):
        if first < last:
            tasks[-1].append((first, last))
            if last - tasks[-1][0][0] > 2**16:
                tasks.append([])
    return np.frombuffer(b"".join(map_in_order(search, tasks, threads)), _SUBSTRING)


def _spell_any(
    found: Substrings, alphabet: Alphabet, symbols: Ints, order: Ints
) -> NDArray[np.bool_]:
    """Which substrings spell a special token. Others that are forbidden are never one word."""
    symbol_of = {piece.decode(): symbol for symbol, piece in enumerate(alphabet.pieces)}
    spelled = np.zeros(len(found), np.bool_)
    for token in alphabet.options.special_tokens:
        matching = np.flatnonzero(found["length"] == len(token))
        for offset, character in enumerate(token):
            at = order[found["first"][matching]] + offset
            matching = matching[symbols[at] == symbol_of[character]]
        spelled[matching] = True
    return spelled
