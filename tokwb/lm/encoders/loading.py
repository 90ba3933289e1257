"""A network together with the tokenizer that transformers gives its users."""

import copy
from typing import Any

import torch
import transformers

from tokwb.errors import TokwbError
from tokwb.lm.networks import Network, load_network, quiet_transformers
from tokwb.reference.libraries import library_errors
from tokwb.runtime.files import StrPath


def load_encoder(spec: StrPath, auto_class: str, **settings: Any) -> tuple[Network, Any]:
    """Load a network under one of transformers' Auto classes, and its `AutoTokenizer`.

    That, unlike a `Tokenizer`, knows which markers go around a text or a pair.
    """
    network = load_network(spec, getattr(transformers, auto_class), **settings)
    config = network.model.config
    if getattr(config, "is_encoder_decoder", False):
        raise TokwbError(f"{network.name} is an encoder with a decoder; choose one such as BERT")
    with quiet_transformers(), library_errors(f"cannot load the tokenizer of {network.name}"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            network.folder, config=config, local_files_only=True, trust_remote_code=False
        )
    return network, tokenizer


def with_new_weights(model: Any, seed: int, **settings: Any) -> Any:
    """The same network as it was before any training, but for `settings` of its config."""
    config = copy.deepcopy(model.config)
    config.update(settings)
    torch.manual_seed(seed)
    return type(model)(config).to(model.device)
