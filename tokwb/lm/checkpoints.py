"""The state of an unfinished run, in one safetensors file."""

import json
import os
import time
from contextlib import suppress
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn
from torch.optim import Optimizer

from tokwb.errors import TokwbError
from tokwb.runtime.files import write_whole

SECONDS_BETWEEN = 60.0
_MOST_TIME_SHARE = 0.05


class Checkpoint:
    """Weights, optimiser state and the losses so far. The step's number settles all else."""

    def __init__(self, path: str, signature: str) -> None:
        self._path, self._signature = path, signature
        self._due = time.monotonic() + SECONDS_BETWEEN
        self.restored_steps = 0

    def restore(self, module: nn.Module, optimizers: list[Optimizer]) -> list[float]:
        """Load the file if there is one, and return the loss of each step that it had done."""
        if not os.path.exists(self._path):
            return []
        try:
            with safe_open(self._path, "pt") as file:
                notes = file.metadata() or {}
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, OSError) as error:
            raise TokwbError(
                f"cannot read {self._path} ({error}); remove it to start anew"
            ) from None
        if notes.get("signature") != self._signature:
            raise TokwbError(
                f"{self._path} is of an unfinished run with other text or settings; repeat that "
                "run's command to finish it, or remove the file, or choose another output"
            )
        for name, weight in module.named_parameters():
            weight.data.copy_(tensors.pop(name))
        states: list[dict[int, Any]] = [{} for _ in optimizers]
        for name, tensor in tensors.items():
            optimizer_number, weight_number, key = name.split("/")
            states[int(optimizer_number)].setdefault(int(weight_number), {})[key] = tensor
        for optimizer, state in zip(optimizers, states, strict=True):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        losses: list[float] = json.loads(notes["losses"])
        self.restored_steps = len(losses)
        return losses

    def save_if_due(
        self, module: nn.Module, optimizers: list[Optimizer], losses: list[float]
    ) -> None:
        if (start := time.monotonic()) < self._due:
            return
        tensors = {name: weight.data for name, weight in module.named_parameters()}
        for optimizer_number, optimizer in enumerate(optimizers):
            for weight_number, state in optimizer.state_dict()["state"].items():
                tensors |= {
                    f"{optimizer_number}/{weight_number}/{key}": state[key] for key in state
                }
        # On a GPU, an LSTM's weights share one buffer, which safetensors refuses.
        copies = {
            name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors.items()
        }
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        with write_whole(self._path) as file:
            file.write(save(copies, {"signature": self._signature, "losses": json.dumps(losses)}))
        end = time.monotonic()
        self._due = end + max(SECONDS_BETWEEN, (end - start) / _MOST_TIME_SHARE)

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._path)
