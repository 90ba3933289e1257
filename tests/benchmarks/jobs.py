"""Jobs: commands that are timed as whole processes, in turns."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

THREADS = 2


@dataclass(frozen=True)
class Job:
    name: str
    """Who does the work, as the table shows it."""
    commands: tuple[tuple[str, ...], ...]
    """Run one after another; their times add up."""
    needs: tuple["Job", ...] = ()
    makes: Path | None = None
    keep: bool = False
    """Whether a file that it made in an earlier sitting will do. Ours will only if asked."""
    reports: bool = False
    """Whether it prints figures as JSON. Its own `seconds` then stand for the process's."""
    slow: bool = False
    repeats: int = 1
    """Runs a turn, for jobs so short that one run is mostly noise."""
    text: str | None = None
    """Of the texts that it reports on, the name of the one that this row is about."""
    subject: tuple[str | Path, ...] = ()
    """The settings and the files on which its result depends, if that may be kept."""

    @property
    def key(self):
        return json.dumps(self.commands)

    def figures(self, sample):
        return sample | sample.get("by_text", {}).get(self.text, {})


def job(name, *command, **details):
    return Job(name, (tuple(map(str, command)),), **details)


class Runner:
    def __init__(self, work, keep_all=False, threads=THREADS):
        """Jobs are held to the first `threads` cores, or may use all if that is None."""
        self._keep_all = keep_all
        # `tokwb compare` loads the models of the current folder, so commands run in an empty one.
        self._folder = work / "empty"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._environment = os.environ | ({"RAYON_NUM_THREADS": str(threads)} if threads else {})
        self._environment.pop("PYTHONDONTWRITEBYTECODE", None)
        self._last = {}
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])

    def _prepare(self, job):
        """Make what the job needs. Return the sample of a step that failed, if any did."""
        for needed in job.needs:
            is_kept = (needed.keep or self._keep_all) and needed.makes.exists()
            if needed.key not in self._last and not is_kept:
                self.run(needed)
            if "error" in self._last.get(needed.key, {}):
                return self._last[needed.key]
        return None

    def fingerprint(self, job):
        """A name for the job's result that holds until one of its files changes, or None."""
        if not job.subject or self._prepare(job):
            return None
        parts = (f"{p.name}:{_digest(p)}" if isinstance(p, Path) else p for p in job.subject)
        return " ".join([job.name, *parts])

    def run(self, job):
        """One sample: `seconds`, `peak_mb` and what the job reports, or else `error`."""
        if failure := self._prepare(job):
            self._last[job.key] = failure
            return failure
        parts = [self._run_command(command, job.reports) for command in job.commands]
        sample = next((part for part in parts if "error" in part), None) or parts[0] | {
            "seconds": sum(part["seconds"] for part in parts),
            "peak_mb": max(part["peak_mb"] for part in parts),
        }
        self._last[job.key] = sample
        return sample

    def _run_command(self, command, reports):
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            start = time.perf_counter()
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                cwd=self._folder,
                env=self._environment,
            )
            # A child's peak starts at its parent's, so this process must never hold a corpus.
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                return {"error": _last_line(errors) or f"exit code {process.returncode}"}
            peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            sample = {"seconds": seconds, "peak_mb": peak_bytes / 1e6}
            return sample | json.loads(_last_line(output)) if reports else sample


@cache
def _digest(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def _last_line(file):
    file.seek(0)
    return file.read().decode(errors="replace").strip().rpartition("\n")[2]
