"""The figures of docs/corpora.md: word rules, the discount, and parity. All are counts of tokens.

    python tests/benchmarks/words_and_mixes.py DATA words|discount|parity

DATA holds enwiki-train.txt, enwiki-heldout.txt, aozora.txt, logs-train.txt, logs-heldout.txt, and
NTREX-128's files in ntrex/.

The page sums up `discount`. In full, these are held-out bytes per token without and with it, and
the change in tokens. Tokens per byte are averaged over 1 MB of English and 497 other sentences.

    Small source  Unigram, 8,000      Unigram, 32,000     BPE, 8,000          BPE, 32,000
    German        3.55, 3.67: -3.3%   4.38, 4.51: -2.8%   3.67, 3.67: -0.1%   4.48, 4.46: +0.3%
    Finnish       3.11, 3.54: -12.1%  4.11, 4.49: -8.5%   3.60, 3.58: +0.5%   4.38, 4.43: -1.1%
    Hindi         4.66, 5.03: -7.3%   5.71, 6.12: -6.6%   4.97, 4.97: 0.0%    6.08, 6.07: +0.3%
    Japanese      3.47, 3.83: -9.5%   4.41, 4.84: -8.9%   3.89, 3.89: 0.0%    4.62, 4.83: -4.2%
"""

import sys
import warnings
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from unittest.mock import patch

import tokwb
from tokwb.corpus import discounting
from tokwb.training.mixing import gini

LANGUAGES = ["eng", "jpn", "arb", "deu", "fin", "hin", "rus", "tha", "tur", "zho-CN"]


@cache
def lines_of(path, size=-1):
    """The whole lines in a file's first `size` bytes."""
    with open(path, "rb") as file:
        return file.read(size).rpartition(b"\n")[0].decode("utf-8-sig").splitlines()


def ntrex(data, language):
    return lines_of(next((data / "ntrex").glob(f"*.{language}.txt")))


def stored(folder, name, lines):
    (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder / name


def tokens(tokenizer, lines):
    return len(tokenizer.encode_flat(lines)[0])


def words(data, _):
    for corpus in "logs", "enwiki":
        train, heldout = data / f"{corpus}-train.txt", lines_of(data / f"{corpus}-heldout.txt")
        options = {"algo": "bpe", "vocab": 8000, "threads": 1}
        theirs = tokens(tokwb.train(train, engine="sentencepiece", **options), heldout)
        for rule in "classes", "scripts", "spaces":
            ours = tokens(tokwb.train(train, words=rule, **options), heldout)
            print(f"{corpus} {rule}: {ours / theirs - 1:+.2%} on {theirs:,}", flush=True)


def discount(data, folder):
    """Half English, half a small source. A cost is the mean of both texts' tokens per byte."""
    english = tokwb.count(stored(folder, "en", lines_of(data / "enwiki-train.txt", 20_000_000)))
    english_heldout = lines_of(data / "enwiki-heldout.txt", 1_000_000)
    for language in "deu", "fin", "hin", "jpn":
        lines = ntrex(data, language)
        mix = [(english, 1), (stored(folder, language, lines[:1500]), 1)]
        with patch.object(discounting, "DISCOUNT", 0):
            plain = tokwb.count(mix=mix)
        for algo in "unigram", "bpe":
            for size in 8000, 32000:
                costs = []
                for counts in plain, tokwb.count(mix=mix):
                    model = tokwb.train(counts, algo=algo, vocab=size, threads=1)
                    texts = english_heldout, lines[1500:]
                    costs.append(sum(tokens(model, it) / len("".join(it).encode()) for it in texts))
                before, after = (2 / cost for cost in costs)
                change = costs[1] / costs[0] - 1
                print(
                    f"{language} {algo} {size}: {before:.3f} {after:.3f} {change:+.1%}", flush=True
                )


def parity(data, folder):
    """NTREX's lines 1-1,400 train, 1,401-1,650 are the sample, and the rest are held out."""
    large = {
        "eng": lines_of(data / "enwiki-train.txt", 20_000_000),
        "jpn": lines_of(data / "aozora.txt", 5_000_000),
    }
    sources = {
        stored(folder, name, large.get(name) or ntrex(data, name)[:1400]): stored(
            folder, f"{name}.sample", ntrex(data, name)[1400:1650]
        )
        for name in LANGUAGES
    }
    for algo in "unigram", "bpe", "wordpiece":
        options, start = {"algo": algo, "vocab": 16000, "threads": 1}, process_time()
        plain = tokwb.train(list(sources), **options)
        once = process_time() - start
        even = tokwb.train(parity=sources, **options)
        times = (process_time() - start - once) / once
        before, after = (
            [tokens(model, ntrex(data, name)[1650:]) for name in LANGUAGES]
            for model in (plain, even)
        )
        changes = (
            f"{it} {new / old - 1:+.1%}"
            for it, old, new in zip(LANGUAGES, before, after, strict=True)
        )
        print(f"{algo}: Gini {gini(before):.3f} to {gini(after):.3f}, {times:.1f} times the time;")
        print(*changes, sep=", ", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", tokwb.TokwbWarning)
    with TemporaryDirectory() as scratch:
        measure = {"words": words, "discount": discount, "parity": parity}[sys.argv[2]]
        measure(Path(sys.argv[1]), Path(scratch))
