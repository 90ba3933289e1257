"""Muon for the matrices, and an AdaGrad that touches only the embeddings that a step used."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, cast

import torch
from torch import Tensor
from torch.optim import Optimizer

from tokwb.lm.devices import has_bfloat16

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(Optimizer):
    """Nesterov momentum, with each matrix's step made orthogonal.

    torch's own works on one matrix at a time, and in bfloat16, which most CPUs can only emulate.
    This one stacks the matrices of each shape. `steps` are those of `orthogonalized`, and
    `decay` is the weight decay.
    """

    def __init__(
        self, matrices: Iterable[Tensor], lr: float, momentum: float, steps: int, decay: float = 0
    ) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        groups = [{"params": same_shape} for same_shape in by_shape.values()]
        super().__init__(groups, {"lr": lr, "momentum": momentum, "steps": steps, "decay": decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            matrices, momentum = group["params"], group["momentum"]
            gradients = torch.stack([matrix.grad for matrix in matrices])
            state = self.state[matrices[0]]
            if not state:
                state["velocity"] = torch.zeros_like(gradients)
            state["velocity"].lerp_(gradients, 1 - momentum)
            ahead = gradients.lerp_(state["velocity"], momentum)
            rows, columns = matrices[0].shape
            moves = orthogonalized(ahead.mT if rows > columns else ahead, group["steps"])
            moves = moves.mT if rows > columns else moves
            rate = group["lr"] * max(1, rows / columns) ** 0.5
            torch._foreach_mul_(matrices, 1 - group["lr"] * group["decay"])
            torch._foreach_add_(matrices, moves.contiguous().unbind(), alpha=-rate)


def orthogonalized(matrices: Tensor, steps: int) -> Tensor:
    """Turn each wide matrix U S V' into about U V', by Newton-Schulz (Jordan and others).

    X <- a X + (b A + c A^2) X with A = X X', which moves every singular value towards 1.
    """
    a, b, c = _NEWTON_SCHULZ
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    if has_bfloat16(x.device):
        x = x.bfloat16()
    for _ in range(steps):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return cast(Tensor, x.to(matrices.dtype))


class RowAdagrad(Optimizer):
    """AdaGrad with one sum for each row, on sparse gradients: a step costs only the rows it used.

    s_i <- s_i + mean(g_i^2), and w_i <- w_i - rate * g_i / sqrt(s_i)
    """

    def __init__(self, groups: Iterable[Any], lr: float) -> None:
        super().__init__(groups, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for table in group["params"]:
                gradient, state = table.grad.coalesce(), self.state[table]
                rows, values = gradient.indices()[0], gradient.values()
                if not state:
                    state["squares"] = table.new_full((len(table),), 1e-16)
                squares = state["squares"].index_add_(0, rows, values.square().mean(1))
                table.index_add_(0, rows, values * (-group["lr"] * squares[rows, None].rsqrt()))
