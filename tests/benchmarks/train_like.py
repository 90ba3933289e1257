"""`train --like` beside transformers' `train_new_from_iterator`: a table of docs/formats.md.

The call is the one function that trains, on a tokenizer that is loaded. The process goes from a
name on the hub to a folder on disk; tokwb's includes its check in transformers. Tokens are counted
by `tokenizers`. Both sides run on one thread, and times are CPU times, so load matters little.
The peer takes minutes, so its results are kept in WORK, and used again.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from tokenizers import Tokenizer

PIPELINES = {"SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct", "T5": "google-t5/t5-small"}
PEER = """
import sys, time
from itertools import islice
from transformers import PreTrainedTokenizerFast  # AutoTokenizer drops SmolLM2's Digits step
name, corpus, vocab, output = sys.argv[1:]
with open(corpus, encoding="utf-8") as file:
    lines = (line.removesuffix("\\n") for line in file)
    batches = iter(lambda: list(islice(lines, 1000)), [])
    old = PreTrainedTokenizerFast.from_pretrained(name)
    start = time.process_time()
    new = old.train_new_from_iterator(batches, int(vocab), show_progress=False)
    print(time.process_time() - start)
new.save_pretrained(output)
"""
OUR_CALL = """
import sys, time, tokwb
name, corpus, vocab = sys.argv[1:]
old = tokwb.load("hf:" + name)
start = time.process_time()
tokwb.train(corpus, like=old, vocab=int(vocab), threads=1)
print(time.process_time() - start)
"""


def output_of(command):
    command, one_thread = [sys.executable, *map(str, command)], {"RAYON_NUM_THREADS": "1"}
    return subprocess.check_output(command, text=True, env=os.environ | one_thread).strip()


def measured(command, folder, heldout):
    before, printed, after = os.times(), output_of(command), os.times()
    library = Tokenizer.from_file(str(folder / "tokenizer.json"))
    lines = heldout.read_text(encoding="utf-8").split("\n")
    rows = library.encode_batch_fast(lines, add_special_tokens=False)
    return {
        "call_seconds": float(printed or "nan"),
        "process_seconds": sum(after[2:4])
        - sum(before[2:4]),  # the children's user and system time
        "tokens": sum(len(row.ids) for row in rows),
    }


def peer(name, arguments):
    folder = arguments.work / f"{name}-{arguments.vocab}-transformers"
    kept = folder.with_suffix(".json")
    if not kept.exists():
        command = ["-c", PEER, PIPELINES[name], arguments.corpus, arguments.vocab, folder]
        kept.write_text(json.dumps(measured(command, folder, arguments.heldout)))
    return json.loads(kept.read_text())


def ours(name, arguments):
    folder = arguments.work / f"{name}-{arguments.vocab}-tokwb"
    flags = ["--like", f"hf:{PIPELINES[name]}", "--vocab", arguments.vocab, "-o", folder]
    flags += ["--threads", 1, "-q"]
    whole = measured(["-m", "tokwb", "train", arguments.corpus, *flags], folder, arguments.heldout)
    call = output_of(["-c", OUR_CALL, PIPELINES[name], arguments.corpus, arguments.vocab])
    return whole | {"call_seconds": float(call)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("heldout", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--vocab", type=int, default=32000)
    parser.add_argument("--only", nargs="+", choices=PIPELINES, default=list(PIPELINES))
    arguments = parser.parse_args()
    arguments.work.mkdir(exist_ok=True)
    print("| Pipeline | Trainer | Call, s | Process, s | Held-out tokens |")
    print("| --- | --- | --- | --- | --- |")
    for name in arguments.only:
        for trainer, measure in (("transformers", peer), ("tokwb", ours)):
            *times, tokens = measure(name, arguments).values()
            cells = [name, trainer, *(f"{seconds:.1f}" for seconds in times), f"{tokens:,}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
