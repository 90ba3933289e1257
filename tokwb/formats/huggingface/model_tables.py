"""The model of a tokenizer.json in our kernels' tables, straight from the file's own lists.

A `Vocabulary` would take longer to make, and holds only what our own format can.
"""

import codecs
import math
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import repeat
from typing import NamedTuple, cast

from tokwb.algorithms.bpe._segmenter import BpeSegmenter, MergeTable
from tokwb.algorithms.bpe.segmenter import parts_scanner
from tokwb.algorithms.unigram._segmenter import ScoreTable, UnigramSegmenter
from tokwb.algorithms.unigram.segmenter import FALLBACK_PENALTY
from tokwb.algorithms.wordpiece._segmenter import WordPieceSegmenter
from tokwb.formats.foreign import BYTE_OF_TOKEN
from tokwb.formats.huggingface.document import (
    ListedMerges,
    TokenizerJson,
    spell_bytes,
    without_model,
)
from tokwb.kernel._scanner import BertScanner, JoinScanner
from tokwb.kernel._trie import Trie
from tokwb.kernel._word_encoder import WordEncoder
from tokwb.limits import BERT_WORD_LIMIT, MAX_TEXT_BYTES
from tokwb.text.scanning import UNCUT, space_scanner
from tokwb.tokenizer.pipeline import NO_TOKEN, UnsupportedError, require
from tokwb.vocabulary import sums_exactly

_ALPHABET = spell_bytes(bytes(range(256)))
# A score of up to 19 digits, past which the library's parser has other rules.
_SCORE = rb'",\s*(?=-?(?:0\.0*)?[\d.]{1,19}[\se\]])(-?\d+)\.?(\d{0,30})(?:e-(\d\d?))?\s*\]'


class ModelRun(NamedTuple):
    """How normalised text is cut into words, and those into ids."""

    new_encoder: Callable[[], WordEncoder]
    """One for each thread."""
    fused_id: int = NO_TOKEN
    learn: Callable[[str], None] = lambda characters: None
    """Must be given each character before an encoder is."""


def words_of(document: TokenizerJson, content: bytes | None, cuts_at_spaces: bool) -> ModelRun:
    """Raises `UnsupportedError` if only the library can run the model."""
    match document.model["type"], document.spelling.byte_level:
        case "BPE", True:
            return _byte_level_bpe(document)
        case "BPE", False:
            return _bpe(document, cuts_at_spaces)
        case "Unigram", False:
            return _unigram(document, content, cuts_at_spaces)
        case "WordPiece", False:
            return _wordpiece(document)
    raise UnsupportedError


def _byte_level_bpe(document: TokenizerJson) -> ModelRun:
    from tokwb.formats.huggingface.word_cutting import word_cutter

    if not (cutter := word_cutter(document.steps("pre_tokenizer"))):
        raise UnsupportedError
    model, letters = document.model, repeat(codecs.charmap_build(_ALPHABET))
    spelled = map(codecs.charmap_encode, document.listed.values(), repeat("ignore"), letters)
    pieces = [piece if len(piece) == length else b"" for piece, length in spelled]
    ids, is_whole = _piece_ids(document, pieces), model["ignore_merges"]
    byte_ids = [ids.get(bytes([byte]), NO_TOKEN) for byte in range(256)]
    drops_bytes = model["unk_token"] is None and not model["byte_fallback"]
    require(drops_bytes or NO_TOKEN not in byte_ids[:0xC0] + byte_ids[0xC2:0xF5])
    table = MergeTable(_merges(document).latest_first(), {}, byte_ids, ids if is_whole else {})
    parts = parts_scanner(ids, BpeSegmenter(table))
    return ModelRun(
        lambda: WordEncoder(cutter.new_scanner(), BpeSegmenter(table), pieces, parts),
        learn=cutter.learn,
    )


def _bpe(document: TokenizerJson, cuts_at_spaces: bool) -> ModelRun:
    merges = _merges(document)
    byte_ids, fused_id = _fallback(document, document.model["fuse_unk"])
    require(not document.model["ignore_merges"])
    require(set(byte_ids).isdisjoint(merges.lefts + merges.rights))
    characters = {ord(token): id_ for id_, token in document.listed.items() if len(token) == 1}
    # The library fuses no unknown token that the text spells.
    require(fused_id == NO_TOKEN or fused_id not in {*merges.results, *characters.values()})
    characters[ord(" ")] = document.ids[document.spelling.space_mark]
    table = MergeTable(merges.latest_first(), characters, byte_ids, {})
    pieces, new_segmenter = _spaced_pieces(document), partial(BpeSegmenter, table)
    return ModelRun(_encoder_maker(pieces, new_segmenter, cuts_at_spaces), fused_id)


