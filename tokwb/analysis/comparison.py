"""Several tokenizers on one text."""

from collections.abc import Mapping
from dataclasses import dataclass

from tokwb.analysis.models import Models, load_named
from tokwb.api.loading import BUNDLED_MODELS
from tokwb.errors import TokwbError
from tokwb.limits import MAX_COMPARE_CHARACTERS
from tokwb.text.normalizing import check_text
from tokwb.tokenizer.protocol import Span, Tokenizer


@dataclass(frozen=True, kw_only=True)
class Segmentation:
    """What one model makes of a text. Each tuple has one entry for each token."""

    name: str
    pieces: tuple[str, ...]
    """In the shown notation."""
    ids: tuple[int, ...]
    spans: tuple[Span, ...]
    kinds: tuple[str, ...]
    """`text`, `byte`, `unknown` or `special`."""
    round_trips: bool
    """Whether the ids decode to exactly the text."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    text: str
    models: tuple[Segmentation, ...]


def compare(text: str, *, models: Models = BUNDLED_MODELS) -> Comparison:
    """How each of `models` splits `text`."""
    return compare_named(text, load_named(models))


def compare_named(text: str, tokenizers: Mapping[str, Tokenizer]) -> Comparison:
    check_text(text)
    if len(text) > MAX_COMPARE_CHARACTERS:
        raise TokwbError(
            f"a text of {len(text):,} characters is too long to compare; the limit is "
            f"{MAX_COMPARE_CHARACTERS:,}. Give a part of it, or use diff on the whole"
        )
    rows = (_segmentation(text, name, tokenizer) for name, tokenizer in tokenizers.items())
    return Comparison(text=text, models=tuple(rows))


def _segmentation(text: str, name: str, tokenizer: Tokenizer) -> Segmentation:
    ids = tokenizer.encode(text)
    return Segmentation(
        name=name,
        pieces=tuple(map(tokenizer.shown_piece, ids)),
        ids=tuple(ids),
        spans=tuple(tokenizer.spans(text)),
        kinds=tuple(tokenizer.vocabulary.kinds[id_].value for id_ in ids),
        round_trips=tokenizer.decode(ids) == text,
    )
