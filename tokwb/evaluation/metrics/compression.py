"""How much text a token carries, and how much of the text survives."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tokwb.analysis.running_text import Integers
from tokwb.evaluation.bootstrap import Draws, Metrics, exact, ratio
from tokwb.evaluation.running_words import tokens_in_words
from tokwb.evaluation.texts import Text, sum_rows
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind, Vocabulary, is_utf8

RENYI_ORDER = 2.5


class Encoded:
    """One text in one tokenizer's ids."""

    def __init__(self, tokenizer: Tokenizer, text: Text, threads: int) -> None:
        self.tokenizer = tokenizer
        self.text = text
        self.ids, self.offsets = tokenizer.encode_flat(text.documents, threads=threads)
        self.piece_counts: Integers = np.bincount(self.ids, minlength=tokenizer.vocab_size)
        self.tokens = text.by_document.total(np.diff(self.offsets))

    def mean(self, per_piece: NDArray[np.bool_] | NDArray[np.float64]) -> Draws:
        """The mean over all tokens of a value that each piece has."""
        per_document = sum_rows(per_piece[self.ids], self.offsets)
        return ratio(self.text.by_document.total(per_document), self.tokens)


def compression_metrics(encoded: Encoded, threads: int) -> Metrics:
    text, vocabulary = encoded.text, encoded.tokenizer.vocabulary
    return {
        "bytes_per_token": ratio(text.by_document.total(text.sizes), encoded.tokens),
        **_word_metrics(encoded, threads),
        "vocabulary_use": exact(np.count_nonzero(encoded.piece_counts) / len(vocabulary)),
        "renyi_efficiency": _renyi_efficiency(encoded),
        "unknown_rate": encoded.mean(np.array([kind is Kind.UNKNOWN for kind in vocabulary.kinds])),
        "byte_fallback_rate": encoded.mean(_stands_for_bytes(vocabulary)),
        "round_trip_rate": _round_trip_rate(encoded),
    }


def _word_metrics(encoded: Encoded, threads: int) -> Metrics:
    text, words = encoded.text, encoded.text.words
    if words is None:
        return {}
    lengths = tokens_in_words(encoded.tokenizer, words.types, threads)
    all_words = text.by_document.total(np.diff(words.offsets))
    whole_words = text.by_document.total(sum_rows((lengths == 1)[words.occurrences], words.offsets))
    all_types = text.by_word_type.total(np.ones_like(lengths))
    return {
        "tokens_per_word": ratio(encoded.tokens, all_words),
        "tokens_per_word_type": ratio(text.by_word_type.total(lengths), all_types),
        "whole_word_rate": ratio(whole_words, all_words),
    }


def _renyi_efficiency(encoded: Encoded) -> Draws:
    """The Renyi entropy of the tokens, log(sum(p ** a)) / (1 - a), over log(vocabulary size).

    The sum of p ** a is the mean over tokens of p ** (a - 1). When a resample changes that mean
    by some factor with p held fixed, the sum changes, to first order, by the factor to the power
    a. That spares counting every piece again for each resample.
    """
    if not len(encoded.ids) or encoded.tokenizer.vocab_size == 1:
        return np.zeros_like(encoded.tokens)
    shares = encoded.piece_counts / len(encoded.ids)
    means = encoded.mean(shares ** (RENYI_ORDER - 1))
    sums = np.where(means > 0, means[0] * (means / means[0]) ** RENYI_ORDER, 1)
    entropy = np.log(1 / sums) / (RENYI_ORDER - 1)
    efficiency: Draws = np.clip(entropy / np.log(encoded.tokenizer.vocab_size), 0, 1)
    return efficiency


def _stands_for_bytes(vocabulary: Vocabulary) -> NDArray[np.bool_]:
    """The byte pieces, and in a byte-level model the pieces that hold part of a character."""
    pieces = zip(vocabulary.pieces, vocabulary.kinds, strict=True)
    return np.array([kind is Kind.BYTE or not is_utf8(piece) for piece, kind in pieces])


def _round_trip_rate(encoded: Encoded) -> Draws:
    text, decode = encoded.text, encoded.tokenizer.decode
    rows = zip(text.documents, pairwise(encoded.offsets.tolist()), strict=True)
    intact = [
        decode(encoded.ids[start:end].tolist()) == document for document, (start, end) in rows
    ]
    return text.by_document.total(intact) / text.by_document.total(np.ones(len(intact)))
