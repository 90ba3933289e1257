"""From a vocabulary to the tokenizer that runs it, and the checks before our kernels see it."""

import math
from collections import Counter
from collections.abc import Mapping

from tokwb.algorithms.table import Algorithm, chosen_algorithm
from tokwb.errors import TokwbError, check_choice, check_range
from tokwb.limits import MAX_PIECE_BYTES, MAX_VOCAB_SIZE
from tokwb.text.notation import show
from tokwb.tokenizer.native import NativeTokenizer, WholeTextTokenizer
from tokwb.vocabulary import ROLES, Kind, Vocabulary, is_utf8


def make_tokenizer(vocabulary: Vocabulary, name: str) -> NativeTokenizer:
    validate(vocabulary)
    return trusting_tokenizer(vocabulary, name)


def trusting_tokenizer(vocabulary: Vocabulary, name: str) -> NativeTokenizer:
    """Make a tokenizer without checks, from a vocabulary that is known to pass `validate`."""
    if vocabulary.added or vocabulary.metaspace:
        from tokwb.tokenizer.stepped import with_steps

        return with_steps(vocabulary, lambda plain: trusting_tokenizer(plain, name))
    rules = vocabulary.rules
    if not rules.cuts_text:
        return WholeTextTokenizer(vocabulary, name)
    # A first `encode` needs neither, and they take time to import.
    from tokwb.text.patterns import has_scanner
    from tokwb.tokenizer.pretokenizing import AnyPatternTokenizer, WordPieceTokenizer

    if has_scanner(rules.pattern, rules.digits):
        return WholeTextTokenizer(vocabulary, name)
    return (AnyPatternTokenizer if rules.pattern else WordPieceTokenizer)(vocabulary, name)


def validate(vocabulary: Vocabulary) -> None:
    """Refuse whatever our segmenters could not run. Kernels trust what passes."""
    algorithm = chosen_algorithm(vocabulary.algo, "the algorithm")
    if not 0 < len(vocabulary) <= MAX_VOCAB_SIZE:
        raise TokwbError(f"it has {len(vocabulary):,} pieces; 1 to {MAX_VOCAB_SIZE:,} are allowed")
    if vocabulary.rules.word_rule not in algorithm.conventions.word_rules:
        raise TokwbError(f"{vocabulary.algo} cannot use the word rule {vocabulary.rules.word_rule}")
    if vocabulary.rules.byte_level and "pattern" not in algorithm.conventions.word_rules:
        raise TokwbError(f"{vocabulary.algo} cannot be byte-level")
    _check_steps(vocabulary, algorithm)
    _check_pieces(vocabulary)
    _check_fallback(vocabulary, algorithm)
    _check_scores(vocabulary, algorithm)
    _check_merges(vocabulary, algorithm)
    for role, id_ in vocabulary.roles.items():
        check_choice("a role", role, ROLES)
        is_id = type(id_) is int and 0 <= id_ < len(vocabulary)
        if not is_id or vocabulary.kinds[id_] not in (Kind.SPECIAL, Kind.UNKNOWN):
            raise TokwbError(f"the {role} id, {id_!r}, is not that of a special token")


def _check_steps(vocabulary: Vocabulary, algorithm: Algorithm) -> None:
    rules, kinds, pieces = vocabulary.rules, vocabulary.kinds, vocabulary.pieces
    check_choice("metaspace", vocabulary.metaspace, ("", "always", "first"))
    if (vocabulary.metaspace or vocabulary.added) and not algorithm.conventions.lossless:
        raise TokwbError(f"{algorithm.title} can have neither added tokens nor Metaspace")
    if vocabulary.metaspace and not rules.first_space:
        raise TokwbError("metaspace says how the first space is added, so it needs first_space")
    if (vocabulary.ignore_merges or vocabulary.dropped_bytes) and not rules.pattern:
        raise TokwbError("only a model with a pattern can ignore its merges, or drop bytes")
    for byte in vocabulary.dropped_bytes:
        check_range("a dropped byte", byte, 0, 255)
    for id_ in vocabulary.added:
        check_range("the id of an added token", id_, 0, min(len(kinds), len(pieces)) - 1)
        if kinds[id_] is not Kind.TEXT or not is_utf8(pieces[id_]):
            raise TokwbError(f"the added token {id_} is not a piece of text")
    if not all(isinstance(value, Mapping) for value in vocabulary.extras.values()):
        raise TokwbError("its 'extras' hold something other than objects")


