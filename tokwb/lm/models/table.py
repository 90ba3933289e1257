"""The table of architectures. Entries name their classes as strings, so listing needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from tokwb.errors import check_choice


@dataclass(frozen=True)
class Architecture:
    """All that the rest of the code needs to know about one value of `arch`."""

    objective: str
    """The class of a new network with its loss and optimisers, as `module:name` in this folder."""
    recipe: str
    """The class of its hyperparameters."""
    special_tokens: Mapping[str, str]
    """The roles that it needs, each with the token to add if the tokenizer has none for it."""
    own_model_type: str | None = None
    """The `model_type` that importing the objective registers, where transformers has none."""

    @property
    def is_causal(self) -> bool:
        """Whether it gives a text's probability, so that its loss compares across tokenizers."""
        return "bos" in self.special_tokens

    @property
    def translates(self) -> bool:
        """Whether it trains on sentence pairs, and not on running text."""
        return "eos" in self.special_tokens


ARCH_SETTING = "tokwb_arch"
"""The key under which a network's config.json has the `arch` that it was pretrained as."""

_CAUSAL = {"bos": "<|endoftext|>"}
_ENCODER = {"pad": "[PAD]", "sep": "[SEP]"}
_MASKED = _ENCODER | {"cls": "[CLS]", "mask": "[MASK]"}
_TRANSLATOR = {"eos": "</s>", "pad": "<pad>"}

ARCHITECTURES = {
    "gpt": Architecture("gpt:Gpt", "gpt:GptRecipe", _CAUSAL),
    "lstm": Architecture("lstm:Lstm", "lstm:LstmRecipe", _CAUSAL, "tokwb_lstm"),
    "bert": Architecture("bert:Bert", "bert:MaskedRecipe", _MASKED),
    "electra": Architecture("electra:Electra", "electra:ElectraRecipe", _MASKED),
    "elmo": Architecture("elmo:Elmo", "elmo:ElmoRecipe", _ENCODER, "tokwb_elmo"),
    "seq2seq": Architecture(
        "seq2seq:Seq2Seq", "seq2seq:Seq2SeqRecipe", _TRANSLATOR, "tokwb_seq2seq"
    ),
}


def architecture_named(name: str) -> Architecture:
    check_choice("`arch=`", name, tuple(ARCHITECTURES))
    return ARCHITECTURES[name]


def pretrained_as(config: Any) -> Architecture | None:
    """The architecture of a network that `train` wrote, from its config. None for any other."""
    return ARCHITECTURES.get(str(getattr(config, ARCH_SETTING, None)))


def resolve(name: str) -> Any:
    """Import the class that an entry names."""
    return resolve_name(f"{__package__}.{name}")
