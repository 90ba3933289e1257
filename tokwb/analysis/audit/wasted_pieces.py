"""Ids that a model would learn twice, never, or hardly at all."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import regex

from tokwb.analysis.audit.finding import Finding, pieces_of
from tokwb.analysis.idle_pieces import UNREACHABLE
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind, is_utf8

# Where one word is glued to the next, as in `userName` or `XMLParser`.
_SEAM = regex.compile(r"\p{Ll}(?=\p{Lu})|\p{Lu}(?=\p{Lu}\p{Ll}{2})")
_USUAL_SHARE = 0.999
"""A piece is reported if its suspicion passes the sum, without seams, of this share of them."""


def near_duplicates(tokenizer: Tokenizer) -> Iterator[Finding]:
    spellings: defaultdict[str, list[int]] = defaultdict(list)
    for id_, text in _texts(tokenizer).items():
        if any(map(str.isalpha, word := text.removeprefix(" "))):
            spellings[word.lower()].append(id_)
    if count := sum(len(ids) - 1 for ids in spellings.values()):
        groups = sorted(spellings.items(), key=lambda group: (-len(group[1]), -len(group[0])))
        yield Finding(
            kind="near_duplicates",
            count=count,
            summary=f"{count:,} pieces ({count / tokenizer.vocab_size:.0%}) differ from another "
            "only in case or in a space.",
            examples=tuple(pieces_of(tokenizer, ids) for _, ids in groups if len(ids) > 1),
        )


def unreachable(tokenizer: Tokenizer, idle: Mapping[int, str]) -> Iterator[Finding]:
    ids = [id_ for id_, finding in idle.items() if finding == UNREACHABLE]
    if ids:
        ids.sort(key=lambda id_: -len(tokenizer.piece_bytes(id_)))
        summary = f"No text can produce {len(ids):,} of the pieces."
        examples = tuple(map(tokenizer.shown_piece, ids))
        yield Finding(kind="unreachable", count=len(ids), summary=summary, examples=examples)


def junk(tokenizer: Tokenizer, counts: Sequence[int] | None) -> Iterator[Finding]:
    """Pieces that look like accidents of the training text, such as user names and markup.

    A model seldom sees them, and may answer them wildly. A piece is suspect if it is spelled
    unlike the rest of the vocabulary, and the more so if it is several words glued together:

        suspicion = (1 + seams) * sum over its distinct byte pairs ab of -log2 P(b | a)

    Each pair counts once, so a ruled line or a run of spaces is not suspect for its length.
    """
    texts = _texts(tokenizer)
    pairs = {id_: set(pairwise(text.encode())) for id_, text in texts.items()}
    of_pair = Counter(pair for its in pairs.values() for pair in its)
    of_first = Counter(first for its in pairs.values() for first, _ in its)
    bits = {pair: math.log2(of_first[pair[0]] / times) for pair, times in of_pair.items()}
    surprise = {id_: math.fsum(map(bits.__getitem__, its)) for id_, its in pairs.items()}
    suspicion = {
        id_: (1 + len(_SEAM.findall(text))) * surprise[id_]
        for id_, text in texts.items()
        if not (counts and counts[id_])
    }
    threshold = sorted(surprise.values())[int(_USUAL_SHARE * len(texts))] if texts else 0
    suspects = sorted(suspicion, key=lambda id_: -suspicion[id_])
    if ids := [id_ for id_ in suspects if suspicion[id_] > threshold]:
        among = f" of the {len(suspicion):,} that the corpus never gives" if counts else " pieces"
        advice = "" if counts else " With -f, those in use are left out."
        yield Finding(
            kind="junk",
            count=len(ids),
            summary=f"{len(ids):,}{among} are oddly spelled, and may be accidents.{advice}",
            examples=tuple(map(tokenizer.shown_piece, ids)),
        )


def _texts(tokenizer: Tokenizer) -> dict[int, str]:
    pieces = tokenizer.vocabulary.ids_of_kind(Kind.TEXT)
    return {id_: piece.decode() for piece, id_ in pieces.items() if is_utf8(piece)}
