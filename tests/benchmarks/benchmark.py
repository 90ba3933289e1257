"""Run tokwb and its peers side by side, and print a Markdown table of their ratios.

    pip install --group benchmark
    python -m venv .venv-tokenizers1 && .venv-tokenizers1/bin/pip install 'tokenizers==1.0.*'
    python tests/benchmarks/benchmark.py --work build/benchmark --train train.txt \\
        --heldout heldout.txt --japanese japanese.txt --gold eng.word.dev.tsv \\
        --tokenizers1-python .venv-tokenizers1/bin/python

Texts are plain UTF-8. A row runs if its texts are given. Each job is a whole process on two
threads; jobs take turns, and figures are medians. Results gather in WORK/results.json, where a row
that is measured again replaces its earlier self. --show prints them all.
"""

import argparse
import json
import os
import platform
import sys
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from jobs import THREADS, Runner
from rows import all_rows
from table import PREVIOUS, markdown
from workshop import Workshop

TEXTS = {
    "train": "the text to train on",
    "heldout": "other text of the same kind",
    "encode": "the text of the encode and decode rows (default: --heldout)",
    "japanese": "text without spaces, to train on and to encode",
    "gold": "morphs for the eval rows",
    "large": "about 1 GB for the scale rows; grow_corpus.py makes it",
}


def existing_file(path):
    if not os.path.isfile(path):
        raise argparse.ArgumentTypeError(f"no such file: {path}")
    return Path(path).absolute()  # not resolved: an environment's python is a link out of it


def argument_parser():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--work", type=Path, required=True, help="a folder for models and results")
    for name, purpose in TEXTS.items():
        add(f"--{name}", type=existing_file, metavar="FILE", help=purpose)
    add("--tokenizers1-python", type=existing_file, metavar="PYTHON", help="has tokenizers 1.0")
    add("--previous", type=existing_file, metavar="PYTHON", help="has a release to run as well")
    add("--published", type=existing_file, nargs="+", default=[], metavar="TOKENIZER.JSON")
    add("--vocab", type=int, default=32000)
    add("--rows", nargs="+", default=["*"], metavar="PATTERN", help="such as train-bpe 'flat-*'")
    add("--runs", type=int, default=3, help="of each job (default: 3)")
    add(
        "--slow-runs",
        type=int,
        default=3,
        help="of each slow peer (default: 3); 0 takes its figures from an earlier sitting",
    )
    add("--keep-models", action="store_true", help="do not train ours again just to run them")
    add("--list", action="store_true", help="name the rows, and run nothing")
    add("--show", action="store_true", help="print the saved rows, and run nothing")
    return parser


def machine():
    processor, cpuinfo = platform.machine(), Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else []:
        if line.startswith("model name"):
            processor = line.partition(":")[2].strip()
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{processor}, {THREADS} of {os.cpu_count()} cores, {system}"


def with_previous(row, python):
    """The row with one more job: ours, as the release that `python` has does it."""
    if python is None:
        return row
    commands = tuple((str(python), *command[1:]) for command in row.ours.commands)
    return replace(row, peers=[*row.peers, replace(row.ours, name=PREVIOUS, commands=commands)])


def measure(rows, runner, runs, slow_runs, earlier):
    """Yield the samples so far after each turn. A job that rows share runs once a turn."""
    jobs = {job.key: job for row in rows for job in row.jobs}
    samples = {key: [] for key in jobs if key not in earlier}
    for turn in range(max(runs, slow_runs)):
        for key, taken in samples.items():
            job = jobs[key]
            if turn >= (max(slow_runs, 1) if job.slow else runs):
                continue
            taken += [runner.run(job) for _ in range(job.repeats)]
            row = next(row for row in rows if job in row.jobs)
            outcome = taken[-1].get("error") or f"{taken[-1]['seconds']:.3f} s"
            print(f"turn {turn + 1}, {row.name}, {job.name}: {outcome}", file=sys.stderr)
        yield samples


def record(row, samples, earlier):
    return {
        "title": row.title,
        "machine": machine(),
        "contests": row.contests,
        "samples": {job.name: (earlier | samples)[job.key] for job in row.jobs},
        "earlier": [job.name for job in row.jobs if job.key in earlier],
    }


def main():
    parser = argument_parser()
    options = parser.parse_args()
    work = options.work.absolute()
    results = work / "results.json"
    saved = json.loads(results.read_text()) if results.exists() else {"rows": {}, "slow": {}}

    def chosen(name):
        return any(fnmatch(name, pattern) for pattern in options.rows)

    if options.show:
        print(markdown([row for name, row in saved["rows"].items() if chosen(name)]))
        return
    shop = Workshop(work, options.vocab, options.tokenizers1_python)
    possible = list(
        all_rows(shop, options.published, **{name: getattr(options, name) for name in TEXTS})
    )
    rows = [with_previous(row, options.previous) for row in possible if chosen(row.name)]
    if not rows or options.runs < 1:
        parser.error("nothing to run; --list names the rows that the given texts allow")
    if options.list:
        print(*(f"{row.name:24}{row.title}" for row in rows), sep="\n")
        return

    # Only a peer's training is taken over: whatever runs a model of ours may have changed.
    kept = {job.key for row in rows for job in row.jobs if job.slow and job.keep}
    earlier = {k: v for k, v in saved["slow"].items() if k in kept and options.slow_runs == 0}
    for samples in measure(
        rows, Runner(work, options.keep_models), options.runs, options.slow_runs, earlier
    ):
        saved["slow"] |= {key: samples[key] for key in kept & samples.keys()}
        measured = saved["rows"] | {row.name: record(row, samples, earlier) for row in rows}
        saved["rows"] = {
            r.name: measured[r.name] for r in possible if r.name in measured
        } | measured
        results.write_text(json.dumps(saved, indent=1))
    print(markdown([saved["rows"][row.name] for row in rows]))


if __name__ == "__main__":
    main()
