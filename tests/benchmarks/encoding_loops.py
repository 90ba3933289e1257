"""Time one library's encoding or decoding in this fresh process, and print the figures as JSON.

    python encoding_loops.py LIBRARY MODEL lines|flat|decode TEXT THREADS

Every library is treated alike. Loading is left out, and so is a first call on a few MB of only
the word "a", which builds whatever tables and threads the library makes lazily. Its caches have
then seen none of the text. Only the standard library is imported at the top, because tokenizers 1.0
runs this file in an environment of its own.
"""

import base64
import hashlib
import json
import sys
import time
from array import array
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

GPT2_PATTERN = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


class Calls(NamedTuple):
    encode: Callable
    """A string to a list of ints."""
    decode: Callable
    """A list of ints to a string."""
    batch: Callable | None = None
    """Many strings to whatever the library makes fastest."""
    rows: Callable = iter
    """The result of `batch` as lists; not timed."""


def load_tokwb(model, threads):
    import tokwb

    tokenizer = tokwb.load(model)
    return Calls(
        tokenizer.encode,
        tokenizer.decode,
        lambda lines: tokenizer.encode_flat(lines, threads=threads),
        lambda flat: (flat[0][start:end].tolist() for start, end in pairwise(flat[1])),
    )


def load_sentencepiece(model, threads):
    import sentencepiece

    tokenizer = sentencepiece.SentencePieceProcessor(model)
    return Calls(
        tokenizer.encode,
        tokenizer.decode,
        lambda lines: tokenizer.encode(lines, num_threads=threads),
    )


def load_gigatoken(model, threads):
    import gigatoken

    tokenizer = gigatoken.Tokenizer(model)
    encode, decode = tokenizer.encode, tokenizer.decode
    return Calls(
        lambda line: encode(line).tolist(),
        lambda ids: decode(ids).decode(),
        tokenizer.encode_batch,
        lambda ragged: ragged.tolist(),
    )


def load_snaptokens(model, threads):
    import snaptokens

    tokenizer = snaptokens.Tokenizer.from_file(model)
    encode = tokenizer.encode

    def rows(packed):
        ids, offsets = array("I", packed[0]), array("Q", packed[1])
        return (ids[start:end].tolist() for start, end in pairwise(offsets))

    return Calls(lambda line: encode(line).ids, tokenizer.decode, tokenizer.encode_batch_flat, rows)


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


def warm_up(call, argument):
    call(argument)
    time.sleep(0.2)  # the threads of NumPy's BLAS spin for a while after it is imported


def seconds_of_loop(call, items):
    start = time.perf_counter()
    for item in items:
        call(item)
    return time.perf_counter() - start


def time_lines(calls, lines):
    warm_up(calls.encode, "a " * 2**20)
    return seconds_of_loop(calls.encode, lines), map(calls.encode, lines)


def time_flat(calls, lines):
    warm_up(calls.batch, ["a " * 256] * 16384)  # enough for every thread to build its tables
    start = time.perf_counter()
    result = calls.batch(lines)
    return time.perf_counter() - start, calls.rows(result)


def time_decode(calls, lines):
    rows = list(map(calls.encode, lines))
    warm_up(calls.decode, calls.encode("a"))
    seconds = seconds_of_loop(calls.decode, rows)
    for number, (line, ids) in enumerate(zip(lines, rows, strict=True), 1):
        if calls.decode(ids) != line:
            sys.exit(f"line {number} does not decode to itself")
    return seconds, rows


LOADERS = {
    "tokwb": load_tokwb,
    "sentencepiece": load_sentencepiece,
    "gigatoken": load_gigatoken,
    "tokenizers": load_tokenizers,
    "tiktoken": load_tiktoken,
    "snaptokens": load_snaptokens,
}
LOOPS = {"lines": time_lines, "flat": time_flat, "decode": time_decode}


def main(library, model, loop, text, threads):
    with open(text, encoding="utf-8-sig") as file:
        lines = [line.removesuffix("\n") for line in file]
    size = sum(len(line.encode()) for line in lines)
    seconds, rows = LOOPS[loop](LOADERS[library](model, int(threads)), lines)
    digest, tokens = hashlib.sha256(), 0
    for ids in rows:
        digest.update(array("i", [*ids, -1]))
        tokens += len(ids)
    figures = {"seconds": seconds, "megabytes": size / 1e6}
    figures |= {"ids": digest.hexdigest()[:12], "bytes_per_token": size / tokens}
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
