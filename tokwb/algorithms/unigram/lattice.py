"""The words with every candidate piece laid over them."""

import math
from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tokwb.algorithms.unigram._lattice import Expectation, find_stand_ins
from tokwb.runtime.threads import borrow, run_all

Ints = NDArray[np.int32]
Floats = NDArray[np.float64]

MAX_PIECE_LENGTH = 16
LEAST_PROBABILITY = 1e-18
"""Sixteen such factors still fit a double, which the kernel's scaling relies on."""

_PIECE = np.dtype([("probability", np.float64), ("prefix", np.int32), ("length", np.int32)])
_POSITIONS_A_TASK = 2**17
_MOST_LOSS_A_POSITION = 256
"""Above the log of the kernel's `TINY`."""


@dataclass(frozen=True, kw_only=True)
class Lattice:
    """Pieces are numbered with the alphabet first, and each after the pieces that start it."""

    alphabet: tuple[bytes, ...]
    symbols: Ints
    starts: Ints
    counts: NDArray[np.int64]
    weights: Floats
    """By word: its count, or a power of that."""
    threads: int

    longest: Ints
    """By position: the longest piece that starts there, or -1 between words."""
    prefixes: Ints
    """By piece: the longest other piece that starts it, or -1."""
    lengths: Ints
    positions: Ints
    """By piece: somewhere that it occurs."""

    def __len__(self) -> int:
        return len(self.lengths)

    def damped(self, power: float) -> Self:
        return replace(self, weights=self.counts.astype(np.float64) ** power)

    def expected_counts(self, probabilities: Floats) -> Floats:
        """The E step: how often each piece is used, over all splits by their probability."""
        return self._add_up(Expectation.add_counts, probabilities, most=1)

    def exact_losses(self, probabilities: Floats) -> Floats:
        """The log likelihood lost by forbidding each use of a piece, one use at a time."""
        return self._add_up(Expectation.add_losses, probabilities, most=_MOST_LOSS_A_POSITION)

    def _add_up(
        self, add: Callable[[Expectation, int, int], None], probabilities: Floats, most: float
    ) -> Floats:
        """Sum a figure for each piece over all words. One position adds `most` at most."""
        pieces, word_lengths = self._pieces(probabilities), np.diff(self.starts)
        # The finest power of two in which the greatest possible sum still fits 63 bits.
        unit = 2.0 ** (62 - math.frexp(most * (self.weights * word_lengths).sum())[1])
        longest_word = int(word_lengths.max(initial=0))
        sums: list[NDArray[np.int64]] = []
        idle: list[Expectation] = []

        def new_expectation() -> Expectation:
            its_sums = np.zeros(len(self), np.int64)
            sums.append(its_sums)
            words = self.longest, self.starts, self.weights
            return Expectation(pieces, *words, its_sums, unit, longest_word)

        def add_words(span: tuple[int, int]) -> None:
            expectation = borrow(idle, new_expectation)
            add(expectation, *span)
            idle.append(expectation)

        cuts = np.searchsorted(self.starts, range(0, len(self.symbols), _POSITIONS_A_TASK))
        run_all(add_words, pairwise([*cuts.tolist(), len(self.weights)]), self.threads)
        return sum(sums, np.zeros(len(self), np.int64)) / unit

    def stand_ins(self, probabilities: Floats, counts: Floats) -> tuple[Ints, Floats]:
        """For each piece: into how many others it splits best, and the sum of the logs of their
        counts once its own is added to each.
        """
        pieces = self._pieces(probabilities)
        parts, logs = np.ones(len(self), np.int32), np.zeros(len(self))

        def fill(span: tuple[int, int]) -> None:
            find_stand_ins(pieces, self.longest, self.positions, counts, *span, parts, logs)

        cuts = range(len(self.alphabet), len(self), _POSITIONS_A_TASK // MAX_PIECE_LENGTH)
        run_all(fill, pairwise([*cuts, len(self)]), self.threads)
        return parts, logs

    def keeping(self, kept: NDArray[np.bool_]) -> Self:
        """Without the other pieces, which must not be of the alphabet. Their prefixes take over."""
        heirs = np.where(kept, np.arange(len(self), dtype=np.int32), self.prefixes)
        while not kept[heirs].all():
            heirs = heirs[heirs]
        # The last entry is where -1 looks, so "no piece" stays that.
        new_numbers = np.append((np.cumsum(kept) - 1)[heirs], -1).astype(np.int32)
        return replace(
            self,
            longest=new_numbers[self.longest],
            prefixes=new_numbers[self.prefixes[kept]],
            lengths=self.lengths[kept],
            positions=self.positions[kept],
        )

    def spelled_by(self, characters: Set[bytes]) -> NDArray[np.bool_]:
        """Which learned pieces hold no other character."""
        foreign = np.array([piece not in characters for piece in self.alphabet])[self.symbols]
        before = np.concatenate([[0], np.cumsum(foreign)])
        spelled: NDArray[np.bool_] = before[self.positions] == before[self.positions + self.lengths]
        return spelled

    def learned_pieces(self) -> list[bytes]:
        """The spelling of each piece after the alphabet."""
        symbols, alphabet, first = self.symbols.data, self.alphabet, len(self.alphabet)
        spans = zip(self.positions[first:].tolist(), self.lengths[first:].tolist(), strict=True)
        return [b"".join([alphabet[s] for s in symbols[at : at + size]]) for at, size in spans]

    def _pieces(self, probabilities: Floats) -> NDArray[np.void]:
        pieces = np.empty(len(self), _PIECE)
        pieces["probability"] = np.maximum(probabilities, LEAST_PROBABILITY)
        pieces["prefix"], pieces["length"] = self.prefixes, self.lengths
        return pieces
