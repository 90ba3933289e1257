"""A child process that does runs, one after another, so that several can go side by side.

Processes, and not threads, since torch has one random generator and one thread count for each.
"""

import os
import pickle
import signal
import subprocess
import sys
import warnings
from typing import Any

from tokwb.errors import TokwbError, TokwbWarning, warn
from tokwb.runtime.progress import Progress, silent

_START = "import sys; sys.path[:] = sys.argv[1:]; from tokwb.lm.worker import serve; serve()"


class Worker:
    def __init__(self, device: str | None, threads: int) -> None:
        self._device = device
        self._process: Any = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], str(threads)),
        )

    def run(self, job: bytes, checkpoint: str | None, progress: Progress = silent) -> Any:
        """The result of a pickled job. Its progress, warnings and error come out here."""
        try:
            pickle.dump((job, self._device, checkpoint), self._process.stdin)
            self._process.stdin.flush()
            while True:
                match pickle.load(self._process.stdout):
                    case "progress", report:
                        progress(*report)
                    case "warning", message:
                        warn(message)
                    case "error", message:
                        raise TokwbError(message)
                    case "result", result:
                        return result
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            code = self._process.wait()
            cause = "was killed, most likely for lack of memory" if code < 0 else "failed"
            raise TokwbError(
                f"a run's process {cause} (exit code {code}); finished runs are kept, so repeat "
                "the command, with fewer side by side: --device cpu, or one GPU"
            ) from None

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()


def run_once(job: bytes, device: str | None) -> Any:
    """For a Dask worker, each of whose threads stands for one core."""
    worker = Worker(device, threads=1)
    try:
        return worker.run(job, None)
    finally:
        worker.stop()


def serve() -> None:
    """The child's side. It ends when its parent closes the pipes, or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent sees Ctrl-C too, and stops it
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    channel = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever a library prints is no message

    def send(kind: str, content: object) -> None:
        try:
            pickle.dump((kind, content), channel)
            channel.flush()
        except OSError:
            os._exit(1)

    warnings.simplefilter("always", TokwbWarning)
    warnings.showwarning = lambda message, *_, **__: send("warning", str(message))
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        job, device, checkpoint = pickle.load(sys.stdin.buffer)
        try:
            send("result", pickle.loads(job)(device, checkpoint, lambda *at: send("progress", at)))
        except TokwbError as error:
            send("error", str(error))
