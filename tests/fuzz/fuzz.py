"""Feed damaged files to the commands, and odd text to the kernels. `run` builds and starts this.

A finding is a traceback, a crash, a case that takes over a minute, or text that does not come back.
Each case is made from its number alone, so `--seed N --cases 1` repeats it.

The targets, for `--only`:

    models     damaged *.tokwb.json, tokenizer.json, .model and vocab.txt files
    tables     damaged counts, word lists, JSON Lines, shown pieces, ids and gold
    corpora    damaged JSON, CSV, TSV, Parquet, Arrow, tar, zip and compressed files
    arrays     damaged ids, indexes and records, in NumPy's, Megatron's and llm.c's layouts
    chats      damaged conversations and chat templates
    words      odd and damaged lists for `--add-words`, whose words must become one token each
    weights    damaged safetensors, for `inspect --audit --weights`
    gguf       damaged GGUF files
    kernels    odd text for training, resizing, encoding, sampling and decoding, by every algorithm
    published  random tokenizer.json and .model files, whose ids must be their library's

`run` works in a temporary folder, or in TOKWB_FUZZ_FOLDER.
"""

import argparse
import faulthandler
import io
import itertools
import json
import os
import random
import re
import shutil
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import pyarrow.ipc
import pyarrow.parquet
import safetensors.numpy
import sentencepiece
import tokenizers
from click.testing import CliRunner

import tokwb
from tokwb.algorithms.shared.phrases import split_each
from tokwb.algorithms.unigram.objectives import OBJECTIVES
from tokwb.cli.main import tokwb as command_line
from tokwb.formats.arrays import StoredArray, check_tokenizer, id_type
from tokwb.formats.foreign import reference_ids
from tokwb.formats.gguf.header import Entry, read_header, write_file
from tokwb.formats.libraries import library_errors
from tokwb.formats.sentencepiece import tokenizer as sentencepiece_files
from tokwb.formats.shards import find_arrays
from tokwb.limits import MAX_TEMPERATURE, MIN_TEMPERATURE
from tokwb.runtime import files as model_files
from tokwb.runtime.streams import COMPRESSORS
from tokwb.text import chat_templates
from tokwb.text.normalizing import normalize
from tokwb.text.patterns import NAMED_PATTERNS
from tokwb.tokenizer.pretokenizing import AnyPatternTokenizer

sys.path.append(str(Path(__file__).parents[1] / "formats" / "huggingface"))
running, word_cutting = map(import_module, ["test_running", "test_word_cutting"])
sentencepiece_files.LEAST_CHARACTERS = 0  # or the library would encode all these short texts
chat_templates._limit_memory = id  # the sanitizer reserves terabytes of addresses
model_files.MAX_MODEL_FILE_BYTES = 2**23  # each read reserves this much, which the sanitizer marks

CORPORA = Path(__file__).parents[2] / "corpora"
TEXT = "The ferry's  2024 語😀 a_b <s>\te\u0301"
FRAGMENTS = [
    *"ab  \t\n\r_\\<>#,.'-19é語😀\x00\x1b\x85\u0301\u200d\u2028\u2581\ufeff\U0010ffffΣİﬁ",
    *[
        "<s>",
        "<0x41>",
        "<unk>",
        "[UNK]",
        "##",
        " @@",
        "'s",
        "\\u",
        "the",
        "a" * 17,
        "語" * 40,
        " " * 33,
    ],
]
VALUES = [None, True, 0, -1, 1, 256, 2**31, 2**64, 1e308, float("nan"), "", "a", "\ud800", [], {}]
VALUES += [[[0, 300, 300]], "text", "special", "byte", "unknown", "bpe", "unigram", "bert", "("]
TRAININGS = {
    "bpe": {"algo": "bpe"},
    "unigram": {"algo": "unigram"},
    "wordpiece": {"algo": "wordpiece"},
    "bytes": {"algo": "bpe", "byte_level": True},
}
loaded = cache(tokwb.load)


def odd_text(rng, most=60):
    text = "".join(rng.choices(rng.sample(FRAGMENTS, 6), k=rng.randrange(most)))
    return text * rng.choice([1] * 20 + [70])


