"""BPE slowly, keeping each step."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tokwb.vocabulary import Kind, Merge, Vocabulary


class AppliedMerge(NamedTuple):
    merge: Merge
    position: int
    """Of its left piece, among the symbols as they stood before it."""


class Merger:
    """Replays the merges that build a piece.

    No merge crosses the edge of a finished token, so what happens inside one does not depend on
    its neighbours. That lets a token be explained without knowing its model's word rule.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._ids = vocabulary.ids_of_kind(Kind.TEXT)
        self._merges = {(merge.left, merge.right): merge for merge in vocabulary.merges}
        # CLIP's `a</w>` and the like: a word's edge is part of its letter from the start.
        space = self._ids.get(b" ")
        self._spaces_attached = bool(self._merges) and all(space not in p for p in self._merges)

    def symbols(self, id_: int) -> list[int]:
        """The characters or bytes that a piece starts out as. Empty if one has no piece."""
        piece = self._vocabulary.pieces[id_]
        parts = self._vocabulary.symbols_of(piece)
        if self._spaces_attached and len(parts) > 1:
            if parts[0] == b" ":
                parts[:2] = [parts[0] + parts[1]]
            elif parts[-1] == b" ":
                parts[-2:] = [parts[-2] + parts[-1]]
        return [self._ids[part] for part in parts] if set(parts) <= self._ids.keys() else []

    def steps(self, symbols: Sequence[int]) -> Iterator[AppliedMerge]:
        """Apply the merge of lowest rank, the leftmost of equals, until there is none."""
        symbols = list(symbols)
        while True:
            merges = map(self._merges.get, pairwise(symbols))
            possible = [(merge.rank, at, merge) for at, merge in enumerate(merges) if merge]
            if not possible:
                return
            _, at, merge = min(possible)
            symbols[at : at + 2] = [merge.result]
            yield AppliedMerge(merge, at)

    def building(self, id_: int) -> list[AppliedMerge] | None:
        """The steps that make a piece, or None if merging its text ends elsewhere."""
        symbols = self.symbols(id_)
        steps = list(self.steps(symbols))
        return steps if len(steps) == len(symbols) - 1 else None
