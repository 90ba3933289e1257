"""Folders in the shapes that published models have, small enough to build in a test."""

import json

from foreign_models import like_roberta
from places import ROOT
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

LINES = (ROOT / "corpora" / "prose.txt").read_text("utf-8").splitlines()
TEMPLATE = "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>\n{% endfor %}"
CHAT = [{"role": "user", "content": "the sun"}, {"role": "assistant", "content": " is far"}]


def write(folder, files):
    """`files` maps a path inside `folder` to bytes, text, a tokenizer, or what JSON can hold."""
    for name, content in files.items():
        if isinstance(content, Tokenizer):
            content = content.to_str()
        elif not isinstance(content, str | bytes):
            content = json.dumps(content)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def roberta_folder(folder, config=None, **more):
    """As on the hub: only the network's config.json says which class it is."""
    files = {"tokenizer.json": like_roberta(LINES), "config.json": {"model_type": "roberta"}}
    library = files["tokenizer.json"]
    library.add_special_tokens(["<unk>", "<pad>"])
    return write(folder, files | ({"tokenizer_config.json": config} if config else {}) | more)


def like_llama(prepend_scheme="first"):
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    tokens += [*"▁user", "us", "er", "user", "▁user", "▁▁"]
    merges = [("u", "s"), ("e", "r"), ("us", "er"), ("▁", "user"), ("▁", "▁")]
    ids = {token: id_ for id_, token in enumerate(tokens)}
    library = Tokenizer(models.BPE(ids, merges, unk_token="<unk>", byte_fallback=True))
    library.add_special_tokens(tokens[:3])
    library.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=prepend_scheme, split=False)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    library.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    return library
