"""Several sizes from one count. A gain depends on the whole alphabet, so each is learned anew."""

from collections.abc import Sequence

from tokwb.algorithms.shared.options import TrainOptions
from tokwb.algorithms.wordpiece.trainer import train_wordpiece
from tokwb.runtime.progress import Progress
from tokwb.text.counts import WordCounts
from tokwb.vocabulary import Vocabulary


def train_sizes(
    counts: WordCounts, largest_first: Sequence[TrainOptions], progress: Progress
) -> list[Vocabulary]:
    return [train_wordpiece(counts, options, progress) for options in largest_first]
