"""Time whole commands by the number of threads, and print a Markdown table.

    python tests/benchmarks/by_threads.py train.txt large.txt --work build/benchmark

`train.txt` is trained on, and `large.txt` (see grow_corpus.py) is counted and encoded. The serial
share is the one at which Amdahl's law gives the times on the fewest and the most threads.
"""

import argparse
import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

from jobs import Runner, job
from workshop import HERE, PYTHON, TOKWB


def commands(train, large, work, threads):
    def ours(*arguments):
        return (*TOKWB, *arguments, "--threads", threads, "--quiet")

    model, peer = work / "threads.tokwb.json", (PYTHON, HERE / "peer_training.py")
    return {
        "`count`": ours("count", large, "-o", work / "threads.counts.tsv"),
        "`encode -o`": ours("encode", "-f", large, "-o", work / "threads.npy"),
        "`train`, unigram": ours("train", train, "--algo", "unigram", "-o", model),
        "`train`, BPE": ours("train", train, "--algo", "bpe", "-o", model),
        "gigabpe": (*peer, "gigabpe-byte-level", train, 32000, threads, work / "threads.json"),
    }


def serial_share(seconds):
    """The Karp-Flatt metric, from the seconds by threads. They must start at one thread."""
    most = max(seconds)
    return (seconds[most] / seconds[1] - 1 / most) / (1 - 1 / most)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("train", type=Path)
    parser.add_argument("large", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="a folder for the outputs")
    parser.add_argument("--threads", type=int, nargs="+", default=[2, 4, 8, 16], help="after 1")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    paths = [path.absolute() for path in (options.train, options.large, options.work)]
    counts = [1, *options.threads]
    runner, samples = Runner(paths[-1], threads=None), defaultdict(lambda: defaultdict(list))
    for threads in counts * options.runs:
        for name, command in commands(*paths, threads).items():
            sample = runner.run(job(name, *command))
            print(json.dumps({"work": name, "threads": threads} | sample), file=sys.stderr)
            samples[name][threads].append(sample.get("seconds", float("nan")))
    print("| Seconds, by threads |", *(f"{threads} |" for threads in counts), "Serial share |")
    print("| --- " * (len(counts) + 2) + "|")
    for name, by_threads in samples.items():
        seconds = {threads: median(taken) for threads, taken in by_threads.items()}
        cells = (f"{taken:.2f} |" for taken in seconds.values())
        print(f"| {name} |", *cells, f"{serial_share(seconds):.0%} |")


if __name__ == "__main__":
    main()
