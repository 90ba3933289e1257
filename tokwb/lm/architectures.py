"""The table of architectures. Entries load lazily, so that listing them needs no torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tokwb.errors import check_choice

if TYPE_CHECKING:
    from tokwb.lm.objective import Pretraining, Setup


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """All that the rest of the code needs to know about one value of `--arch`."""

    name: str
    build: Callable[["Setup"], "Pretraining"]
    """A new network with its loss and optimisers."""
    special_tokens: Mapping[str, str]
    """The roles that it needs, each with the token to add if the tokenizer has none for it."""
    separator: str
    """The role of the token that stands between documents."""
    is_causal: bool
    """Whether it gives a text's probability, so that its loss compares across tokenizers."""


def _gpt(setup: "Setup") -> "Pretraining":
    from tokwb.lm.gpt import Gpt

    return Gpt(setup)


def _lstm(setup: "Setup") -> "Pretraining":
    from tokwb.lm.lstm import Lstm

    return Lstm(setup)


_BOS = {"bos": "<|endoftext|>"}

ARCHITECTURES = {
    entry.name: entry
    for entry in (
        Architecture(name="gpt", build=_gpt, special_tokens=_BOS, separator="bos", is_causal=True),
        Architecture(
            name="lstm", build=_lstm, special_tokens=_BOS, separator="bos", is_causal=True
        ),
    )
}


def architecture_named(name: str) -> Architecture:
    check_choice("--arch", name, tuple(ARCHITECTURES))
    return ARCHITECTURES[name]
