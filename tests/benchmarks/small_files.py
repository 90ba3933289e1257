"""Time commands on a text as 50,000 files, against the same text as one file.

python tests/benchmarks/small_files.py corpus.txt
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMANDS = {
    "count": "count {} -q -o out.counts.tsv",
    "train": "train {} -q --algo bpe --vocab 8000 -o out.tokwb.json",
    "encode": "encode -f {} -q -o out.npy",
}


def write_both(text, folder, files):
    words = text.split()
    edges = [len(words) * number // files for number in range(files + 1)]
    lines = [b" ".join(words[edges[at] : edges[at + 1]]) + b"\n" for at in range(files)]
    (folder / "one.txt").write_bytes(b"".join(lines))
    for number, line in enumerate(lines):
        path = folder / "many" / f"{number // 1000:03}" / f"{number:06}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(line)


def seconds(command, folder):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "tokwb", *command.split()], cwd=folder, check=True)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--runs", type=int, default=3, help="the fastest counts")
    settings = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_both(settings.corpus.read_bytes(), Path(folder), settings.files)
        for name, command in COMMANDS.items():
            one, many = (
                min(seconds(command.format(source), folder) for _ in range(settings.runs))
                for source in ("one.txt", "many")
            )
            print(f"{name}: one file {one:.2f} s, many {many:.2f} s, {many / one:.1f} times")


if __name__ == "__main__":
    main()
