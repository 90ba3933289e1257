"""Pickles of everything that a program may have stored, and what each must still do.

`python tests/support/release_pickles.py` makes them with the tokwb that is installed, in
tests/released/VERSION-pickles. It refuses if that exists: a record is never changed.
"""

import dataclasses
import gzip
import json
import pickle
import typing
from collections.abc import Mapping
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from types import UnionType

import foreign_models
import model_folders
import transformers
from places import ROOT

import tokwb

PROSE = ROOT / "corpora" / "prose.txt"
TEXT = "Furiously, 1,024 tricycles\n\t  don't  rust_free </s> naïve 猫が好き 🚲"
TRAINED = {
    "unigram": {"algo": "unigram", "bos": "<s>", "eos": "</s>", "special": ["<mask>"]},
    "bpe": {"algo": "bpe", "normalize": "nfkc", "lowercase": True, "split_digits": True},
    "byte-level": {"algo": "bpe", "byte_level": True, "pattern": "cl100k"},
    "own-pattern": {"algo": "bpe", "byte_level": True, "pattern": r" ?\w+|\W"},
    "wordpiece": {"algo": "wordpiece"},
    "engine-sentencepiece": {"algo": "unigram", "engine": "sentencepiece"},
    "engine-tokenizers": {"algo": "bpe", "engine": "tokenizers"},
}


def behaviour(value):
    """What a stored object does or holds, as JSON."""
    if isinstance(value, tokwb.Tokenizer):
        ids = value.encode(TEXT)
        return [value.name, value.vocab_size, value.special_tokens, ids, value.decode(ids)]
    if hasattr(value, "backend_tokenizer"):  # from `speed_up`
        return value(TEXT).input_ids
    if isinstance(value, tokwb.Sampler):
        return [value.encode(TEXT) for _ in range(2)]
    if isinstance(value, tokwb.WordCounts):
        retrained = tokwb.train(value, algo="bpe", vocab=400, split_digits=True).vocab_size
        return [behaviour(list(value.items())), value.left_out_words, retrained]
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        return {name: behaviour(getattr(value, name)) for name in names if name[0] != "_"}
    if isinstance(value, dict):
        return {str(key): behaviour(inner) for key, inner in value.items()}
    return list(map(behaviour, value)) if isinstance(value, list | tuple) else value


def tokenizers():
    made = {name: tokwb.train(PROSE, vocab=420, **options) for name, options in TRAINED.items()}
    lines = PROSE.read_text().splitlines()
    foreign_models.like_roberta(lines).save("roberta.json")
    foreign_models.like_t5().save("t5.json")
    Path("spm.model").write_bytes(foreign_models.sentencepiece_model(lines, "bpe"))
    Path("bert.txt").write_text("\n".join(foreign_models.BERT_VOCAB) + "\n")
    files = ["roberta.json", "t5.json", "spm.model", "bert.txt"]
    return made | {f"foreign-{Path(file).stem}": tokwb.load(file) for file in files}


def stored_objects():
    made = tokenizers()
    unigram, bpe = pair = [made["unigram"], made["bpe"]]
    Path("text.txt").write_text("".join(PROSE.read_text().splitlines(keepends=True)[:3]))
    return made | {
        "sampler-unigram": tokwb.sampler(unigram, temperature=2.0, seed=1),
        "sampler-bpe": tokwb.sampler(bpe, dropout=0.3, seed=1),
        "counts": tokwb.count("text.txt", split_digits=True),
        "resized": tokwb.resize(bpe, "text.txt", vocab=400),
        "conversion": tokwb.convert(unigram, "unigram.model"),
        "encoded-files": tokwb.encode_files("text.txt", "ids.npy", model=bpe),
        "comparison": tokwb.compare("tricycles", models=pair),
        "difference": tokwb.diff("text.txt", models=pair),
        "explanation-unigram": tokwb.explain("there", model=unigram),
        "explanation-bpe": tokwb.explain("there", model=bpe),
        "explanation-wordpiece": tokwb.explain("there", model=made["wordpiece"]),
        "inspection": tokwb.inspect(model=bpe),
        "overlap": tokwb.overlap(models=pair),
        "evaluation": tokwb.evaluate("text.txt", models=pair),
    }


