"""What `lm adapt` learns from text, with its default settings: the figures of language-models.md.

python tests/benchmarks/learning_rows.py WORK japanese aozora.txt --english heldout.txt
python tests/benchmarks/learning_rows.py WORK german captions.txt --english heldout.txt
python tests/benchmarks/learning_rows.py WORK python --english heldout.txt
python tests/benchmarks/learning_rows.py WORK embedder

The last two read Python's standard library. The last tenth of a text is for scoring only: neither
the tokenizer nor the rows see it. Networks stay in WORK, so `--rows` can be measured one by one.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tokwb

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CASES = {
    "japanese": (SMOL, 2000),
    "python": (SMOL, 4000),
    "german": ("EleutherAI/pythia-70m", 2000),
    "embedder": ("sentence-transformers/all-MiniLM-L6-v2", 2000),
}
ROWS = ("learned", "original", "mean", "resized", "continued")
CHATS = [
    "What is the capital of France?",
    "Give me three tips for sleeping better.",
    "Explain gravity to a child.",
    "Write a short email to cancel a meeting.",
    "Who wrote Hamlet, and what is it about?",
    "How do I boil an egg?",
]
NOT_SOURCE = {"site-packages", "test", "tests", "encodings", "pydoc_data", "lib2to3"}


def write_records(texts, path):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def spread(lines, count, most_bytes):
    """`count` lines of middling length, from all over the text."""
    fitting = [line for line in lines if most_bytes // 2 < len(line.encode()) <= most_bytes]
    return fitting[:: len(fitting) // count][:count]


def split_text(file):
    """Documents to learn from, and others to score: lines of `file`, or else Python's modules."""
    if file:
        lines = file.read_text("utf-8").splitlines()
        cut = len(lines) * 9 // 10
        step = max(1, file.stat().st_size // 5_000_000)
        most = min(300, 2 * file.stat().st_size // len(lines))
        return lines[:cut:step], spread(lines[cut:], 24_000 // most, most)
    paths = sorted(Path(sysconfig.get_paths()["stdlib"]).rglob("*.py"))
    texts = [path.read_text("utf-8", "replace") for path in paths if not NOT_SOURCE & {*path.parts}]
    middles = [text[text.find("\n", len(text) // 2) + 1 :][:600] for text in texts[::10]]
    return [text for n, text in enumerate(texts) if n % 10], [m for m in middles if len(m) == 600]


def timed(*arguments):
    """Run a command, and return its record with the time and memory that it took."""
    start, command = time.monotonic(), [sys.executable, "-m", "tokwb", *map(str, arguments)]
    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as child:
        record = json.load(child.stdout)
        usage = os.wait4(child.pid, 0)[2]
    cost = {"seconds": time.monotonic() - start, "cpu_seconds": usage.ru_utime + usage.ru_stime}
    return {key: round(it) for key, it in cost.items()} | {"MB": usage.ru_maxrss // 1000} | record


def make(row, name, work, train, continued_bytes):
    """Write the network of a row, unless it is there."""
    output, adapting = work / row, ["lm", "adapt", f"hf:{name}", "-m", work / "grown"]
    if (output / "config.json").exists():
        return output
    if row == "learned":
        print(timed(*adapting, train, "-o", output), flush=True)
    elif row == "mean":
        timed(*adapting, "-o", output)
    elif row == "resized":
        shutil.copytree(work / "grown", output)
        model = AutoModelForCausalLM.from_pretrained(name)
        torch.manual_seed(0)
        model.resize_token_embeddings(len(AutoTokenizer.from_pretrained(output)))
        model.save_pretrained(output)
    else:
        start = ["--from", make("mean", name, work, train, None), "--train-bytes", continued_bytes]
        print(timed("lm", "train", *start, train, "-o", output) | {"curve": ...}, flush=True)
    return output


def generate(network, passages):
    """Greedy replies to `CHATS`, and the bytes in a second of processor time after `passages`."""
    tokenizer = AutoTokenizer.from_pretrained(network)
    model = AutoModelForCausalLM.from_pretrained(network, dtype=torch.float32)

    def continuation(prompt, **settings):
        ids = model.generate(**prompt, max_new_tokens=32, **settings)
        return tokenizer.decode(ids[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True)

    chats = [[{"role": "user", "content": chat}] for chat in CHATS]
    options = {"add_generation_prompt": True, "return_tensors": "pt"}
    prompts = (tokenizer.apply_chat_template(chat, **options) for chat in chats)
    replies = [continuation(prompt, do_sample=False) for prompt in prompts]
    torch.manual_seed(0)
    start, sampling = time.process_time(), {"do_sample": True, "min_new_tokens": 32}
    texts = [continuation(tokenizer(it[:20], return_tensors="pt"), **sampling) for it in passages]
    return replies, len("".join(texts).encode()) / (time.process_time() - start), texts


def mean_cosine(name, network, texts):
    from sentence_transformers import SentenceTransformer

    old, new = (
        SentenceTransformer(str(it), device="cpu").encode(texts, normalize_embeddings=True)
        for it in (name, network)
    )
    return np.sum(old * new, axis=1).mean()


def main(given):
    name, pieces = CASES[given.case]
    pieces = given.pieces or pieces
    (work := given.work / f"{given.case}-{pieces}").mkdir(parents=True, exist_ok=True)
    documents, unseen = split_text(given.text)
    train = write_records(documents, work / "train.jsonl")
    tests = {given.case: write_records(unseen, work / "unseen.jsonl")}
    if given.english:
        lines = [line for line in given.english.read_text("utf-8").splitlines() if line.isascii()]
        tests["English"] = write_records(spread(lines, 40, 400), work / "english.jsonl")
    if not (work / "grown").exists():
        size = tokwb.load(f"hf:{name}").vocab_size + pieces
        tokwb.resize(f"hf:{name}", train, vocab=size).tokenizer.save(f"{work}/grown/")
    for row in given.rows or (("learned", "mean") if given.case == "embedder" else ROWS):
        is_original = row == "original"
        network = name if is_original else make(row, name, work, train, given.continued_bytes)
        if given.case == "embedder":
            print(f"{row}: a cosine of {mean_cosine(name, network, unseen):.4f}", flush=True)
            continue
        for language, file in tests.items():
            score = tokwb.lm.score(f"hf:{name}" if is_original else network, file)
            figures = f"{score.bits_per_byte.value:.4f} bits per byte, {score.tokens:,} tokens"
            print(f"{row}, {language}: {figures}", flush=True)
        if name == SMOL and row in ("original", "learned"):
            replies, speed, texts = generate(network, unseen[:4])
            print(f"{row}: {speed:.0f} bytes a second, {texts}\n{row} says {replies}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("text", type=Path, nargs="?")
    parser.add_argument("--english", type=Path)
    parser.add_argument("--pieces", type=int, help="How many to add.")
    parser.add_argument("--rows", nargs="+", choices=ROWS)
    parser.add_argument(
        "--continued-bytes", default="200kB", help="For `--from`: what takes as long as `adapt`."
    )
    main(parser.parse_args())
