"""Grouping a stream into batches, so that a task is neither tiny nor as large as the input."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def batches_of_size(
    items: Iterable[Item], size: int, size_of: Callable[[Item], int], overhead: int = 0
) -> Iterator[list[Item]]:
    """The items in order, in lists that end as soon as they reach `size`. None is empty.

    Each item counts `overhead` more than its size, so that empty ones fill a batch too.
    """
    batch: list[Item] = []
    filled = 0
    for item in items:
        batch.append(item)
        filled += size_of(item) + overhead
        if filled >= size:
            yield batch
            batch, filled = [], 0
    if batch:
        yield batch
