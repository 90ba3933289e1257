"""Run tokwb and its peers side by side, and print Markdown tables of their ratios.

    pip install --group benchmark
    python -m venv .venv-tokenizers1 && .venv-tokenizers1/bin/pip install 'tokenizers==1.0.*' numpy
    python tests/benchmarks/grow_corpus.py train.txt large.txt
    python tests/benchmarks/benchmark.py --work build/benchmark --train train.txt \\
        --heldout heldout.txt --japanese japanese.txt --gold eng.word.dev.tsv \\
        --large large.txt --tokenizers1-python .venv-tokenizers1/bin/python \\
        --published gpt2.json llama3.json --texts heldout.txt code.jsonl japanese.txt

Texts are plain UTF-8. A row runs if its texts are given. Each job is a whole process on two
threads; jobs take turns, and figures are medians, or an encoding loop's best.
Results gather in WORK/results.json, where a row
that is measured again replaces its earlier self. --show prints them all.

In encoding, the peer is the fastest library that gives the ids of tokenizers 0.x. The others drop
out after a turn. Those ids are kept until a model or a text changes, and so is the list of peers
that differed or were far behind, which are not run again. --libraries runs the ones that it names,
whatever they did before: use it after upgrading a peer. The cause of each failure goes to standard
error.
"""

import argparse
import json
import os
import platform
import sys
from collections import defaultdict
from dataclasses import replace
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from jobs import THREADS, Runner
from rows import all_rows
from table import PREVIOUS, leaders, markdown
from workshop import REFERENCE, Workshop

CLOSE = 1.25
"""A peer that takes more than this times the fastest one's time gets no further turn."""
FAR_BEHIND = 1.5
"""Nor a further sitting, if that is so for its CPU time too, which a busy machine changes less."""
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
    add(
        "--texts",
        type=existing_file,
        nargs="+",
        metavar="FILE",
        help="for --published, plain or .jsonl; ready is timed on the first (default: --encode)",
    )
    add("--libraries", nargs="+", metavar="NAME", help="run only these, such as tokwb splintr")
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


@cache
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
    previous = replace(row.ours, name=PREVIOUS, commands=commands, subject=())
    return replace(row, peers=[*row.peers, previous])


def is_reference(job):
    return job.name == REFERENCE and "ids" in job.subject


def still_wanted(rows, samples, margin, figures):
    """The keys of the jobs that another run could tell something about."""
    wanted = set()
    for row in rows:
        done = set()
        for contest in row.contests:
            if contest.is_race:
                near = leaders(record(row, samples, {}, {}), contest.peers, margin, figures)
                done |= set(contest.peers) - set(near)
        wanted |= {job.key for job in row.jobs if job.name not in done and not is_reference(job)}
    return wanted


def measure(rows, jobs, runner, options, references):
    """Yield the samples so far after each turn. A job that rows share runs once a turn."""
    samples, due = {job.key: [] for job in jobs}, jobs
    titles = {job.key: row.name for row in reversed(rows) for job in row.jobs}

    def lacks_runs(job):
        runs = max(options.slow_runs, 1) if job.slow else options.runs
        return len(samples[job.key]) < runs * job.repeats

    while due:
        for job in due:
            taken = samples[job.key]
            taken += [runner.run(job) for _ in range(job.repeats)]
            outcome = taken[-1].get("error") or f"{taken[-1]['seconds']:.3f} s"
            turn = len(taken) // job.repeats
            print(f"turn {turn}, {titles[job.key]}, {job.name}: {outcome}", file=sys.stderr)
        yield samples
        wanted = still_wanted(rows, references | samples, CLOSE, ["seconds"])
        due = [job for job in jobs if job.key in wanted and lacks_runs(job)]


def record(row, samples, earlier, settled):
    known = earlier | settled | samples
    return {
        "title": row.title,
        "place": row.place,
        "machine": machine(),
        "contests": row.contests,
        "samples": {job.name: list(map(job.figures, known.get(job.key, []))) for job in row.jobs},
        "earlier": [job.name for job in row.jobs if job.key in earlier],
        "settled": [job.name for job in row.jobs if job.key in settled],
    }


def main():
    parser = argument_parser()
    options = parser.parse_args()
    work = options.work.absolute()
    results = work / "results.json"
    saved = json.loads(results.read_text()) if results.exists() else defaultdict(dict)

    def chosen(name):
        return any(fnmatch(name, pattern) for pattern in options.rows)

    if options.show:
        print(markdown([row for name, row in saved["rows"].items() if chosen(name)]))
        return
    shop = Workshop(work, options.vocab, options.tokenizers1_python)
    texts = {name: getattr(options, name) for name in TEXTS}
    possible = list(all_rows(shop, options.published, options.texts, **texts))
    rows = [with_previous(row, options.previous) for row in possible if chosen(row.name)]
    if not rows or options.runs < 1:
        parser.error("nothing to run; --list names the rows that the given texts allow")
    if options.list:
        print(*(f"{row.name:40}{row.title}" for row in rows), sep="\n")
        return

    runner, named = Runner(work, options.keep_models), options.libraries
    jobs = {
        job.key: job
        for row in rows
        for job in row.jobs
        if not named or job.name.split()[0] in named or is_reference(job) or job.name == PREVIOUS
    }
    if unknown := set(named or ()) - {job.name.split()[0] for job in jobs.values()}:
        parser.error(f"the chosen rows have no library named {', '.join(sorted(unknown))}")
    # Only a peer's training is taken over: whatever runs a model of ours may have changed.
    kept = {key for key, job in jobs.items() if job.slow and job.keep}
    earlier = {k: v for k, v in saved["slow"].items() if k in kept and options.slow_runs == 0}
    prints = {key: runner.fingerprint(job) for key, job in jobs.items()}
    settled = {
        key: saved["settled"][prints[key]]
        for key, job in jobs.items()
        if prints[key] in saved["settled"] and (is_reference(job) or not named)
    }
    to_run = [job for key, job in jobs.items() if key not in earlier | settled]
    references = {key: taken for key, taken in settled.items() if is_reference(jobs[key])}
    for samples in measure(rows, to_run, runner, options, references):
        saved["slow"] |= {key: samples[key] for key in kept & samples.keys()}
        # A job that was behind in the chosen rows may lead in another.
        wanted = still_wanted(
            possible, references | samples, FAR_BEHIND, ["seconds", "cpu_seconds"]
        )
        for key, taken in samples.items():
            saved["settled"].pop(prints[key], None)
            if prints[key] and key not in wanted and "error" not in taken[0]:
                saved["settled"][prints[key]] = taken
        measured = saved["rows"] | {r.name: record(r, samples, earlier, settled) for r in rows}
        saved["rows"] = {
            r.name: measured[r.name] for r in possible if r.name in measured
        } | measured
        results.write_text(json.dumps(saved, indent=1))
    print(markdown([saved["rows"][row.name] for row in rows]))


if __name__ == "__main__":
    main()
