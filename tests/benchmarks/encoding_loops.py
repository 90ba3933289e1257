"""Time one library's encoding or decoding in this fresh process, and print the figures as JSON.

    python encoding_loops.py LIBRARY MODEL lines|flat|ready|decode|ids THREADS TEXT...

A TEXT has a document a line: plain text, or in a .jsonl file a record with the key "text". It
should spell no special token, which some libraries match and others do not.

Every library is treated alike. `ready` times loading and a first 4 MB in bulk, once NumPy and the
library are imported. The other loops leave out loading, and first calls on a few MB of a single
word, which build whatever tables and threads the library makes lazily. Each text is then timed
once, in the order given, so the caches have seen only the texts before it. Libraries are imported
on demand, because tokenizers 1.0 runs this file in an environment of its own.
"""

import base64
import hashlib
import json
import os
import sys
import time
from array import array
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import accumulate, chain, pairwise
from pkgutil import resolve_name
from typing import NamedTuple

GPT2_PATTERN = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
READY_BYTES = 4 * 10**6
WARM_UP = ["information " * 50] * 10_000
"""6 MB: enough for every thread to build its tables."""
ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # or NumPy's threads spin for a while after it is imported
    "TOKIE_NO_COMPILED_CACHE": "1",  # nothing may come from an earlier run
}
LAZY_IMPORTS = {"tokwb": "tokwb:load", "gigatoken": "awkward"}
"""What `import LIBRARY` puts off until its first use."""


class Calls(NamedTuple):
    encode: Callable
    """A string to a list of ints."""
    decode: Callable
    """A list of ints to a string."""
    batch: Callable | None = None
    """Many strings to whatever the library makes fastest."""
    rows: Callable = iter
    """The result of `batch` as lists or arrays; not timed."""


def rows_of_arrays(flat):
    ids, offsets = flat
    ids = array("I", ids.astype("uint32").tobytes())
    return (ids[start:end] for start, end in pairwise(offsets))


def rows_of_bytes(flat):
    ids, offsets = array("I", flat[0]), array("Q", flat[1])
    return (ids[start:end] for start, end in pairwise(offsets))


def load_tokwb(model, threads):
    import tokwb

    tokenizer = tokwb.load(model)
    batch = partial(tokenizer.encode_flat, threads=threads)
    return Calls(tokenizer.encode, tokenizer.decode, batch, rows_of_arrays)


def load_sentencepiece(model, threads):
    import sentencepiece

    tokenizer = sentencepiece.SentencePieceProcessor(model)
    return Calls(
        tokenizer.encode,
        tokenizer.decode,
        lambda lines: tokenizer.encode(lines, num_threads=threads),
    )


def load_gigatoken(model, threads):
    import awkward
    import gigatoken

    tokenizer = gigatoken.Tokenizer(model)
    encode, decode = tokenizer.backend.encode, tokenizer.decode

    def rows(ragged):
        offsets = accumulate(awkward.num(ragged).to_list(), initial=0)
        return rows_of_arrays((awkward.flatten(ragged).to_numpy(), offsets))

    return Calls(
        lambda line: encode(line).tolist(),
        lambda ids: decode(ids).decode(),
        tokenizer.encode_batch,
        rows,
    )


def load_nanotoken(model, threads):
    import nanotoken

    tokenizer = nanotoken.Tokenizer(model).backend
    encode, batch = tokenizer.encode, partial(tokenizer.encode_batch, add_special_tokens=False)
    return Calls(lambda line: encode(line, False).tolist(), tokenizer.decode, batch, rows_of_arrays)


def load_snaptokens(model, threads):
    import snaptokens

    tokenizer = snaptokens.Tokenizer.from_file(model, tkz_cache=False)
    encode, batch = tokenizer.encode, tokenizer.encode_batch_flat
    return Calls(lambda line: encode(line).ids, tokenizer.decode, batch, rows_of_bytes)


def load_fastokens(model, threads):
    import fastokens

    tokenizer = fastokens.Tokenizer.from_file(model)
    # `encode_ordinary` is a tenth faster, and like tokwb it takes special tokens for plain text.
    are_special = all(token["special"] for token in tokenizer.added_tokens())
    encode = tokenizer.encode_ordinary if are_special else tokenizer.encode
    batch = tokenizer.encode_batch_flat
    return Calls(lambda line: encode(line).ids, tokenizer.decode, batch, rows_of_bytes)


def load_splintr(model, threads):
    import splintr

    tokenizer = splintr.from_json(model)

    def rows(flat):
        """Its bulk calls always add the template's tokens, such as [CLS] and [SEP]."""
        framed, bare = tokenizer.encode("a"), tokenizer.encode_raw("a")
        before = framed.index(bare[0])
        after = len(framed) - len(bare) - before
        return (ids[before : len(ids) - after] for ids in rows_of_bytes(flat))

    return Calls(tokenizer.encode_raw, tokenizer.decode, tokenizer.encode_batch_flat, rows)


