"""From the offsets that `tokenizers` reports to spans by our rules."""

from itertools import groupby

from tokwb.tokenizer.protocol import Span
from tokwb.vocabulary import Kind, Vocabulary


def spans_of_offsets(
    text: str, ids: list[int], offsets: list[Span], vocabulary: Vocabulary
) -> list[Span]:
    """An added space has no width, and a real one belongs to the piece that starts with it."""
    spans = _bytes_apart(ids, offsets, vocabulary)
    covered = 0
    for place, (id_, (start, end)) in enumerate(zip(ids, spans, strict=True)):
        piece = vocabulary.pieces[id_]
        # The library places a space that it added on the character that follows.
        if piece == b" " and place + 1 < len(spans) and spans[place + 1][0] == start:
            end = start
        if piece.startswith(b" ") and start > covered and text[start - 1].isspace():
            start -= 1
        spans[place], covered = (start, end), max(covered, end)
    return spans


def _bytes_apart(ids: list[int], offsets: list[Span], vocabulary: Vocabulary) -> list[Span]:
    """Unigram gives all the bytes of a run of unknown characters the span of the whole run."""
    spans: list[Span] = []
    for (start, end), group in groupby(zip(offsets, ids, strict=True), lambda token: token[0]):
        run = [id_ for _, id_ in group]
        text = b"".join(vocabulary.pieces[id_] for id_ in run).decode(errors="ignore")
        only_bytes = all(vocabulary.kinds[id_] is Kind.BYTE for id_ in run)
        if only_bytes and (len(text), len(text.encode())) == (end - start, len(run)):
            spans += [(at, at + 1) for at, char in enumerate(text, start) for _ in char.encode()]
        else:
            spans += [(start, end)] * len(run)
    return spans
