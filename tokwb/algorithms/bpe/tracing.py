"""BPE training, merge by merge."""

from collections.abc import Iterator

from tokwb.algorithms.bpe.trainer import learn_merges, vocabulary_of
from tokwb.algorithms.shared.alphabet import Alphabet
from tokwb.algorithms.shared.tracing import TraceStep, merge_steps
from tokwb.runtime.progress import silent
from tokwb.text.counts import WordCounts
from tokwb.vocabulary import Vocabulary


def trace_bpe(counts: WordCounts, alphabet: Alphabet) -> tuple[Vocabulary, Iterator[TraceStep]]:
    """Run the trainer, and show the counts behind each of its merges."""
    pieces, merges = learn_merges(counts, alphabet, silent)
    pairs = [(pieces[left], pieces[right]) for left, right, _ in merges]
    return vocabulary_of(pieces, merges, alphabet), merge_steps(counts, alphabet, pairs)
