"""Training runs for `rank` and `scale`: a run, its result, and the scheduler that does runs.

A `Run` describes the training of one network, and a `Scorer` how it is then evaluated. The result
is kept in a folder under a signature of all that it depends on, so no run is done twice.
"""

import hashlib
import json
import math
import os
import pickle
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol, Unpack

import torch

from tokwb.analysis.models import Models, load_named
from tokwb.corpus.read_options import Reading, ReadOptions
from tokwb.corpus.reading import Paths
from tokwb.errors import TokwbError
from tokwb.evaluation.bootstrap import Metrics
from tokwb.evaluation.signature import model_checksum, sign
from tokwb.lm.devices import Processes, computing, device_named
from tokwb.lm.models.sizes import DEFAULT_WORK, Size, byte_count, shown_bytes, size_named
from tokwb.lm.training import SMALLER_RUN, Run, training_text, warn_of_few_steps
from tokwb.runtime.cluster import connect
from tokwb.runtime.files import StrPath, check_output, os_errors, write_whole
from tokwb.runtime.processes import ChildProcess, ChildProcessFailure
from tokwb.runtime.progress import Progress, silent
from tokwb.runtime.threads import thread_count

MOST_CPU_PROCESSES = 8
"""Each holds its own copy of torch and of a network."""

Job = Callable[[str | None, str | None, Progress], Any]
"""Picklable work. It takes a device and a checkpoint's path, and returns plain JSON."""


class Scorer(Protocol):
    """Evaluates each trained network. It is pickled, to go with a run to another process."""

    higher_is_better: bool
    settings: Mapping[str, object]
    """All that its scores depend on, for signatures."""
    plan: str
    """What it will do, such as "scoring them on 400 kB of the held-out text"."""
    scored_bytes: int | None
    """How much text it runs a network on, for the estimate of time. None gives no estimate."""

    def score(
        self, run: Run, model: Any, context: int, device: str | None, progress: Progress
    ) -> Any:
        """Evaluate `model`, trained on windows of `context` tokens. Return plain JSON, to keep."""

    def metrics(self, scores: Any) -> Metrics:
        """Compute each metric and its resamples from what `score` gave. The first one ranks."""


@dataclass(frozen=True)
class RunResult:
    """What a run cost, as the fields of `Training`, and what its scorer made of the network."""

    run: Run
    training: dict[str, Any]
    scores: Any
    metrics: Metrics


class ExperimentOptions(Reading, total=False):
    """The keywords that `rank`, `rank_on_task` and `scale` share. `Experiment` has the defaults."""

    size: str | Size
    train_bytes: int | str | None
    seed: int
    learning_rate: float | None
    work: StrPath
    device: str | None
    scheduler: str | None
    threads: int | None
    announce: Callable[[str], None]
    """Told, before any training, what is to be done and about how long it will take."""
    progress: Progress


