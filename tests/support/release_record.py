"""What a release promises, as data. `python tests/release_record.py` records the current version.

It writes tests/released/VERSION, and refuses if that exists: a record is never changed.
"""

import dataclasses
import hashlib
import inspect
import json
from contextlib import chdir
from tempfile import TemporaryDirectory
from typing import Unpack, get_args, get_origin

import click
from click.testing import CliRunner
from places import ROOT

import tokwb
from tokwb.api.loading import BUNDLED_MODELS
from tokwb.cli.main import tokwb as tokwb_group

RELEASED = ROOT / "tests" / "released"
CORPORA = ROOT / "corpora"
TEXT = "Furiously, 1,024 tricycles\n\t  don't  rust_free <0x41> </s> naïve e\u0301 猫が好き 🚲\x00"

ROLES = {"bos": "<s>", "eos": "</s>", "pad": "<pad>", "special": ["<mask>"]}
TRAINED = {
    "unigram": ({"algo": "unigram", **ROLES}, [".model", ".tokenizer.json"]),
    "bpe": ({"algo": "bpe", "normalize": "nfkc", "lowercase": True, "split_digits": True}, []),
    "byte-level": ({"algo": "bpe", "byte_level": True, "pattern": "cl100k"}, []),
    "wordpiece": ({"algo": "wordpiece"}, [".vocab.txt"]),
}
JSON_COMMANDS = [
    "train PROSE --vocab 400 -o a.tokwb.json",
    "count PROSE -o a.counts.tsv",
    "segment tricycles",
    "encode tricycles",
    "encode -f PROSE -o a.npy",
    "decode 400",
    "compare tricycles",
    "diff PROSE",
    "explain tricycles",
    "explain tricycles -m en-bpe-20k",
    "inspect -f PROSE",
    "inspect -m en-bpe-20k -m en-unigram-20k",
    "eval PROSE --lm-train PROSE",
    "convert -m en-bpe-20k -o a.model",
    "resize -m en-bpe-20k --vocab 400 PROSE -o b.tokwb.json",
]


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def behaviour(model):
    tokenizer = tokwb.load(model)
    return {
        "ids": tokenizer.encode(TEXT),
        "pieces": digest([tokenizer.piece_bytes(id_).hex() for id_ in range(tokenizer.vocab_size)]),
        "special_tokens": tokenizer.special_tokens,
        "roles": [tokenizer.bos_id, tokenizer.eos_id, tokenizer.pad_id],
    }


def content(path):
    if ".counts.tsv" in path.name:
        return digest(list(tokwb.count(path).items()))
    return behaviour(path)


def bundled(name):
    """Scores and merges are too many for one text to show, so the model is held whole."""
    vocabulary = tokwb.load(name).vocabulary
    return behaviour(name) | {"order": digest([vocabulary.scores, vocabulary.merges])}


def parameters(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = f" at {position}" * (parameter.kind is parameter.POSITIONAL_OR_KEYWORD)
        if get_origin(parameter.annotation) is Unpack:
            (keywords,) = get_args(parameter.annotation)
            yield from (f"{name}({keyword})" for keyword in keywords.__annotations__)
        else:
            yield f"{name}({parameter.name}{place})"


def library_names():
    for name in tokwb.__all__:
        yield name
        value = getattr(tokwb, name)
        if inspect.isfunction(value):
            yield from parameters(name, value)
        elif value is tokwb.WordCounts:
            public = ["items", "total", "left_out_words", "left_out_count"]
            yield from (f"{name}.{member}" for member in public if hasattr(value, member))
        elif dataclasses.is_dataclass(value):
            fields = (field.name for field in dataclasses.fields(value))
            yield from (f"{name}.{field}" for field in fields if not field.startswith("_"))
        elif inspect.isclass(value):
            for member, method in vars(value).items():
                if not member.startswith("_") and member != "vocabulary":
                    yield f"{name}.{member}"
                    yield from parameters(f"{name}.{member}", method) if callable(method) else ()


def command_flags():
    context = click.Context(tokwb_group)
    for name in tokwb_group.list_commands(context):
        for option in tokwb_group.get_command(context, name).params:
            if isinstance(option, click.Option):
                yield from (f"tokwb {name} {flag}" for flag in option.opts + option.secondary_opts)


def key_paths(value, path):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from key_paths(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from key_paths(inner, f"{path}[]")


def json_keys():
    with TemporaryDirectory() as empty, chdir(empty):
        for command in JSON_COMMANDS:
            words = [str(CORPORA / "prose.txt") if w == "PROSE" else w for w in command.split()]
            result = CliRunner().invoke(tokwb_group, [*words, "--json"], catch_exceptions=False)
            assert result.exit_code == 0, result.output
            yield from key_paths(json.loads(result.stdout), f"tokwb {words[0]} --json ")


def interface():
    return {*library_names(), *command_flags(), *json_keys()}


def record(folder):
    folder.mkdir(parents=True)
    corpus = [CORPORA / "prose.txt", CORPORA / "scripts.txt"]
    tokwb.save_counts(tokwb.count(corpus[1]), folder / "scripts.counts.tsv")
    for name, (options, exports) in TRAINED.items():
        tokenizer = tokwb.train(corpus[0], vocab=420, **options)
        for suffix in [".tokwb.json", *exports]:
            tokenizer.save(folder / f"{name}{suffix}")
    expected = {
        "files": {path.name: content(path) for path in sorted(folder.iterdir())},
        "bundled": {name: bundled(name) for name in BUNDLED_MODELS},
    }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
    (folder / "interface.txt").write_text("\n".join(sorted(interface())) + "\n")


if __name__ == "__main__":
    record(RELEASED / tokwb.__version__)
