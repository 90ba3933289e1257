"""BPE before its phrases: the merges of lower rank, all of which are made before any other."""

from dataclasses import replace

from tokwb.algorithms.bpe.segmenter import segmenter_maker
from tokwb.algorithms.shared.word_stage import WordStage
from tokwb.vocabulary import Vocabulary


def word_stage(vocabulary: Vocabulary, first_phrase: int) -> WordStage | None:
    """None if no merge comes before the phrase's, or if a later one could enable an early one."""
    merges, pieces = vocabulary.merges, vocabulary.pieces
    first_rank = next((merge.rank for merge in merges if merge.result == first_phrase), 0)
    early = tuple(merge for merge in merges if merge.rank < first_rank)
    later = {merge.result for merge in merges[len(early) :]}
    if not early or any(merge.left in later or merge.right in later for merge in early):
        return None
    return WordStage(
        segmenter_maker(replace(vocabulary, merges=early)),
        [pieces[merge.result] for merge in early],
        [pieces[id_] for id_ in sorted(later)],
    )