class Experiment:
    """Loads the tokenizers and the text, and does runs, which the caller varies from `base`."""

    def __init__(
        self,
        train: Paths,
        models: Models,
        arch: str,
        *,
        size: str | Size = "tiny",
        train_bytes: int | str | None = None,
        seed: int = 0,
        learning_rate: float | None = None,
        work: StrPath = DEFAULT_WORK,
        device: str | None = None,
        scheduler: str | None = None,
        threads: int | None = None,
        announce: Callable[[str], None] = lambda plan: None,
        progress: Progress = silent,
        **reading: Unpack[Reading],
    ) -> None:
        self._scheduler = Scheduler(work, device, threads, scheduler, progress)
        self._announce, self.progress = announce, progress
        self.text = training_text(train, arch, ReadOptions(**reading))
        self._text_checksum = cache(partial(self.text.checksum, progress=progress))
        self.tokenizers, size = load_named(models), size_named(size)
        # At least one step, so that a tiny corpus is blamed, and not an option that was left out.
        self.train_bytes = byte_count(train_bytes) or max(
            size.step_bytes, self.text.default_bytes(size, progress)
        )
        self.base = Run(
            tokenizer=next(iter(self.tokenizers.values())),
            text=self.text,
            arch=arch,
            size=size,
            train_bytes=self.train_bytes,
            seed=seed,
            learning_rate=learning_rate,
        )

    def signature(self, run: Run, scorer: Scorer, **more: object) -> str:
        """Sign `more`, and all that a run's score depends on besides its tokenizer and seed."""
        text = {"bytes": run.most_bytes, "train": self._text_checksum(run.most_bytes)}
        return sign({**run.settings(), **text, **scorer.settings, **more})

    def results(self, runs: Sequence[Run], scorer: Scorer) -> list[RunResult]:
        """Train and score each run whose result is not kept, and return all results in order."""
        warn_of_few_steps(min(run.most_bytes // run.size.step_bytes for run in runs))
        signed = [
            (self.signature(run, scorer, model=model_checksum(run.tokenizer), seed=run.seed), run)
            for run in runs
        ]
        if new := {key: run for key, run in signed if self._scheduler.kept(key) is None}:
            self._announce(self._plan(list(new.values()), len(runs), scorer))
            jobs = {key: partial(_train_and_score, run, scorer) for key, run in new.items()}
            self._scheduler.do(jobs)
        else:
            self._announce(f"All {len(runs)} runs are kept from before.")
        results = []
        for key, run in signed:
            training, scores = self._scheduler.kept(key)
            results.append(RunResult(run, training, scores, scorer.metrics(scores)))
        return results

    def _plan(self, runs: list[Run], total: int, scorer: Scorer) -> str:
        amounts, scheduler = {run.most_bytes for run in runs}, self._scheduler
        most = "up to " * (len(amounts) > 1) + shown_bytes(max(amounts))
        plan = f"Training {len(runs)} of {total} networks, on {most} of the text, and {scorer.plan}"
        if scheduler.address is not None or scorer.scored_bytes is None:
            return f"{plan}."
        on_cpu = scheduler.devices[0] == "cpu"
        seconds = sum(_rough_seconds(run, scorer.scored_bytes, on_cpu) for run in runs)
        units = scheduler.threads if on_cpu else len(set(scheduler.devices))
        if (minutes := math.ceil(seconds / units / 60)) > 120:
            return f"{plan}: about {minutes / 60:,.0f} hours."
        return f"{plan}: about {minutes} minute{'s' * (minutes > 1)}."


def _train_and_score(
    run: Run, scorer: Scorer, device: str | None, checkpoint: str | None, progress: Progress
) -> Any:
    """Train a network as `train` would, but with no text held out, and score it."""
    with computing(remedy=SMALLER_RUN):
        objective, batches = run.prepare(progress)
        training = run.fit(objective, batches, Processes(device), checkpoint, progress)
        scores = scorer.score(run, objective.model, batches.context, device, progress)
    return asdict(training), scores


def _rough_seconds(run: Run, scored_bytes: int, on_cpu: bool) -> float:
    """Estimate a run's time from its FLOPs, on one core or one GPU."""
    size, pieces, amount = run.size, run.tokenizer.vocab_size, run.most_bytes
    body = 12 * size.layers * size.width**2
    training = 6 * (body + size.width * min(size.sampled_classes or pieces, pieces)) * amount
    scoring = 2 * (body + size.width * pieces) * scored_bytes
    flops = (training + scoring) / 4.5  # bytes per token
    if on_cpu:
        return flops / 30e9
    return 5 + max(flops / 100e12, 0.003 * size.layers * amount / size.step_bytes)


class Scheduler:
    """Does jobs here, in child processes or on Dask workers, and keeps their results in `work`.

    `device` is a list with commas, with one job at a time on each entry. By default that is every
    GPU; or else a process for each core, since a small network makes poor use of several. They
    are processes because torch has one random generator and one thread count in each.
    """

    def __init__(
        self,
        work: StrPath,
        device: str | None,
        threads: int | None,
        address: str | None,
        progress: Progress,
    ) -> None:
        check_output(work, folder=True)
        if address is not None and (threads is not None or "," in (device or "")):
            raise TokwbError(
                "with `scheduler=` the workers set `threads=`, and `device=` names just one"
            )
        self._work, self._device, self._progress = os.path.abspath(work), device, progress
        self.address, self.threads = address, thread_count(threads)
        if device is not None and address is None:
            self.devices = [str(device_named(name.strip())) for name in device.split(",")]
        else:
            gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
            self.devices = gpus or ["cpu"] * min(self.threads, MOST_CPU_PROCESSES)

    def kept(self, signature: str) -> Any:
        """Read a job's result. A file that is missing or damaged gives None: it is done again."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            stored = json.loads(Path(self._path(signature, ".json")).read_bytes())
            if stored["signature"] == signature:
                return stored["result"]
        return None

    def do(self, jobs: Mapping[str, Job]) -> None:
        """Do the jobs, and keep each result under the job's key as soon as it is finished."""
        self._shares_done = dict.fromkeys(jobs, 0.0)
        with os_errors(f"cannot write {self._work}"):
            os.makedirs(self._work, exist_ok=True)
        if self.address is not None:
            self._on_cluster(jobs, self.address)
        elif len(devices := self.devices[: len(jobs)]) > 1:
            self._in_parallel(deque(jobs.items()), devices)
        else:
            with computing(self.threads):
                for signature, job in jobs.items():
                    self._do_and_keep(signature, job, devices[0])

    def _in_parallel(self, waiting: deque[tuple[str, Job]], devices: list[str]) -> None:
        def keep_busy(child: ChildProcess, device: str) -> None:
            with suppress(IndexError):  # no job is left
                while True:
                    signature, job = waiting.popleft()
                    self._do_and_keep(signature, partial(_call_in, child, job), device)

        children = [_child(max(1, self.threads // len(devices))) for _ in devices]
        with ThreadPoolExecutor(len(children)) as pool:
            try:
                pairs = zip(children, devices, strict=True)
                for future in as_completed([pool.submit(keep_busy, *pair) for pair in pairs]):
                    future.result()
            finally:
                waiting.clear()
                for child in children:
                    child.stop()

    def _on_cluster(self, jobs: Mapping[str, Job], address: str) -> None:
        with connect(address) as cluster:
            work = partial(_do_on_dask_worker, device=self._device)
            tasks = [cluster.submit(work, cluster.store(pickle.dumps(it))) for it in jobs.values()]
            for signature, future in zip(jobs, tasks, strict=True):
                self._keep(signature, cluster.result(future))

    def _do_and_keep(self, signature: str, job: Job, device: str) -> None:
        checkpoint = self._path(signature, ".safetensors")
        self._keep(signature, job(device, checkpoint, partial(self._report, signature)))

    def _keep(self, signature: str, result: Any) -> None:
        with write_whole(self._path(signature, ".json")) as file:
            file.write(json.dumps({"signature": signature, "result": result}).encode())
        Path(self._path(signature, ".safetensors")).unlink(missing_ok=True)
        self._report(signature, "Scoring", 1, 1)

    def _report(self, signature: str, stage: str, done: int, total: int | None) -> None:
        """Move one progress bar for all jobs. Training is most of a job, and scoring the rest."""
        start, share = {"Training": (0.0, 0.8), "Scoring": (0.8, 0.2)}.get(stage, (0.0, 0.0))
        shares = self._shares_done
        shares[signature] = max(shares[signature], start + share * done / (total or 1))
        self._progress("Training", round(1000 * sum(shares.values())), 1000 * len(shares))

    def _path(self, signature: str, suffix: str) -> str:
        name = hashlib.sha256(signature.encode()).hexdigest()[:16]
        return os.path.join(self._work, name + suffix)


def _child(threads: int) -> ChildProcess:
    return ChildProcess(dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], str(threads)))


def _call_in(
    child: ChildProcess, job: Job, device: str | None, checkpoint: str | None, progress: Progress
) -> Any:
    try:
        return child.call(job, device, checkpoint, progress=progress)
    except ChildProcessFailure as cause:
        raise TokwbError(
            f"a run's process failed ({cause}); finished runs are kept, so repeat the command, "
            "with fewer side by side: `device='cpu'`, or one GPU"
        ) from None


def _do_on_dask_worker(job: bytes, device: str | None) -> Any:
    """Do a pickled job on one core, for which each of a worker's threads stands."""
    with _child(threads=1) as child:
        return _call_in(child, pickle.loads(job), device, None, silent)
