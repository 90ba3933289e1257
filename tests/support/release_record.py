"""What a release promises, as data.

`python tests/support/release_record.py` records the current version in tests/released/VERSION. It
refuses if that exists: a record is never changed.
"""

import dataclasses
import hashlib
import inspect
import json
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack, get_args, get_origin

import click
import commands_page
import model_folders
from click.testing import CliRunner
from places import ROOT
from published_shapes import SHAPES

import tokwb
from tokwb.cli.main import tokwb as tokwb_group
from tokwb.formats.arrays import check_tokenizer
from tokwb.formats.loading import BUNDLED_MODELS
from tokwb.formats.shards import find_arrays
from tokwb.lm.id_blocks import stored_blocks

RELEASED = ROOT / "tests" / "released"
CORPORA = ROOT / "corpora"
TEXT = "Furiously, 1,024 tricycles\n\t  don't  rust_free <0x41> </s> naïve e\u0301 猫が好き 🚲\x00"

ROLES = {"bos": "<s>", "eos": "</s>", "pad": "<pad>", "special": ["<mask>"]}
TRAINED = {
    "unigram": ({"algo": "unigram", **ROLES}, [".model", ".tokenizer.json"]),
    "bpe": ({"algo": "bpe", "normalize": "nfkc", "lowercase": True, "split_digits": True}, []),
    "byte-level": ({"algo": "bpe", "byte_level": True, "pattern": "cl100k"}, []),
    "wordpiece": ({"algo": "wordpiece"}, [".vocab.txt"]),
    "scripts": ({"algo": "unigram", "words": "scripts", "digits": 3, "max_piece_length": 6}, []),
    "superwords": ({"algo": "bpe", "superwords": 20}, []),
    "o200k": ({"algo": "bpe", "byte_level": True, "pattern": "o200k", **ROLES}, [".tiktoken"]),
    "qwen35": ({"algo": "bpe", "byte_level": True, **ROLES}, [".gguf"]),
    "chat": ({"algo": "bpe", "chat_template": "chatml", "reserved": 2, "max_length": 64}, ["/"]),
}
IMPORTED = ["digits_and_missing_bytes", "plain_added_tokens", "ignoring_merges"]
ARRAYS = {
    "numpy.npy": {},
    "plain.bin": {},
    "megatron.idx": {},
    "llmc.bin": {"header": "llmc"},
    "shards.idx": {"shard_tokens": 200},
}
BESIDE_A_MODEL = (".tiktoken.json", ".old-ids.json")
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
    "train --vocab 400 --mix PROSE=1 -o c.tokwb.json",
    "tokens PROSE --price 1 --top 1 --over 5",
    "inspect --audit",
    "trace --algo bpe --steps 2 tricycles",
    "trace --algo unigram --steps 2 -f PROSE",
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


def array_content(path):
    """The ids and documents of stored arrays, which must still be known as their tokenizer's."""
    tokenizer, files = (
        tokwb.load(path.parent.parent / "qwen35.tokwb.json"),
        find_arrays([str(path)]),
    )
    for file in files:
        check_tokenizer(file, tokenizer.vocabulary, tokenizer.name, is_chosen=False)
    blocks = stored_blocks(files, tokenizer, 10**6)
    return digest([(block.ids.tolist(), block.offsets.tolist()) for block in blocks])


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
    public = {name: getattr(tokwb, name) for name in tokwb.__all__}
    public |= {f"lm.{name}": getattr(tokwb.lm, name) for name in tokwb.lm.__all__}
    for name, value in public.items():
        yield name
        if inspect.isfunction(value):
            yield from parameters(name, value)
        elif value is tokwb.WordCounts:
            members = ["items", "total", "left_out_words", "left_out_count"]
            yield from (f"{name}.{member}" for member in members if hasattr(value, member))
        elif dataclasses.is_dataclass(value):
            fields = (field.name for field in dataclasses.fields(value))
            yield from (f"{name}.{field}" for field in fields if not field.startswith("_"))
        elif inspect.isclass(value):
            for member, method in vars(value).items():
                if not member.startswith("_") and member != "vocabulary":
                    yield f"{name}.{member}"
                    yield from parameters(f"{name}.{member}", method) if callable(method) else ()


def command_flags():
    for context in commands_page.contexts():
        for option in context.command.params:
            if isinstance(option, click.Option):
                flags = option.opts + option.secondary_opts
                yield from (f"{context.command_path} {flag}" for flag in flags)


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
            words = [word.replace("PROSE", str(CORPORA / "prose.txt")) for word in command.split()]
            result = CliRunner().invoke(tokwb_group, [*words, "--json"], catch_exceptions=False)
            assert result.exit_code == 0, result.output
            yield from key_paths(json.loads(result.stdout), f"tokwb {words[0]} --json ")


def interface():
    return {*library_names(), *command_flags(), *json_keys()}


def record_imported(folder, lines):
    with TemporaryDirectory() as scratch:
        for shape in IMPORTED:
            library = SHAPES[shape](lines)
            library.normalizer = None  # under NFC, an added token of letters would not import
            library.save(f"{scratch}/tokenizer.json")
            tokwb.convert(f"{scratch}/tokenizer.json", folder / f"{shape}.tokwb.json")
        config = {"bos_token": "<s>", "eos_token": "</s>", "add_bos_token": True}
        model_folders.roberta_folder(Path(scratch, "roberta"), config)
        tokwb.convert(f"{scratch}/roberta", folder / "with_settings.tokwb.json")


def record_arrays(folder, lines):
    (folder / "arrays").mkdir()
    with TemporaryDirectory() as scratch:
        (text := Path(scratch, "text.txt")).write_text("\n".join(lines[:6]), "utf-8")
        for name, options in ARRAYS.items():
            model = folder / "qwen35.tokwb.json"
            tokwb.encode_files(text, folder / "arrays" / name, model=model, eos=True, **options)
    return {name: array_content(folder / "arrays" / name) for name in ARRAYS}


def record(folder):
    folder.mkdir(parents=True)
    corpus = [CORPORA / "prose.txt", CORPORA / "scripts.txt"]
    tokwb.save_counts(tokwb.count(corpus[1]), folder / "scripts.counts.tsv")
    tokwb.save_counts(tokwb.count(corpus[1], words="spaces"), folder / "spaces.counts.tsv")
    for name, (options, exports) in TRAINED.items():
        tokenizer = tokwb.train(corpus[0], vocab=420, **options)
        for suffix in [".tokwb.json", *exports]:
            tokenizer.save(folder / f"{name}{suffix}")
    record_imported(folder, lines := corpus[0].read_text("utf-8").splitlines())
    grown = ["resize", "-m", str(folder / "bpe.tokwb.json"), "--vocab", "430", str(corpus[1])]
    tokwb_group.main([*grown, "-q", "-o", str(folder / "grown.tokwb.json")], standalone_mode=False)
    models = (path for path in sorted(folder.iterdir()) if not path.name.endswith(BESIDE_A_MODEL))
    expected = {
        "files": {path.name: content(path) for path in models},
        "arrays": record_arrays(folder, lines),
        "bundled": {name: bundled(name) for name in BUNDLED_MODELS},
    }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
    (folder / "interface.txt").write_text("\n".join(sorted(interface())) + "\n")


if __name__ == "__main__":
    record(RELEASED / tokwb.__version__)
