"""`tokwb.encode`, `tokwb.segment` and `tokwb.decode`: one call, with no tokenizer to hold."""

from collections.abc import Iterable

from tokwb.api.loading import DEFAULT_MODEL, Model, load


def encode(
    text: str,
    *,
    model: Model = DEFAULT_MODEL,
    bos: bool = False,
    eos: bool = False,
    prefix_space: bool = True,
    allow_special: bool = False,
) -> list[int]:
    """The ids of `text`. A model file is read on every call, so `load` it once for a loop."""
    return load(model).encode(
        text, bos=bos, eos=eos, prefix_space=prefix_space, allow_special=allow_special
    )


def segment(
    text: str,
    *,
    model: Model = DEFAULT_MODEL,
    bos: bool = False,
    eos: bool = False,
    prefix_space: bool = True,
    allow_special: bool = False,
) -> list[str]:
    """The pieces of `text`, with `_` at each word start: `['_fur', 'ious', 'ly']`."""
    return load(model).segment(
        text, bos=bos, eos=eos, prefix_space=prefix_space, allow_special=allow_special
    )


def decode(
    ids: Iterable[int],
    *,
    model: Model = DEFAULT_MODEL,
    skip_special: bool = False,
    prefix_space: bool = True,
) -> str:
    """The text of `ids`."""
    return load(model).decode(ids, skip_special=skip_special, prefix_space=prefix_space)
