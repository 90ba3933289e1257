"""Pieces that hold an id and do no work.

A piece is called unreachable only when its own text shows why, and `encode` cannot be made to
give it. One that only a foreign library's normaliser or word rule keeps out may be missed.
"""

from collections.abc import Iterator, Sequence

from tokwb.algorithms.record import Explaining
from tokwb.algorithms.table import algorithm_of
from tokwb.text.normalizing import normalize
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind, is_utf8

UNREACHABLE, INTERMEDIATE, UNUSED = FINDINGS = ("unreachable", "intermediate", "unused")

_NEVER_IN_UTF8 = frozenset([0xC0, 0xC1, *range(0xF5, 0x100)])


def idle_pieces(tokenizer: Tokenizer, counts: Sequence[int] | None) -> dict[int, str]:
    """The finding for each id that has one. Without `counts` only the unreachable are found."""
    vocabulary = tokenizer.vocabulary
    gaps = (id_ for id_, kind in enumerate(vocabulary.kinds) if kind is Kind.UNUSED)
    findings = dict.fromkeys(gaps, UNREACHABLE)
    load_reasons = algorithm_of(vocabulary.algo).explaining
    if reasons := load_reasons() if load_reasons else None:
        findings |= dict.fromkeys(_unreachable(tokenizer, reasons), UNREACHABLE)
    if counts is None:
        return findings
    text_ids = vocabulary.ids_of_kind(Kind.TEXT).values()
    used = [id_ for id_ in text_ids if counts[id_]]
    steps = reasons.steps_towards(used, vocabulary) if reasons and reasons.steps_towards else ()
    idle = {id_: INTERMEDIATE if id_ in steps else UNUSED for id_ in text_ids if not counts[id_]}
    return idle | {id_: finding for id_, finding in findings.items() if not counts[id_]}


def _unreachable(tokenizer: Tokenizer, reasons: Explaining) -> Iterator[int]:
    vocabulary = tokenizer.vocabulary
    is_blocked = reasons.obstacle(vocabulary)
    lead = reasons.word_to_continue(tokenizer) if reasons.word_to_continue else ""
    for piece, id_ in vocabulary.ids_of_kind(Kind.TEXT).items():
        if not is_utf8(piece):
            if is_blocked(id_) or not _NEVER_IN_UTF8.isdisjoint(piece):
                yield id_
        elif not _is_produced(id_, text := piece.decode(), lead, tokenizer) and (
            is_blocked(id_) or normalize(text, vocabulary.rules) != text
        ):
            yield id_


def _is_produced(id_: int, text: str, lead: str, tokenizer: Tokenizer) -> bool:
    """Whether `text` gives the id, after `lead` or as a text by itself."""
    if id_ in tokenizer.encode(lead + text, prefix_space=bool(lead)):
        return True
    return id_ in tokenizer.encode(text.removeprefix(" "))
