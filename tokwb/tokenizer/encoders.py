"""A tokenizer's compiled encoders: one for each thread at work, kept with their caches."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

from tokwb.kernel._encoder import Encoder
from tokwb.kernel._word_encoder import Stage
from tokwb.runtime.threads import batches_of_size, borrow, map_in_order, thread_count
from tokwb.text.normalizing import check_text

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    FlatIds = tuple[NDArray[np.int32], NDArray[np.int64]]

Result = TypeVar("Result")

BATCH_CHARACTERS = 2**17
"""What a thread encodes at a time: little enough to stay in the processor's cache."""


class Encoders:
    def __init__(
        self,
        new_stage: Callable[[], Stage],
        id_count: int,
        first_space: bool = False,
        normalize: Callable[[str], str] | None = None,
    ) -> None:
        """`normalize`, and then `first_space`, prepare each text of a batch for the stage."""
        self._new_stage, self._id_count = new_stage, id_count
        self._first_space, self._normalize = first_space, normalize
        self.idle: list[Encoder] = []

    def run(self, encode: Callable[..., Result], *arguments: object) -> Result:
        """Call a method of `Encoder` on an idle one."""
        encoder = borrow(self.idle, lambda: Encoder(self._new_stage(), self._numbers))
        result = encode(encoder, *arguments)
        self.idle.append(encoder)
        return result

    def encode(self, text: str, prefix_space: bool = True) -> list[int]:
        try:
            prepared = self._normalize(text) if self._normalize else text
            ids: list[int] = self.run(Encoder.encode, prepared, prefix_space and self._first_space)
        except (TypeError, AttributeError, UnicodeError):
            check_text(text)
            raise
        return ids

    def encode_batch(self, texts: list[str], threads: int | None) -> list[list[int]]:
        batches = self._in_batches(Encoder.encode_lists, texts, threads)
        return [ids for batch in batches for ids in batch]

    def encode_flat(self, texts: list[str], threads: int | None) -> "FlatIds":
        import numpy as np

        # Growing one buffer touches half the new memory that joining the parts would.
        all_ids, offsets = bytearray(), [np.zeros(1, np.int64)]
        for ids, ends in self._in_batches(Encoder.encode_flat, texts, threads):
            offsets.append(np.frombuffer(ends, np.int64) + len(all_ids) // 4)
            all_ids += ids
        return np.frombuffer(all_ids, np.int32), np.concatenate(offsets)

    def encode_block(self, block: bytes) -> "FlatIds | None":
        import numpy as np

        if self._normalize:
            return None
        ids, ends = self.run(Encoder.encode_block, block, self._first_space)
        return np.frombuffer(ids, np.int32), np.append(0, np.frombuffer(ends, np.int64))

    @cached_property
    def _numbers(self) -> list[int]:
        return list(range(self._id_count))

    def _in_batches(
        self, encode: Callable[..., Result], texts: list[str], threads: int | None
    ) -> Iterator[Result]:
        def work(batch: list[str]) -> Result:
            prepared = list(map(self._normalize, batch)) if self._normalize else batch
            return self.run(encode, prepared, self._first_space)

        try:
            batches = batches_of_size(texts, BATCH_CHARACTERS, len)
            first = list(islice(batches, thread_count(threads)))
            yield from map_in_order(work, chain(first, batches), max(1, len(first)))
        except (TypeError, AttributeError, UnicodeError):
            for index, text in enumerate(texts):
                check_text(text, f"text {index}")
            raise
