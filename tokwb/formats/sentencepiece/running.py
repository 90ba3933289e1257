"""A `.model` file on our kernels, with the ids of sentencepiece."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sentencepiece import SentencePieceNormalizer

from tokwb.algorithms.bpe._segmenter import BpeSegmenter, MergeTable
from tokwb.algorithms.bpe.segmenter import character_ids
from tokwb.algorithms.table import algorithm_of
from tokwb.algorithms.unigram._segmenter import ScoreTable, UnigramSegmenter
from tokwb.algorithms.unigram.segmenter import fallback_score
from tokwb.formats.foreign import SPACE_MARK, characters_without_pieces
from tokwb.formats.sentencepiece.normalizer import continuing_characters
from tokwb.formats.sentencepiece.reader import PieceType, schema
from tokwb.kernel._scanner import JoinScanner
from tokwb.kernel._word_encoder import WordEncoder
from tokwb.limits import MAX_PIECE_BYTES
from tokwb.text.scanning import UNCUT
from tokwb.tokenizer.encoders import Encoders
from tokwb.tokenizer.pipeline import ATTACHES, DECLINED, NO_TOKEN, Spacing, Steps, require
from tokwb.vocabulary import Kind, Vocabulary, sums_exactly

# The library sums a whole text's scores in 32 bits, and starts anew past 100,000. So no sum reaches
# 2**17, and this is the last bit of the largest.
_LARGEST_SCORE, _ROUNDING_ERROR = 1000, 2**-7
_SPACES_AS_THEY_ARE = dict.fromkeys(
    ["add_dummy_prefix", "escape_whitespaces", "remove_extra_whitespaces"], False
)


def kernel_run(
    content: bytes, vocabulary: Vocabulary, by_library: Callable[[str], list[int]]
) -> Encoders:
    """Raises `UnsupportedError` if only the library will do."""
    model = schema.ModelProto.FromString(content)
    spec, is_bpe = model.normalizer_spec, algorithm_of(vocabulary.algo).has_merges
    require(spec.escape_whitespaces and not model.trainer_spec.treat_whitespace_as_suffix)
    require(not any(" " in entry.piece for entry in model.pieces if entry.type == PieceType.NORMAL))
    tidies, unknown = spec.remove_extra_whitespaces, vocabulary.kinds.index(Kind.UNKNOWN)
    bare = schema.ModelProto(normalizer_spec=_SPACES_AS_THEY_ARE)
    bare.normalizer_spec.precompiled_charsmap = spec.precompiled_charsmap
    normalizer: Any = SentencePieceNormalizer(model_proto=bare.SerializeToString())
    attaching = continuing_characters(table := spec.precompiled_charsmap)

    def normalize(cluster: str) -> str | None:
        """The library's care of spaces looks at each replacement, and ours at the whole text."""
        text: str = normalizer.normalize(cluster)
        return None if SPACE_MARK in text or ("  " in text if tidies else not text) else text

    steps = Steps(
        normalize=normalize,
        flags_of=lambda character: ATTACHES * (character in attaching),
        after_normalizer=Spacing(tidies, tidies, tidies, prefix=spec.add_dummy_prefix),
        new_words=_words_maker(vocabulary, vocabulary.byte_ids() or [unknown] * 256),
        fused_id=NO_TOKEN if model.trainer_spec.byte_fallback else unknown,
        id_count=len(vocabulary),
    )
    # User-defined symbols are not normalised. BPE keeps them whole, and unigram favours them.
    types = enumerate(entry.type for entry in model.pieces)
    symbols = [id_ for id_, type_ in types if type_ == PieceType.USER_DEFINED]
    require(not any(" " in model.pieces[id_].piece for id_ in symbols))
    raw = {model.pieces[id_].piece.encode(): DECLINED for id_ in symbols if table}
    normalized = {vocabulary.pieces[id_]: id_ if is_bpe else DECLINED for id_ in symbols}
    return steps.encoders(raw, normalized, by_library)


def _words_maker(vocabulary: Vocabulary, byte_ids: list[int]) -> Callable[[], WordEncoder]:
    pieces = vocabulary.ids_of_kind(Kind.TEXT)
    require(b" " in pieces and max(map(len, pieces)) <= MAX_PIECE_BYTES)
    joins = JoinScanner(pieces, by_byte=False)
    if algorithm_of(vocabulary.algo).has_merges:
        require(Kind.UNUSED not in vocabulary.kinds and not characters_without_pieces(vocabulary))
        merges = MergeTable(vocabulary.merges, character_ids(vocabulary), byte_ids, {})
        return lambda: WordEncoder(joins, BpeSegmenter(merges), vocabulary.pieces)
    require(vocabulary.scores)
    fallback, scores = fallback_score(vocabulary), vocabulary.scores
    require(max(-fallback, *scores) < _LARGEST_SCORE)
    table = ScoreTable(pieces, scores, byte_ids, fallback, is_single=True)
    if sums_exactly(scores):
        return lambda: WordEncoder(joins, UnigramSegmenter(table), vocabulary.pieces)
    new_segmenter = partial(UnigramSegmenter, table, 0, _ROUNDING_ERROR)
    return lambda: WordEncoder(UNCUT, new_segmenter(), vocabulary.pieces, joins)
