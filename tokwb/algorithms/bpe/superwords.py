"""BPE takes each phrase as one more merge, after all of its own."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from tokwb.algorithms.shared.editing import appended
from tokwb.algorithms.shared.phrases import Phrase
from tokwb.vocabulary import Merge, Vocabulary


def with_superwords(old: Vocabulary, phrases: Iterator[Phrase], count: int) -> Vocabulary:
    """Add the first `count` phrases."""
    taken = list(islice(phrases, count))
    merges = [
        Merge(len(old.merges) + at, phrase.left, phrase.right, len(old) + at)
        for at, phrase in enumerate(taken)
    ]
    return replace(appended(old, [it.piece for it in taken]), merges=(*old.merges, *merges))
