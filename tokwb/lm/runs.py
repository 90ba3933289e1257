"""Doing many runs: each only once, since results are kept, and side by side where that helps."""

import hashlib
import json
import os
import pickle
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

import torch

from tokwb.errors import TokwbError
from tokwb.lm.devices import computing, device_named
from tokwb.lm.worker import Worker, run_once
from tokwb.runtime.cluster import connect
from tokwb.runtime.files import StrPath, check_output, write_whole
from tokwb.runtime.progress import Progress
from tokwb.runtime.threads import thread_count

MOST_CPU_PROCESSES = 8
"""Each holds its own copy of torch and of a network."""

Result = dict[str, Any]


class Job(Protocol):
    """A picklable piece of work whose result is plain JSON."""

    @property
    def signature(self) -> str:
        """All that the result depends on. Jobs with the same one are done once."""

    def __call__(self, device: str | None, checkpoint: str | None, progress: Progress) -> Result:
        """Do the work. `checkpoint` is a path that it may resume from and write to."""


class Runner:
    """Does the jobs whose results the folder `work` does not hold yet.

    `device` is a list with commas, with one run at a time on each entry. By default that is every
    GPU; or else a process for each core, since a small network makes poor use of several.
    """

    def __init__(
        self, work: StrPath, device: str | None, threads: int | None, scheduler: str | None
    ) -> None:
        check_output(work, folder=True)
        if scheduler is not None and (threads is not None or "," in (device or "")):
            raise TokwbError(
                "with --scheduler the workers set --threads, and --device names just one"
            )
        self._work, self._device, self.scheduler = os.path.abspath(work), device, scheduler
        self.threads = thread_count(threads)
        self._shares: dict[str, float] = {}
        if device is not None and scheduler is None:
            self.devices = [str(device_named(name.strip())) for name in device.split(",")]
        else:
            gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
            self.devices = gpus or ["cpu"] * min(self.threads, MOST_CPU_PROCESSES)

    def unfinished(self, jobs: Sequence[Job]) -> list[Job]:
        distinct = {job.signature: job for job in jobs}
        return [job for job in distinct.values() if self._kept(job) is None]

    def results(self, jobs: Sequence[Job], progress: Progress) -> list[Result]:
        """The result of each job, in their order."""
        if waiting := self.unfinished(jobs):
            self._shares = {job.signature: 0.0 for job in waiting}
            self._progress = progress
            try:
                os.makedirs(self._work, exist_ok=True)
            except OSError as error:
                raise TokwbError(f"cannot write {self._work}: {error.strerror}") from error
            if self.scheduler is not None:
                self._on_cluster(waiting, self.scheduler)
            elif min(len(waiting), len(self.devices)) > 1:
                self._side_by_side(deque(waiting), self.devices[: len(waiting)])
            else:
                self._here(waiting)
        return [self._kept(job) or {} for job in jobs]

    def _here(self, jobs: list[Job]) -> None:
        with computing(self.threads):
            for job in jobs:
                self._keep(
                    job, job(self.devices[0], self._checkpoint(job), partial(self._report, job))
                )

    def _side_by_side(self, jobs: deque[Job], devices: list[str]) -> None:
        def keep_busy(worker: Worker) -> None:
            with suppress(IndexError):
                while job := jobs.popleft():
                    report = partial(self._report, job)
                    self._keep(job, worker.run(pickle.dumps(job), self._checkpoint(job), report))

        workers = [Worker(device, max(1, self.threads // len(devices))) for device in devices]
        with ThreadPoolExecutor(len(workers)) as pool:
            try:
                for future in as_completed([pool.submit(keep_busy, worker) for worker in workers]):
                    future.result()
            finally:
                jobs.clear()
                for worker in workers:
                    worker.stop()

    def _on_cluster(self, jobs: list[Job], scheduler: str) -> None:
        with connect(scheduler) as cluster:
            cluster.threads()
            work = partial(run_once, device=self._device)
            futures = [cluster.submit(work, cluster.store(pickle.dumps(job))) for job in jobs]
            for job, future in zip(jobs, futures, strict=True):
                self._keep(job, cluster.result(future))

    def _report(self, job: Job, stage: str, done: int, total: int | None) -> None:
        """One bar for all runs. Training is most of a run, and scoring the rest."""
        start, share = {"Training": (0.0, 0.8), "Scoring": (0.8, 0.2)}.get(stage, (0.0, 0.0))
        reached = start + share * done / (total or 1)
        self._shares[job.signature] = max(self._shares[job.signature], reached)
        self._progress(
            "Training", round(1000 * sum(self._shares.values())), 1000 * len(self._shares)
        )

    def _path(self, job: Job) -> str:
        return os.path.join(self._work, hashlib.sha256(job.signature.encode()).hexdigest()[:16])

    def _checkpoint(self, job: Job) -> str:
        return self._path(job) + ".safetensors"

    def _keep(self, job: Job, result: Result) -> None:
        with write_whole(self._path(job) + ".json") as file:
            file.write(json.dumps({"signature": job.signature, "result": result}).encode())
        with suppress(FileNotFoundError):
            os.unlink(self._checkpoint(job))
        self._report(job, "Scoring", 1, 1)

    def _kept(self, job: Job) -> Result | None:
        """A file that is missing or damaged only means that the run is done again."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            with open(self._path(job) + ".json", "rb") as file:
                stored = json.load(file)
            if stored["signature"] == job.signature:
                return dict(stored["result"])
        return None