def damage_bytes(rng, content):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(content) + 1)
        other = rng.randrange(len(content) + 1)
        content[at : at + rng.choice([0, 1, 1, 4, 40])] = rng.choice(
            [b"", rng.randbytes(1), rng.choice(FRAGMENTS).encode(), content[other : other + 30]]
        )
    return bytes(content[: rng.choice([None] * 9 + [rng.randrange(len(content) + 1)])])


def damage_json(rng, content):
    """Change one value, so that the file gets past the JSON parser."""
    node = document = json.loads(content)
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9):
            break
        node = node[key]
    if rng.random() < 0.15:
        del node[key]
    else:
        node[key] = rng.choice([*VALUES, odd_text(rng, 4), rng.randrange(600)])
    return json.dumps(document).encode()


def damage_gguf(rng, content):
    """Change one value, or a few bytes in place, so that the lengths in the header still hold."""
    if rng.random() < 0.3:
        at = rng.randrange(rng.choice([200, len(content)]))
        return content[:at] + rng.randbytes(size := rng.choice([1, 1, 4])) + content[at + size :]
    header = read_header(io.BytesIO(content))
    key = rng.choice([key for key in header.entries if key.startswith("tokenizer.")])
    value, choice = header.entries[key].value, rng.random()
    others = [True, 0, 7, 2**32 - 1, "", "t5", "gemma4", "tekken", ["a"], [1], [float("nan")]]
    if choice < 0.1:
        del header.entries[key]
    elif choice < 0.8 and isinstance(value, list):
        items = {
            str: ["", " ", "<0x41>", "[PAD479]", rng.choice(value), odd_text(rng, 4)],
            int: range(-1, 8),
            float: [0.0, 1e38, float("nan"), float("-inf")],
        }
        value[rng.randrange(len(value))] = rng.choice(items[type(value[0])])
    else:
        header.entries[key] = Entry.of(rng.choice(others))
    write_file("changed.gguf", header, {})
    return Path("changed.gguf").read_bytes()