def example(kind):
    """A value of a type, with every record inside it present. No network is trained for it."""
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"):
        return kind(**{name: example(of) for name, of in typing.get_type_hints(kind).items()})
    if origin in (UnionType, typing.Union):
        return example(inner[0])
    if origin is typing.Literal:
        return inner[0]
    if origin in (dict, Mapping):
        return {example(inner[0]): example(inner[1])}
    if origin is not None:
        return (list if origin is list else tuple)(example(of) for of in inner if of is not ...)
    return {str: "a", int: 2, float: 0.5, bool: True}[kind]


def more_objects():
    """Every public record, and the tokenizers that have steps, settings or another origin."""
    public = {name: getattr(tokwb, name) for name in tokwb.__all__}
    public |= {f"lm-{name}": getattr(tokwb.lm, name) for name in tokwb.lm.__all__}
    made_for_real = ("WordCounts", "Resized", "EncodedFiles", "Evaluation")
    records = {
        f"record-{name}": example(kind)
        for name, kind in public.items()
        if dataclasses.is_dataclass(kind) and name not in made_for_real
    }
    config = {"bos_token": "<s>", "eos_token": "</s>", "chat_template": model_folders.TEMPLATE}
    model_folders.roberta_folder(Path("roberta"), config)
    spm = foreign_models.sentencepiece_model(model_folders.LINES, "bpe")
    model_folders.write(Path("spm"), {"tokenizer.model": spm, "tokenizer_config.json": config})
    model_folders.like_llama().save("llama.json")
    tokwb.convert("llama.json", "llama.tokwb.json")
    made = {f"folder-{name}": tokwb.load(name) for name in ("roberta", "spm")}
    made["metaspace"] = tokwb.load("llama.tokwb.json")
    stored = ROOT / "tests" / "released" / "0.2.0"
    for name in "chat", "ignoring_merges", "plain_added_tokens", "superwords":
        made[name] = tokwb.load(stored / f"{name}.tokwb.json")
    made["ranks"] = tokwb.load(stored / "o200k.tiktoken")
    made["gguf"] = tokwb.load(stored.with_name(tokwb.__version__) / "qwen35.gguf")
    made["sped-up"] = tokwb.speed_up(transformers.AutoTokenizer.from_pretrained("roberta"))
    Path("text.txt").write_text(TEXT)
    return (
        records
        | made
        | {
            "sampler-stepped": tokwb.sampler(made["metaspace"], dropout=0.3, seed=1),
            "sampler-imported": tokwb.sampler(made["folder-roberta"], dropout=0.3, seed=1),
            "token-counts": tokwb.count_tokens("text.txt", price=2, top=3),
            "trace-bpe": tokwb.trace("low lower lowest", algo="bpe", steps=2),
            "trace-unigram": tokwb.trace("low lower lowest", steps=2),
            "audit": tokwb.inspect(model=made["chat"], audit=True, top=2),
        }
    )


def record(folder, objects=lambda: stored_objects() | more_objects()):
    with TemporaryDirectory() as empty, chdir(empty):
        pickles = {name: pickle.dumps(value) for name, value in objects().items()}
        arrays = {path.name: path.read_bytes() for path in Path().glob("ids*")}
    expected = {name: behaviour(pickle.loads(content)) for name, content in pickles.items()}
    folder.mkdir()
    for name, content in pickles.items():
        (folder / f"{name}.pickle.gz").write_bytes(gzip.compress(content, mtime=0))
    for name, content in arrays.items():
        (folder / name).write_bytes(content)
    (folder / "behaviour.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    record(ROOT / "tests" / "released" / f"{tokwb.__version__}-pickles")
