"""How long work reports to whoever waits for it."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with the stage's name, the work done, and the total if that is known."""


def silent(stage: str, done: int, total: int | None) -> None:
    """Report to nobody."""