def load_tokie(model, threads):
    import tokie

    tokenizer = tokie.Tokenizer.from_json(model)
    encode = tokenizer.encode
    return Calls(
        lambda line: encode(line, False).ids,
        tokenizer.decode,
        partial(tokenizer.encode_batch_flat, add_special_tokens=False),
        lambda flat: rows_of_arrays((flat[0], accumulate(flat[1].tolist(), initial=0))),
    )


def load_tokenizers(model, threads):
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(model)
    if hasattr(tokenizer, "compile"):  # from 1.0 on
        tokenizers.set_max_threads(threads)
        tokenizer = tokenizer.compile()
    encode = tokenizer.encode
    return Calls(
        lambda line: encode(line, add_special_tokens=False).ids,
        tokenizer.decode,
        lambda lines: tokenizer.encode_batch(lines, add_special_tokens=False),
        lambda encodings: (encoding.ids for encoding in encodings),
    )


def load_tiktoken(model, threads):
    import tiktoken

    with open(model) as file:
        ranks = {base64.b64decode(piece): int(rank) for piece, rank in map(str.split, file)}
    tokenizer = tiktoken.Encoding(
        "benchmark", pat_str=GPT2_PATTERN, mergeable_ranks=ranks, special_tokens={}
    )
    return Calls(tokenizer.encode_ordinary, tokenizer.decode)


def timed(work, *arguments):
    """What `work` returns, and its wall time and the CPU time of all threads."""
    start, cpu_start = time.perf_counter(), time.process_time()
    result = work(*arguments)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    return result, {"seconds": seconds, "cpu_seconds": cpu_seconds}


def call_on_each(call, items):
    for item in items:
        call(item)


def time_lines(load, texts):
    calls = load()
    call_on_each(calls.encode, WARM_UP[: len(WARM_UP) // 2])
    for lines in texts:
        _, times = timed(call_on_each, calls.encode, lines)
        yield times, map(calls.encode, lines)


def time_flat(load, texts):
    calls = load()
    calls.batch(WARM_UP)
    for lines in texts:
        result, times = timed(calls.batch, lines)
        yield times, calls.rows(result)


def time_ready(load, texts):
    """The rest of the text is encoded too, untimed, so that every loop gives the same digest."""
    (lines,) = texts
    cut = bisect_left(list(accumulate(len(line.encode()) for line in lines)), READY_BYTES) + 1

    def load_and_encode(head):
        calls = load()
        return calls, calls.batch(head)

    (calls, result), times = timed(load_and_encode, lines[:cut])
    rest = calls.rows(calls.batch(lines[cut:])) if lines[cut:] else ()
    yield times, chain(calls.rows(result), rest)


def time_decode(load, texts):
    calls = load()
    calls.decode(calls.encode("a"))
    for lines in texts:
        rows = list(map(calls.encode, lines))
        _, times = timed(call_on_each, calls.decode, rows)
        for number, (line, ids) in enumerate(zip(lines, rows, strict=True), 1):
            if calls.decode(ids) != line:
                sys.exit(f"line {number} does not decode to itself")
        yield times, rows


def only_ids(load, texts):
    """In small batches, as tokenizers 0.x keeps a string and offsets for every token."""
    calls = load()
    for lines in texts:
        batches = (lines[start : start + 1000] for start in range(0, len(lines), 1000))
        yield {}, chain.from_iterable(calls.rows(calls.batch(batch)) for batch in batches)


LOADERS = {
    "tokwb": load_tokwb,
    "sentencepiece": load_sentencepiece,
    "fastokens": load_fastokens,
    "gigatoken": load_gigatoken,
    "nanotoken": load_nanotoken,
    "snaptokens": load_snaptokens,
    "splintr": load_splintr,
    "tiktoken": load_tiktoken,
    "tokenizers": load_tokenizers,
    "tokie": load_tokie,
}
LOOPS = {
    "lines": time_lines,
    "flat": time_flat,
    "ready": time_ready,
    "decode": time_decode,
    "ids": only_ids,
}


def documents(text):
    with open(text, encoding="utf-8-sig") as file:
        if text.endswith(".jsonl"):
            return [json.loads(line)["text"] for line in file]
        return [line.removesuffix("\n") for line in file]


def main(library, model, loop, threads, *paths):
    os.environ.update(ENVIRONMENT)
    import_module("numpy")
    import_module(library)
    resolve_name(LAZY_IMPORTS.get(library, library))
    texts, by_text = list(map(documents, paths)), {}
    results = LOOPS[loop](partial(LOADERS[library], model, int(threads)), texts)
    for path, lines, (figures, rows) in zip(paths, texts, results, strict=True):
        size, digest, tokens = sum(len(line.encode()) for line in lines), hashlib.sha256(), 0
        for ids in rows:
            digest.update(array("I", [len(ids)]) + array("I", ids))
            tokens += len(ids)
        figures |= {"ids": digest.hexdigest()[:12], "bytes_per_token": size / tokens}
        figures |= {} if loop == "ready" else {"megabytes": size / 1e6}
        by_text[os.path.basename(path)] = figures
    print(json.dumps({"by_text": by_text}))


if __name__ == "__main__":
    main(*sys.argv[1:])