def _unigram(document: TokenizerJson, content: bytes | None, cuts_at_spaces: bool) -> ModelRun:
    scores = _as_the_library_reads(content, document.scores) if content else document.scores
    require(document.unknown_id in document.listed)
    require(min(scores) <= 0)  # or two unknown characters could beat the piece that they spell
    pieces, fallback = _spaced_pieces(document), min(scores) - FALLBACK_PENALTY
    byte_ids, fused_id = _fallback(document, fuses=True)
    table = ScoreTable(_piece_ids(document, pieces), scores, byte_ids, fallback)
    # Each step of a sum is rounded by at most the last bit of the largest sum.
    error = 0 if sums_exactly(scores) else math.ulp(MAX_TEXT_BYTES * max(-fallback, max(scores)))
    new_segmenter = partial(UnigramSegmenter, table, 0 if error else -1, error)
    return ModelRun(_encoder_maker(pieces, new_segmenter, cuts_at_spaces, not error), fused_id)


def _wordpiece(document: TokenizerJson) -> ModelRun:
    require(document.steps("pre_tokenizer") == [{"type": "BertPreTokenizer"}])
    require(document.spelling.prefix == "##" and document.unknown_id is not None)
    require(document.model["max_input_chars_per_word"] == BERT_WORD_LIMIT)
    cut = without_model({"pre_tokenizer": {"type": "BertPreTokenizer"}}).pre_tokenizer
    roles = bytearray(sys.maxunicode + 1)

    def learn(characters: str) -> None:
        for character in characters.strip(" "):  # as in `BertScanner`: in a word, white, or alone
            roles[ord(character)] = (0, 2, 1)[len(cut.pre_tokenize_str(f"a{character}a")) - 1]

    learn(bytes(range(0x80)).decode())
    pieces = [
        b""
        if " " in token or not token
        else (token[2:] if token[:2] == "##" else " " + token).encode()
        for token in document.listed.values()
    ]
    scanner, trie = BertScanner(roles), Trie(_piece_ids(document, pieces))
    new_segmenter = partial(WordPieceSegmenter, trie, document.unknown_id)
    return ModelRun(lambda: WordEncoder(scanner, new_segmenter(), pieces), learn=learn)


def _piece_ids(document: TokenizerJson, pieces: list[bytes]) -> dict[bytes, int]:
    """`pieces` are those of the listed tokens, and empty for a token that no word can hold."""
    ids = dict(zip(pieces, document.listed, strict=True))
    ids.pop(b"", None)
    return ids


def _spaced_pieces(document: TokenizerJson) -> list[bytes]:
    mark, tokens = document.spelling.space_mark, document.listed.values()
    if mark == " ":
        return list(map(str.encode, tokens))
    return [b"" if " " in token else token.replace(mark, " ").encode() for token in tokens]


def _merges(document: TokenizerJson) -> ListedMerges:
    require(not (document.spelling.prefix or document.spelling.suffix))
    return cast(ListedMerges, document.merges)


def _fallback(document: TokenizerJson, fuses: bool) -> tuple[list[int], int]:
    """What each byte of a character without a piece gives, and the id whose runs become one."""
    ids, unknown = document.ids, document.unknown_id
    require(document.spelling.space_mark in ids)  # or it would give its own bytes, not a space's
    if document.model["byte_fallback"]:
        require(all(token in ids for token in BYTE_OF_TOKEN))
        return [ids[token] for token in BYTE_OF_TOKEN], NO_TOKEN
    if unknown is None:
        raise UnsupportedError
    if fuses:
        return [unknown] * 256, unknown
    return [NO_TOKEN if byte & 0xC0 == 0x80 else unknown for byte in range(256)], NO_TOKEN


def _encoder_maker(
    pieces: list[bytes],
    new_segmenter: Callable[[], object],
    cuts_at_spaces: bool,
    is_exact: bool = True,
) -> Callable[[], WordEncoder]:
    """Unless `is_exact`, the ids of a part of a word may depend on the scores before it."""
    joins = JoinScanner(pieces, by_byte=False)
    if is_exact and not cuts_at_spaces:
        return lambda: WordEncoder(joins, new_segmenter(), pieces)
    scanner = space_scanner() if cuts_at_spaces else UNCUT
    return lambda: WordEncoder(scanner, new_segmenter(), pieces, joins)


def _as_the_library_reads(content: bytes, exact: Sequence[float]) -> list[float]:
    """The scores of a unigram model, whose last bits decide between `0 00` and `00 0`.

    The library's parser rounds twice: the digits to a float, and that divided by a power of ten.
    """
    powers = [float(f"1e{power}") for power in range(130)]
    # Outside the vocabulary, a post-processor's `["</s>", 2]` looks like a score.
    found = re.findall(_SCORE, content.partition(b'"vocab"')[2])[: len(exact)]
    scores = [
        int(whole + fraction) / powers[len(fraction) + int(exponent or 0)]
        for whole, fraction, exponent in found
    ]
    require(len(scores) == len(exact) and all(map(math.isclose, scores, exact)))
    return scores
