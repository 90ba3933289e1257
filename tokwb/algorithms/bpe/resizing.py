"""BPE grows by merging on from where it stopped, and shrinks by undoing its last steps."""

import heapq
import math
import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from itertools import islice, pairwise

from tokwb.algorithms.bpe.explaining import Merger
from tokwb.algorithms.bpe.trainer import SymbolMerge, merge_greedily, white_space_results
from tokwb.algorithms.shared._spelling import count_characters
from tokwb.algorithms.shared.alphabet import best_first, character_savings, forbidding
from tokwb.algorithms.shared.options import TrainOptions
from tokwb.algorithms.shared.resizing import (
    LOST,
    PieceGraph,
    covering,
    fallback_ids,
    merging_on,
    splits_of,
    taken_spellings,
)
from tokwb.limits import MAX_VOCAB_SIZE
from tokwb.runtime.progress import Progress, reporting
from tokwb.text.counts import WordCounts, Words
from tokwb.vocabulary import Kind, Merge, Vocabulary

_MIXED_RUN = re.compile(r"\S\s\s|\s\s\S")
"""A run of white space joined to more, such as a combining mark. No new piece may hold one: it
would be built after the merges of white space, by when others may have taken its parts."""


def grow(
    old: Vocabulary, counts: WordCounts, options: TrainOptions, progress: Progress
) -> Vocabulary:
    """Add the characters and merges that save most tokens, up to `options.vocab` pieces.

    Merging starts with every character covered. A character saves at least as much as any merge
    that holds it, so it is always chosen before that merge is.
    """
    if LOST in fallback_ids(old):
        old = covering(old, _symbol_counts(counts.words, old), options.vocab)
    taken, room = taken_spellings(old), options.vocab - len(old)
    savings = {} if old.rules.byte_level else character_savings(counts.words, taken)
    covered = old.appended(best_first(savings))
    pieces, corpus = list(covered.pieces), merging_on(counts.words, covered)
    is_taken_or_long = forbidding(taken, options.rules)

    def is_forbidden(piece: bytes) -> bool:
        is_mixed = not old.rules.cuts_text and _MIXED_RUN.search(piece.decode(errors="replace"))
        return is_taken_or_long(piece) or bool(is_mixed)

    offers: Iterator[tuple[SymbolMerge | None, int]] = heapq.merge(
        ((None, savings[character]) for character in covered.pieces[len(old) :]),
        merge_greedily(corpus, pieces, is_forbidden),
        key=lambda offer: -offer[1],
    )
    chosen = [merge for merge, _ in reporting(islice(offers, room), "Merging", room, progress)]
    merges = list(filter(None, chosen))
    grown = old.appended(pieces[len(old) :])
    kept = [*range(len(old) + chosen.count(None)), *(merge[2] for merge in merges)]
    return replace(grown, merges=_ranked(grown, merges)).keeping(kept)


def add_words(old: Vocabulary, words: list[bytes]) -> Vocabulary:
    """Join each word's tokens from the left, so that only words which start alike can change.

    `_Kub ernet es` gains `_Kubernet` and `_Kubernetes`. A model that looks a word up before it
    merges needs only the last.
    """
    old = covering(old, _symbol_counts(Words.of(words, [1] * len(words)), old), MAX_VOCAB_SIZE)
    pieces, ids = list(old.pieces), old.ids_of_kind(Kind.TEXT)
    if old.ignore_merges:
        return old.appended([word for word in words if word not in ids])
    ranks = {(merge.left, merge.right): at for at, merge in enumerate(old.merges)}
    merges: list[SymbolMerge] = []
    # A character that falls back to bytes cannot be joined, so its word stays split.
    is_joinable = set(old.ids_of_kind(Kind.BYTE).values()).isdisjoint
    for split in map(list, filter(is_joinable, splits_of(words, old))):
        while pairs := list(pairwise(split)):
            # A merge that an earlier word brought applies first.
            left, right = pair = min(pairs, key=lambda pair: ranks.get(pair, math.inf))
            result = ids.setdefault(joined := pieces[left] + pieces[right], len(pieces))
            if result == len(pieces):
                pieces.append(joined)
            if pair not in ranks:
                ranks[pair] = len(ranks)
                merges.append((left, right, result))
            at = pairs.index(pair)
            split[at : at + 2] = [result]
    grown = old.appended(pieces[len(old) :])
    return replace(grown, merges=_ranked(grown, merges))


def _symbol_counts(words: Words, vocabulary: Vocabulary) -> dict[bytes, int]:
    """How often each character occurs; for a byte-level model, 1 for each byte that occurs."""
    if vocabulary.rules.byte_level:
        return {bytes([value]): 1 for value in set(words.text)}
    return {character.encode(): count for character, count in count_characters(*words).items()}


def _ranked(grown: Vocabulary, new: list[SymbolMerge]) -> tuple[Merge, ...]:
    """New merges follow the old, but go before the merges of white space that end the old list."""
    every = [*(merge[1:] for merge in grown.merges), *new]
    late = white_space_results(every, grown)
    cut = len(grown.merges)
    while cut and grown.merges[cut - 1].result in late:
        cut -= 1
    # Merges with equal places share a rank, as some of an imported model's do.
    places = [(2 * (at >= cut), merge.rank) for at, merge in enumerate(grown.merges)]
    places += [(3 if merge[2] in late else 1, at) for at, merge in enumerate(new)]
    ranks = {place: rank for rank, place in enumerate(sorted(set(places)))}
    return tuple(sorted(Merge(ranks[at], *merge) for at, merge in zip(places, every, strict=True)))


def piece_graph(vocabulary: Vocabulary) -> PieceGraph:
    """A piece needs the two that it is really built from, and they are its alternative.

    A published model may list other merges for the piece; those never apply, and may go.
    """
    merger, byte_ids = Merger(vocabulary), fallback_ids(vocabulary)
    parts: dict[int, Sequence[int]] = {}
    priority = [-math.inf] * len(vocabulary)
    for id_ in vocabulary.ids_of_kind(Kind.TEXT).values():
        parts[id_] = ()
        if steps := merger.building(id_):
            last = steps[-1].merge
            parts[id_], priority[id_] = (last.left, last.right), -last.rank

    def alternative(id_: int, kept: Set[int]) -> Sequence[int]:
        return parts.get(id_) or [byte_ids[byte] for byte in vocabulary.pieces[id_]]

    return PieceGraph(vocabulary, parts, alternative, priority)
