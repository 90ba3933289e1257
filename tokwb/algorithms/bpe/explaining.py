"""Why BPE gives the pieces that it does, and why it never gives some others."""

import heapq
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import chain

from tokwb.algorithms.bpe.merge_steps import Merger
from tokwb.algorithms.shared.explanation import (
    Explained,
    Explanation,
    MergeStep,
    shown_pieces,
)
from tokwb.errors import warn
from tokwb.vocabulary import Kind, Vocabulary


def with_merges(result: Explanation, tokenizer: Explained, nbest: int) -> Explanation:
    """Add the merges: each token is built by itself, and the steps are put in order of rank."""
    merger = Merger(tokenizer.vocabulary)
    parts: list[list[str]] = []
    queues = []
    for token, id_ in enumerate(result.ids):
        is_text = tokenizer.vocabulary.kinds[id_] is Kind.TEXT
        steps = merger.building(id_) if is_text else []
        if steps is None:
            warn(f"no merges make '{result.pieces[token]}'; {tokenizer.name} looks it up whole")
        parts.append(list(shown_pieces(tokenizer, merger.symbols(id_) if steps else [id_])))
        queues.append([(step.merge.rank, token, step) for step in steps or ()])
    symbols = tuple(chain(*parts))
    merges = []
    for rank, token, (merge, at) in heapq.merge(*queues):
        left, right = parts[token][at : at + 2]
        parts[token][at : at + 2] = [tokenizer.shown_piece(merge.result)]
        position = sum(map(len, parts[:token])) + at
        pieces = tuple(chain(*parts))
        merges.append(
            MergeStep(rank=rank, left=left, right=right, position=position, pieces=pieces)
        )
    return replace(result, symbols=symbols, merges=tuple(merges))


def merged_otherwise(vocabulary: Vocabulary) -> Callable[[int], bool]:
    """A test of whether a piece has no merge, or merges of lower rank take its text another way."""
    merger = Merger(vocabulary)
    return lambda id_: merger.building(id_) is None


def steps_towards(ids: list[int], vocabulary: Vocabulary) -> set[int]:
    """The pieces that BPE passes through on its way to `ids`."""
    merger = Merger(vocabulary)
    ways = Counter(merge.result for merge in vocabulary.merges)
    only_way = {merge.result: merge for merge in vocabulary.merges if ways[merge.result] == 1}
    parts: set[int] = set()
    waiting = list(ids)
    while waiting:
        id_ = waiting.pop()
        replayed = (merger.building(id_) or []) if ways[id_] > 1 else []
        if merge := replayed[-1].merge if replayed else only_way.get(id_):
            waiting += {merge.left, merge.right} - parts
            parts |= {merge.left, merge.right}
    return parts
