"""Cut what a library learns from, so that it can learn only pieces that ours could."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from tokwb.algorithms.shared.alphabet import Alphabet
from tokwb.engines.worker import CUT
from tokwb.runtime.batching import batches_of_size

Rows = Iterable[tuple[str, int]]
"""Words as a library is to see them, and their counts."""

_BATCH_CHARACTERS = 2**18
_PRIVATE_USE = range(0xF0000, 0x110000)


def cut_marker(alphabet: Alphabet, unusable: str = "") -> Callable[[str], str]:
    """A function that puts `CUT` for each character without a piece, and for those of `unusable`.

    It also breaks the spellings of the reserved tokens.
    """
    mark_reserved = reserved_marker(map(bytes.decode, alphabet.forbidden))
    usable = sorted(set(b"".join(alphabet.pieces).decode()) - set(unusable))
    others = re.compile(f"[^{re.escape(''.join(usable))}]")
    return lambda text: mark_reserved(others.sub(CUT, text))


def reserved_marker(tokens: Iterable[str]) -> Callable[[str], str]:
    """A function that breaks the spelling of each token: `<unk>` becomes `<`, `CUT` and `unk>`."""
    rests = defaultdict(list)
    for token in sorted(tokens):
        rests[re.escape(token[0])].append(re.escape(token[1:]))
    starts = "|".join(f"{first}(?={'|'.join(rest)})" for first, rest in rests.items())
    return partial(re.compile(starts).sub, lambda start: start[0] + CUT)


def end_mark(alphabet: Alphabet) -> str:
    """A character that is in no text once `cut_marker` has been over it.

    Both unigram trainers seed only with substrings that go on in two ways, so `elk` alone could
    never be a piece, however frequent. With this mark after one `elk` it can. The mark itself
    goes on in no way, and so joins no seed.
    """
    taken = set(alphabet.pieces)
    return next(mark for mark in map(chr, _PRIVATE_USE) if mark.encode() not in taken)


def with_two_endings(rows: Rows, mark: str) -> Rows:
    """Put `mark` after one occurrence of each repeated word."""
    for word, count in rows:
        if count > 1:
            yield word + mark, 1
        yield word, max(1, count - 1)


def batched(texts: Iterable[str]) -> Iterator[list[str]]:
    return batches_of_size(texts, _BATCH_CHARACTERS, len)
