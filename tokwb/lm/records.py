"""What the functions for causal networks return. Nothing here needs torch."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class CurvePoint:
    """The mean training loss since the point before."""

    bytes: int
    """Read so far."""
    loss: float
    """Nats per predicted token."""


@dataclass(frozen=True, kw_only=True)
class Training:
    """What `train` did."""

    output: str
    arch: str
    bytes: int
    """Of text trained on, with one for each line end. Text that is read twice counts twice."""
    text_bytes: int
    """Of distinct text."""
    tokens: int
    steps: int
    flops: float
    parameters: int
    curve: tuple[CurvePoint, ...]
    resumed_steps: int
    """Steps that a checkpoint had done already."""
    signature: str
