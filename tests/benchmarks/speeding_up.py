"""How many times as fast as AutoTokenizer `tokwb.speed_up` is, on batches of 1,000 paragraphs.

    python tests/benchmarks/speeding_up.py enwiki.txt openai-community/gpt2 google-t5/t5-small

The text has a paragraph a line. Each model and way of calling gets a fresh pair of tokenizers,
which warm up on the first batch. Each later batch is new to both, and their results must be equal.
Times are medians, as a full garbage collection of 0.2 s falls now on one side, now on the other.
"""

import argparse
import sys
import time
from itertools import islice
from pathlib import Path
from statistics import median

from transformers import AutoTokenizer

import tokwb

BATCH_SIZE = 1000
WAYS = {
    "lists": {},
    "tensors": {"padding": True, "truncation": True, "max_length": 512, "return_tensors": "pt"},
}


def timed(tokenizer, batch, options):
    """The seconds of a call that keeps only the columns, as `datasets.map` does; the columns."""
    start = time.perf_counter()
    columns = dict(tokenizer(batch, verbose=False, **options))
    seconds = time.perf_counter() - start
    return seconds, {name: it.tolist() if options else it for name, it in columns.items()}


def measure(model, batches, options):
    """The seconds that AutoTokenizer and tokwb take for each batch."""
    source = AutoTokenizer.from_pretrained(model)
    source.pad_token = source.pad_token or source.eos_token
    faster, rows = tokwb.speed_up(source), []
    for batch in batches:
        theirs, expected = timed(source, batch, options)
        ours, found = timed(faster, batch, options)
        if found != expected:
            sys.exit(f"{model}: the results differ")
        rows.append((theirs, ours))
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("models", nargs="+", help="Hub names or folders.")
    parser.add_argument("--batches", type=int, default=10)
    given = parser.parse_args()
    with given.text.open(encoding="utf-8-sig") as file:
        paragraphs = filter(None, map(str.strip, file))
        batches = [list(islice(paragraphs, BATCH_SIZE)) for _ in range(given.batches + 1)]
    if len(batches[-1]) < BATCH_SIZE:
        sys.exit(f"{given.text} needs {BATCH_SIZE * len(batches):,} paragraphs")
    print("| Model | Result | AutoTokenizer, ms | `speed_up`, ms | Ratio | First batch, s |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for model in given.models:
        for way, options in WAYS.items():
            (_, first), *rows = measure(model, batches, options)
            theirs, ours = (1000 * median(column) for column in zip(*rows, strict=True))
            figures = f"{theirs:.0f} | {ours:.1f} | {theirs / ours:.1f} | {first:.2f}"
            print(f"| {model} | {way} | {figures} |", flush=True)