def run(*arguments):
    result = CliRunner().invoke(command_line, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code in (0, 1), result.output
    assert not re.search("[\x00\x1b]", result.stderr), result.stderr
    return result.exit_code == 0


def make_samples():
    samples = {}
    for name, options in TRAININGS.items():
        corpus = [CORPORA / "prose.txt", CORPORA / "scripts.txt"]
        tokenizer = tokwb.train(corpus, vocab=480, eos="</s>", **options)
        for suffix in (".tokwb.json", ".tokenizer.json", ".model", ".txt", ".gguf"):
            with suppress(tokwb.TokwbError):  # not every format holds every model
                tokenizer.save(name + suffix)
                samples[name + suffix] = Path(name + suffix).read_bytes()
    for model in ("t5", "bert"):  # which we read, and do not write from what we train
        header = read_header(io.BytesIO(samples["bpe.gguf"]))
        header.entries["tokenizer.ggml.model"] = Entry.of(model)
        write_file(f"{model}.gguf", header, {})
        samples[f"{model}.gguf"] = Path(f"{model}.gguf").read_bytes()
    tokwb.save_counts(tokwb.count(CORPORA / "scripts.txt"), "sample.counts.tsv")
    Path("corpus.txt").write_text(TEXT, "utf-8")
    return samples


def fuzz_models(rng, samples):
    name = rng.choice(list(samples))
    damage = damage_json if name.endswith(".json") and rng.random() < 0.8 else damage_bytes
    if name.endswith(".gguf") and rng.random() < 0.9:
        damage = damage_gguf
    path = Path("damaged-" + name)
    path.write_bytes(damage(rng, samples[name]))
    if run("segment", "-m", path, TEXT):
        run("compare", "-m", path, "-m", name, TEXT)
        run("decode", "-m", path, *rng.choices(range(480), k=9))
        run("explain", "-m", path, "ferry語")
        run("inspect", "-m", path, "-f", "corpus.txt")
        run("segment", "-m", path, rng.choice(["--dropout", "--temperature"]), 0.5, TEXT)
        if rng.random() < 0.1:
            size = rng.randrange(400, 520)
            run("resize", "-m", path, "--vocab", size, "corpus.txt", "-o", "out.tokwb.json")
        if rng.random() < 0.1:
            outputs = ["out.tokwb.json", "out.json", "out.model", "out.gguf"]
            run("convert", "-m", path, "-o", rng.choice(outputs))


def fuzz_gguf(rng, samples):
    fuzz_models(rng, {name: content for name, content in samples.items() if name.endswith(".gguf")})


def fuzz_tables(rng, _):
    model = ["-m", "unigram.tokwb.json"]
    gold = "unkind\tun @@kind\t010\nboats\tboat @@s\t100\nferryman\tferry man\n"
    name, content, arguments = rng.choice(
        [
            ("a.counts.tsv", Path("sample.counts.tsv").read_text("utf-8")[:600], ["count"]),
            ("list.tsv", "an elk\t700\n語\t3\n", ["count", "--counts"]),
            ("a.jsonl", '{"text": "a\\u00e9 b", "id": 1}\n{"text": ""}\n', ["count"]),
            ("pieces", "_a \\_ \\u200b <0xE7> \\<s> </s>\n", ["decode", *model, "--pieces", "-f"]),
            ("ids", '1 300 44\n[5, 6]\n{"ids": [7]}\n', ["decode", *model, "-f"]),
            ("gold.tsv", gold, ["eval", *model, "corpus.txt", "--gold"]),
        ]
    )
    Path(name).write_bytes(damage_bytes(rng, content.encode()))
    run(*arguments, name)


@cache
def corpus_samples():
    """Each kind of corpus file by its name, with text at the field `a.text` or `text`."""
    rows = [{"text": text, "a": [{"text": text}]} for text in (TEXT, "", 'say "a",\nb')]
    table, lines = pyarrow.Table.from_pylist(rows), "\n".join(map(json.dumps, rows)).encode()
    folder = Path("records")
    folder.mkdir(exist_ok=True)
    pyarrow.parquet.write_table(table, folder / "c.parquet")
    for name, writer in {
        "c.arrow": pyarrow.ipc.new_stream,
        "c.feather": pyarrow.ipc.new_file,
    }.items():
        with writer(folder / name, table.schema) as file:
            file.write_table(table)
    (folder / "array.json").write_text(json.dumps(rows, indent=1))
    (folder / "lines.json").write_bytes(lines)
    (folder / "c.csv").write_text('id;text\n1;"a ""b""\nc"\n2;d\n')
    (folder / "c.tsv").write_text("text\tid\na b\t1\n")
    for suffix, module in COMPRESSORS.items():
        (folder / f"c.json{suffix}").write_bytes(import_module(module).compress(lines) * 2)
    packed = [shutil.make_archive("c", kind, folder) for kind in ("zip", "tar", "gztar")]
    return {
        path.name: path.read_bytes() for path in sorted([*folder.iterdir(), *map(Path, packed)])
    }


def fuzz_corpora(rng, _):
    name, content = rng.choice(list(corpus_samples().items()))
    if rng.random() < 0.5:
        content = damage_bytes(rng, content)
    else:  # most binary formats notice a change of length at once
        content = bytearray(content)
        content[rng.randrange(len(content))] = rng.randrange(256)
    Path("damaged-" + name).write_bytes(content)
    flags = rng.choice([[], ["--skip-bad"], ["--field", "a.text"], ["--format", "json"]])
    run(
        *rng.choice([["count"], ["encode", "-m", "bpe.tokwb.json", "-f"]]),
        "damaged-" + name,
        *flags,
    )


@cache
def array_samples():
    """The files of an array in each layout, by the name that it was written under."""
    samples = {}
    for name, header in {"1.npy": None, "2.bin": None, "3.bin": "llmc", "4.idx": None}.items():
        tokwb.encode_files(CORPORA / "scripts.txt", name, header=header, model="bpe.tokwb.json")
        samples[name] = {path: path.read_bytes() for path in sorted(Path().glob(name[:-3] + "*"))}
    return samples


def fuzz_arrays(rng, _):
    name, files = rng.choice(list(array_samples().items()))
    for path, content in files.items():
        path.write_bytes(content)
    path, content = rng.choice(list(files.items()))
    at = rng.randrange(rng.choice([40, len(content)]))
    changed = content[:at] + rng.randbytes(1) + content[at + 1 :]
    damage = damage_json if path.suffix == ".json" and rng.random() < 0.7 else damage_bytes
    path.write_bytes(rng.choice([changed, damage(rng, content)]))
    with suppress(tokwb.TokwbError):
        (ids,) = find_arrays([name])
        check_tokenizer(ids, loaded("bpe.tokwb.json").vocabulary, "bpe", is_chosen=True)
        array = StoredArray(ids, id_type(480))
        for place in rng.choices(range(len(array.ids) + 1), k=5) * array.fits_index:
            assert place <= array.next_start(place) <= len(array.ids)
            array.offsets(place, len(array.ids))


TEMPLATE = """{{ tools | tojson if tools }}{% for m in messages %}<|turn|>{{ m.role + ":" }}
{{ m.content | trim }}{{ m.thinking }}{% for call in m.tool_calls %}{{ call.function | tojson }}
{% endfor %}{{ eos_token }}{% endfor %}"""
CALL = {"name": "clock", "arguments": {"city": "Bern"}}
CHATS = [
    {"messages": [{"role": "user", "content": TEXT}], "system": "Be brief", "tools": [CALL]},
    {"messages": json.dumps([{"role": "user", "content": "a"}]), "tools": json.dumps([CALL])},
    {"conversations": [{"from": "human", "value": "a"}, {"from": "function_call", "value": CALL}]},
    [
        {"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "image"}]},
        {"role": "assistant", "reasoning": "b", "tool_calls": [{"function": CALL}]},
    ],
]


def fuzz_chats(rng, samples):
    records = [json.dumps(chat).encode() for chat in rng.choices(CHATS, k=2)]
    template = TEMPLATE
    if rng.random() < 0.15:
        template = damage_bytes(rng, template.encode()).decode(errors="ignore")
    else:
        records[1] = rng.choice([damage_json, damage_json, damage_bytes])(rng, records[1])
    name = rng.choice(["chats.jsonl", "chats.json"])
    Path(name).write_bytes(b"\n".join(records) if "jsonl" in name else b"[%b,%b]" % tuple(records))
    Path("chat").mkdir(exist_ok=True)
    Path("chat/tokenizer.json").write_bytes(samples["bytes.tokenizer.json"])
    Path("chat/chat_template.jinja").write_text(template, "utf-8")
    command = rng.choice([["tokens", "--over", 9], ["encode", "-f"], ["encode", "-o=c.idx", "-f"]])
    flags = rng.choice([[], [], ["--skip-bad"], ["--field", "messages.content"]])
    run(*command, name, "--chat", "-m", "chat", *flags)


def fuzz_words(rng, samples):
    name = rng.choice([name for name in samples if not name.endswith(".gguf")])
    letters = rng.choice([FRAGMENTS, [*"abeéяΣİﬁ語", "the", "a" * 17]])
    words = ["".join(rng.choices(letters, k=rng.randint(1, 5))) for _ in range(rng.randint(1, 4))]
    if rng.random() < 0.3:
        path = Path(rng.choice(["words.txt", "words.csv", "words.json"]))
        path.write_bytes(damage_bytes(rng, "\n".join(words).encode()))
        run("resize", "-m", name, "--add-words", path, "-o", "more-" + name)
        return
    try:
        new = tokwb.resize(loaded(name), add_words=words).tokenizer
    except tokwb.TokwbError:  # the pipeline may cut a word
        return
    for word in filter(None, (word.removeprefix("\ufeff").strip() for word in words)):
        assert len(new.encode(f"a {word} a")) == len(new.encode("a a")) + 1, word


def fuzz_weights(rng, samples):
    names = ["wte.weight", "lm_head.weight"][: rng.randint(1, 2)]
    normal, dtype = np.random.default_rng(rng.getrandbits(32)).normal, rng.choice(["f2", "f4"])
    content = safetensors.numpy.save({it: normal(size=(480, 4)).astype(dtype) for it in names})
    end = 8 + int.from_bytes(content[:8], "little")
    header = rng.choice([damage_json, damage_json, damage_bytes])(rng, content[8:end])
    changed = len(header).to_bytes(8, "little") + header + content[end:]
    Path("net").mkdir(exist_ok=True)
    Path("net/tokenizer.json").write_bytes(samples["bytes.tokenizer.json"])
    Path("net/model.safetensors").write_bytes(
        changed if rng.random() < 0.8 else damage_bytes(rng, content)
    )
    run("inspect", "--audit", "--weights", "-m", "net")


def odd_tokenizer(rng, corpus):
    kind = rng.choice(list(TRAININGS))
    options = TRAININGS[kind] | {"threads": rng.randint(1, 3), "lowercase": rng.random() < 0.1}
    options["normalize"] = rng.choice([None] * 8 + ["nfc", "nfkc"])
    if kind in ("bpe", "unigram"):
        options["split_digits"] = rng.random() < 0.2
    if kind == "bytes":
        options["pattern"] = rng.choice([*NAMED_PATTERNS, r"\w+|\s"])
    if kind == "unigram":
        options["objective"] = rng.choice(list(OBJECTIVES))
    sizes = [rng.randrange(360, rng.choice([400, 700])) for _ in range(rng.choice([1, 1, 3]))]
    if kind != "wordpiece" and rng.random() < 0.3:
        options.pop("pattern", None)
        options, sizes, corpus = options | {"superwords": 60}, [sizes[0] + 60], corpus * 2
    tokenizer = rng.choice(tokwb.train_from_texts(corpus, vocab=sizes, eos="<s>", **options))
    if kind == "wordpiece" or rng.random() < 0.6:
        return tokenizer
    Path("more.txt").write_text("a" + odd_text(rng), "utf-8")
    size = max(360, tokenizer.vocab_size + rng.randint(-30, 30))
    return tokwb.resize(tokenizer, "more.txt", vocab=size).tokenizer


def fuzz_kernels(rng, _):
    corpus = ["a", *(odd_text(rng) for _ in range(rng.randrange(12)))]
    tokenizer = odd_tokenizer(rng, corpus)
    texts = [*corpus, odd_text(rng), odd_text(rng, 200)]
    rows = tokenizer.encode_batch(texts)
    assert tokenizer.encode_flat(texts)[0].tolist() == [id_ for row in rows for id_ in row]
    for text, ids in zip(texts, rows, strict=True):
        spans = tokenizer.spans(text[:500])
        assert len(spans) == len(tokenizer.encode(text[:500]))
        assert spans == sorted(spans)
        if tokenizer.vocabulary.rules.pattern:  # a chunk at a time must equal a word at a time
            assert ids == AnyPatternTokenizer(tokenizer.vocabulary, "by word").encode(text)
        elif text and tokenizer.algo != "wordpiece":  # no cut and no cache may change an id
            whole = tokenizer._prepared(text, True).encode()
            assert ids == split_each(tokenizer._new_segmenter(), [whole])[0].tolist()
        if tokenizer.algo != "wordpiece":
            knob = {"dropout": rng.choice([0, 1, rng.random()])}
            if tokenizer.algo == "unigram":
                knob = {"temperature": rng.choice([MIN_TEMPERATURE, 1, MAX_TEMPERATURE])}
            sampled = tokwb.sampler(tokenizer, seed=1, **knob).encode(text)
            normal = normalize(text, tokenizer.vocabulary.rules)
            assert tokenizer.decode(ids) == tokenizer.decode(sampled) == normal
    tokenizer.decode(rng.choices(range(tokenizer.vocab_size), k=50))


def odd_json(rng):
    """A random tokenizer.json, perhaps with random patterns or damage, and some of its tokens."""
    layout = rng.choice(["bert", "spaced BPE", "unigram", rng.choice(list(running.PATTERNS))])
    text, tokens = running.random_tokenizer(rng, layout)
    if layout in running.PATTERNS and rng.random() < 0.7:
        library = tokenizers.Tokenizer.from_str(text)
        steps = word_cutting.splits(*(word_cutting.random_pattern(rng) for _ in range(2)))
        published = rng.choice(list(word_cutting.PIPELINES.values()))
        library.pre_tokenizer = word_cutting.Sequence(rng.choice([published, steps, steps[::-1]]))
        text = library.to_str(pretty=rng.random() < 0.5)
    content = text.encode()
    start = max(0, content.find(b'"merges"'))
    in_merges = content[:start] + damage_bytes(rng, content[start:])
    damaged = [in_merges, damage_bytes(rng, content), damage_json(rng, content)]
    return rng.choice([content, rng.choice(damaged)]), tokens


def odd_sentencepiece(rng):
    """A `.model` file with random settings, perhaps damaged, and some of its tokens."""
    flags = ["add_dummy_prefix", "remove_extra_whitespaces", "split_by_whitespace", "byte_fallback"]
    tokens, model = [running.random_word(rng, "ab<▁ｶ") for _ in range(2)], io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a b", *(running.random_text(rng, tokens) for _ in range(50))]),
        model_writer=model,
        model_type=rng.choice(["unigram", "bpe"] * 4 + ["char", "word"]),
        normalization_rule_name=rng.choice(["identity"] * 9 + ["nmt_nfkc", "nfkc_cf"]),
        user_defined_symbols=sorted({*tokens[: rng.randrange(3)]}),
        vocab_size=400,
        hard_vocab_limit=False,
        minloglevel=2,
        num_threads=1,
        **{flag: rng.random() < 0.5 for flag in flags},
    )
    content = bytearray(model.getvalue())
    if rng.random() < 0.5:
        content[rng.randrange(len(content))] = rng.randrange(256)
    return content, tokens


def fuzz_published(rng, _):
    """What loads must load in its library too, and give the same ids there."""
    path = Path(rng.choice(["odd.json"] * 4 + ["odd.model"]))
    try:
        with library_errors("the sample cannot be made"):
            content, tokens = odd_json(rng) if path.suffix == ".json" else odd_sentencepiece(rng)
        path.write_bytes(content)
        tokenizer = tokwb.load(path)
    except tokwb.TokwbError:
        return
    library = path.suffix == ".json" and tokenizers.Tokenizer.from_file(str(path))
    assert tokenizer.vocab_size > 0  # which needs the description
    texts = [running.random_text(rng, tokens) for _ in range(30)]
    texts += [odd_text(rng), "".join(texts) * rng.choice([1, 30]), rng.choice(texts) * 500]
    try:
        expected = reference_ids(tokenizer, texts, 1)
        special = list(map(tokenizer._by_library_special, texts)) if library else None
    except tokwb.TokwbError:  # the model may lack its unknown token
        return
    assert tokenizer.encode_batch(texts) == expected == list(map(tokenizer.encode, texts))
    assert not special or tokenizer.encode_batch(texts, allow_special=True) == special


TARGETS = {
    "models": fuzz_models,
    "tables": fuzz_tables,
    "kernels": fuzz_kernels,
    "corpora": fuzz_corpora,
    "arrays": fuzz_arrays,
    "gguf": fuzz_gguf,
    "published": fuzz_published,
    "chats": fuzz_chats,
    "words": fuzz_words,
    "weights": fuzz_weights,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0, help="the number of the first case")
    parser.add_argument("--cases", type=int)
    parser.add_argument("--only", choices=TARGETS)
    settings = parser.parse_args()
    warnings.simplefilter("ignore", tokwb.TokwbWarning)
    findings, tried = {}, Counter()
    # A failed bounds check in a function that cannot raise arrives here.
    sys.unraisablehook = lambda fault: findings.setdefault(
        f"{fault.object}: {fault.exc_value}", seed
    )
    end = time.monotonic() + settings.seconds
    samples = make_samples()
    for seed in itertools.islice(itertools.count(settings.seed), settings.cases):
        if time.monotonic() > end:
            break
        target = list(TARGETS)[seed % len(TARGETS)]
        if settings.only not in (None, target):
            continue
        tried[target] += 1
        Path("last-case").write_text(str(seed))
        faulthandler.dump_traceback_later(60, exit=True, file=sys.__stderr__)
        try:
            TARGETS[target](random.Random(seed), samples)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in Rust is no Exception
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
            if findings.setdefault(place, seed) == seed:
                print(f"case {seed}:", traceback.format_exc(limit=-5), flush=True)
    faulthandler.cancel_dump_traceback_later()
    print(f"cases: {dict(tried)}; findings: {findings or 'none'}")
    return bool(findings)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="tokwb-fuzz-") as folder:
        os.chdir(folder)
        print(f"After a crash, the number of the case is in {folder}/last-case.", flush=True)
        sys.exit(main())