def _check_pieces(vocabulary: Vocabulary) -> None:
    pieces, kinds = vocabulary.pieces, vocabulary.kinds
    if len(kinds) != len(pieces):
        raise TokwbError("it does not have one kind for each piece")
    if b"" in pieces:
        raise TokwbError(f"piece {pieces.index(b'')} is empty")
    longest = max(pieces, key=len)
    if len(longest) > MAX_PIECE_BYTES:
        raise TokwbError(f"piece {pieces.index(longest)} is over {MAX_PIECE_BYTES} bytes long")
    keys: list[tuple[bytes, Kind | None]] = list(zip(pieces, kinds, strict=True))
    for id_ in vocabulary.added:  # it may spell what another piece does, which it then hides
        keys[id_] = (pieces[id_], None)
    if len(set(keys)) < len(pieces):
        (piece, _), _ = Counter(keys).most_common(1)[0]
        raise TokwbError(f"it has a duplicate piece, '{show(piece)}'")
    holding_bytes = (Kind.BYTE, Kind.TEXT) if vocabulary.rules.byte_level else (Kind.BYTE,)
    for id_, piece in enumerate(pieces):
        if not piece.isascii() and kinds[id_] not in holding_bytes and not is_utf8(piece):
            raise TokwbError(f"piece {id_}, '{show(piece)}', is not UTF-8")


def _check_fallback(vocabulary: Vocabulary, algorithm: Algorithm) -> None:
    if any(len(piece) != 1 for piece in vocabulary.ids_of_kind(Kind.BYTE)):
        raise TokwbError("a piece of the kind 'byte' is longer than one byte")
    if not algorithm.conventions.lossless:
        if Kind.UNKNOWN not in vocabulary.kinds:
            raise TokwbError("it has no unknown token")
    elif not vocabulary.byte_ids():
        raise TokwbError("it lacks some of the 256 byte pieces, so it would lose text")


def _check_scores(vocabulary: Vocabulary, algorithm: Algorithm) -> None:
    if len(vocabulary.scores) != (len(vocabulary) if algorithm.has_scores else 0):
        raise TokwbError("a unigram model, and no other, has a score for each piece")
    largest = math.ldexp(1, 128)  # what float32, and so every export, can hold
    for id_, score in enumerate(vocabulary.scores):
        if not -largest < score < largest:
            raise TokwbError(f"the score of piece {id_} is {score}, not a finite 32-bit number")


def _check_merges(vocabulary: Vocabulary, algorithm: Algorithm) -> None:
    if vocabulary.merges and not algorithm.has_merges:
        raise TokwbError("only a BPE model has merges")
    pieces, kinds, size, text = vocabulary.pieces, vocabulary.kinds, len(vocabulary), Kind.TEXT
    last_rank = 0
    for rank, left, right, result in vocabulary.merges:
        if not (0 <= left < size and 0 <= right < size and 0 <= result < size):
            raise TokwbError(f"the merge of {left} and {right} into {result} names an unknown id")
        if not last_rank <= rank < 2**31 - 1:
            raise TokwbError(f"the merge into {result} has rank {rank}: out of order or of range")
        if pieces[left] + pieces[right] != pieces[result] or not (
            kinds[left] is kinds[right] is kinds[result] is text
        ):
            raise TokwbError(f"the merge of {left} and {right} does not spell piece {result}")
        last_rank = rank
    if len({merge[1:3] for merge in vocabulary.merges}) < len(vocabulary.merges):
        raise TokwbError("it has the same merge twice")
