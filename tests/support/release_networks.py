"""A small network of each architecture, as a release stores it.

`python tests/support/release_networks.py` records them in tests/released/VERSION-networks.
"""

import json
from dataclasses import replace

import torch
from release_record import RELEASED
from toy_networks import PROSE, TOY, toy_tokenizer

import tokwb
from tokwb.lm.networks import load_network

ARCHITECTURES = ("gpt", "lstm", "bert", "electra", "elmo", "seq2seq")


@torch.no_grad()
def behaviour(folder):
    """The ids of a text, and some of the hidden states that the network gives for them."""
    network = load_network(folder, device="cpu")
    ids = network.tokenizer.encode("the old bridge")
    inputs = {"input_ids": torch.tensor([ids])}
    if network.model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = inputs["input_ids"]
    outputs = network.model.base_model(**inputs)[0]
    return {"ids": ids, "outputs": outputs.flatten()[:: outputs.numel() // 4].tolist()}


def record(folder):
    folder.mkdir()
    settings = {"model": toy_tokenizer(), "size": replace(TOY, width=16), "device": "cpu"}
    for arch in ARCHITECTURES:
        files = f"{PROSE}={PROSE}" if arch == "seq2seq" else PROSE
        tokwb.lm.train(files, folder / arch, arch=arch, train_bytes=20_000, **settings)
    expected = {arch: behaviour(folder / arch) for arch in ARCHITECTURES}
    (folder / "behaviour.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    record(RELEASED / f"{tokwb.__version__}-networks")
