"""Counting the tokens of a text of any length, a block at a time, with any tokenizer.

Where a block is cut off, its first tokens can differ from those of the whole text: a space may be
put first, or white space may have joined what came before. So each block B is encoded after the
last words C of the block before, and C's own tokens are taken away again:

    tokens(A + B) = tokens(A) + tokens(C + B) - tokens(C),    where A ends with C

Whatever starting in mid-text does to C is in both of the last terms, and cancels. It is exact as
long as nothing in B changes the tokens before C, and no pipeline looks that far.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, TextIO

from tokwb.errors import TokwbError
from tokwb.limits import MAX_RECORD_CHARACTERS

BLOCK_CHARACTERS = 2**16
CONTEXT_CHARACTERS = 256

# Line ends are tried first, since a piece may span the spaces between words.
_LAST_ENDS = [re.compile(rf"(?s).*\S(?={space})") for space in (r"[\r\n]", r"\s")]


class Block(NamedTuple):
    context: str
    text: str


def blocks_of(file: TextIO, name: str) -> Iterator[Block]:
    """At least one block. Their texts add up to the file."""
    context, held = "", list[str]()
    for chunk in iter(partial(file.read, BLOCK_CHARACTERS), ""):
        if cut := _last_end(chunk, len(chunk)):
            text = "".join([*held, chunk[:cut]])
            yield Block(context, text)
            context += text
            context, held = context[_last_end(context, len(context) - CONTEXT_CHARACTERS) :], []
        held.append(chunk[cut:])
        if (len(held) - 1) * BLOCK_CHARACTERS > MAX_RECORD_CHARACTERS:
            raise TokwbError(
                f"{name} has over {MAX_RECORD_CHARACTERS:,} characters with no end of a word, "
                "the limit; split it"
            )
    yield Block(context, "".join(held))


def _last_end(text: str, limit: int) -> int:
    """The last end of a line before `limit`, or else of a word; 0 if there is neither."""
    matches = (pattern.match(text, 0, max(0, limit)) for pattern in _LAST_ENDS)
    return next((match.end() for match in matches if match), 0)
