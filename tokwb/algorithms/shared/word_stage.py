"""A superword vocabulary without its phrases: the first stage of `kernel/_phrase_encoder.py`."""

from array import array
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from tokwb.text.counts import Words


class WordStage(NamedTuple):
    new_segmenter: Callable[[], Any]
    pieces: list[bytes]
    """Those that it can produce."""
    later_pieces: list[bytes]
    """Those that only the whole vocabulary can: the phrases, and whatever else came with them."""


def split_each(segmenter: Any, words: list[bytes]) -> list["array[int]"]:
    """The ids of each word. All must be valid UTF-8."""
    text, ends, _ = Words.of(words, ())
    found, id_ends = segmenter.segment_each(text, ends)
    ids = array("i", found)
    return [ids[start:end] for start, end in pairwise([0, *array("q", id_ends)])]
