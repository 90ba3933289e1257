"""Adding pieces to a vocabulary that exists already, and taking them out."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from tokwb.algorithms.shared.alphabet import ALWAYS_COVERED
from tokwb.algorithms.shared.conventions import UNKNOWN_TOKEN
from tokwb.algorithms.shared.options import BYTE_TOKENS
from tokwb.vocabulary import Kind, Merge, Vocabulary


def taken_spellings(vocabulary: Vocabulary) -> set[bytes]:
    """What no new piece may spell: an old piece, or what other libraries would not take as text."""
    entries = zip(vocabulary.pieces, vocabulary.kinds, strict=True)
    old = {piece for piece, kind in entries if kind is not Kind.BYTE}
    return old | {token.encode() for token in (UNKNOWN_TOKEN, *BYTE_TOKENS)}


def essential_ids(vocabulary: Vocabulary) -> set[int]:
    """What even the smallest model keeps: reserved tokens, bytes and the basic characters."""
    kinds = vocabulary.kinds
    essential = {id_ for id_, kind in enumerate(kinds) if kind not in (Kind.TEXT, Kind.UNUSED)}
    if vocabulary.rules.byte_level:
        return essential.union(vocabulary.byte_ids())
    reserved = (vocabulary.pieces[id_].decode() for id_ in essential if kinds[id_] is not Kind.BYTE)
    characters = {character.encode() for character in ALWAYS_COVERED + "".join(reserved)}
    text_ids = vocabulary.ids_of_kind(Kind.TEXT)
    return essential.union(text_ids[piece] for piece in characters & text_ids.keys())


def appended(
    vocabulary: Vocabulary, pieces: Sequence[bytes], scores: Sequence[float] = ()
) -> Vocabulary:
    return replace(
        vocabulary,
        pieces=(*vocabulary.pieces, *pieces),
        kinds=vocabulary.kinds + (Kind.TEXT,) * len(pieces),
        scores=(*vocabulary.scores, *scores),
    )


def renumbering(kept: Collection[int]) -> dict[int, int]:
    """The new id of each id that is kept. They stay in order."""
    return {old: new for new, old in enumerate(sorted(kept))}


def keeping(vocabulary: Vocabulary, kept: Collection[int]) -> Vocabulary:
    """Only those pieces, renumbered, and the merges among them. Scores and ranks stay."""
    new_ids = renumbering(kept)
    return replace(
        vocabulary,
        pieces=tuple(vocabulary.pieces[id_] for id_ in new_ids),
        kinds=tuple(vocabulary.kinds[id_] for id_ in new_ids),
        scores=tuple(vocabulary.scores[id_] for id_ in new_ids) if vocabulary.scores else (),
        merges=tuple(
            Merge(rank, new_ids[left], new_ids[right], new_ids[result])
            for rank, left, right, result in vocabulary.merges
            if left in new_ids and right in new_ids and result in new_ids
        ),
        roles={role: new_ids[id_] for role, id_ in vocabulary.roles.items()},
    )
