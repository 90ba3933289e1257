"""Where a network runs: one device, or one for each process that accelerate has started."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import get_cpu_distributed_information
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from tokwb.errors import TokwbError
from tokwb.formats.libraries import library_errors
from tokwb.runtime.threads import thread_count


def device_named(name: str | None) -> torch.device:
    """The torch device of this name; by default a GPU if there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.zeros(1, device=name).item()
    except Exception as error:  # each backend has its own way to fail
        cause = str(error).partition("\n")[0][:200]
        raise TokwbError(f"cannot use `device='{name}'` ({cause}); try `device='cpu'`") from None
    return torch.device(name)


@contextmanager
def computing(
    threads: int | None = None, remedy: str = "choose a smaller network"
) -> Iterator[None]:
    """Run torch on at most `threads` threads, and turn a lack of memory into one clear error."""
    before = torch.get_num_threads()
    if threads is not None:
        torch.set_num_threads(thread_count(threads))
    try:
        # oneDNN keeps a GELU or LSTM kernel for each shape of batch, which comes to gigabytes.
        with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
            yield
    except torch.OutOfMemoryError:
        raise TokwbError(f"the GPU is out of memory; {remedy}, or use `device='cpu'`") from None
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "DefaultCPUAllocator" not in str(error):
            raise
        raise TokwbError(f"out of memory; {remedy}") from None
    finally:
        torch.set_num_threads(before)


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8


@contextmanager
def mixed_precision(device: torch.device) -> Iterator[None]:
    """Multiply in bfloat16 on the GPUs that are made for it. Weights stay in float32."""
    if not has_bfloat16(device):
        yield
        return
    # cuDNN's attention makes a new plan for each length, and nearly every batch has another.
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    with torch.autocast("cuda", torch.bfloat16), sdpa_kernel(kernels):
        yield


def on_device(values: ArrayLike, device: torch.device) -> Tensor:
    """Copy an array without waiting for the GPU to finish what it was doing."""
    tensor = torch.from_numpy(np.ascontiguousarray(values))
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


class Processes:
    """The processes that share each batch: those of `accelerate launch`, or else just this one."""

    def __init__(self, device: str | None) -> None:
        self.device, self.index, self.count = device_named(device), 0, 1
        # This reads the variables of torchrun and of every MPI, whatever the device.
        if (started := get_cpu_distributed_information().world_size) == 1:
            return
        with library_errors(f"cannot join the {started} processes that were started"):
            self._accelerator = Accelerator(cpu=self.device.type == "cpu")
        self.device, self.index = self._accelerator.device, self._accelerator.process_index
        self.count = self._accelerator.num_processes
        if self.count != started:
            raise TokwbError(
                f"{started} processes were started, but accelerate cannot join them on "
                f"{self.device.type}; start them with: accelerate launch --multi_gpu -m tokwb"
            )

    @property
    def is_first(self) -> bool:
        """Whether this is the one that writes and reports."""
        return self.index == 0

    def total(self, value: Tensor) -> Tensor:
        """The sum of `value` over the processes."""
        summed: Tensor = value if self.count == 1 else self._accelerator.reduce(value, "sum")
        return summed

    def add_gradients(self, weights: Iterable[Tensor]) -> None:
        """Give every process the sum of all their gradients, in one exchange."""
        if self.count == 1:
            return
        learning = [(weight, weight.grad) for weight in weights if weight.grad is not None]
        flat = self.total(torch.cat([gradient.to_dense().flatten() for _, gradient in learning]))
        parts = flat.split([weight.numel() for weight, _ in learning])
        for (weight, gradient), part in zip(learning, parts, strict=True):
            summed = part.view_as(weight)
            weight.grad = summed.to_sparse(1) if gradient.is_sparse else summed
