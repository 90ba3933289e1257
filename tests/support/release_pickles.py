"""Pickles of everything that a program may have stored, and what each must still do.

`python tests/support/release_pickles.py` makes them with the tokwb that is installed, in
tests/released/VERSION-pickles. It refuses if that exists: a record is never changed.
"""

import dataclasses
import gzip
import json
import pickle
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import foreign_models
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


def record(folder):
    with TemporaryDirectory() as empty, chdir(empty):
        pickles = {name: pickle.dumps(value) for name, value in stored_objects().items()}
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
