"""A corpus in batches, so that memory does not follow its size."""

from collections.abc import Iterator

from tokwb.corpus.documents import ReadOptions, read_documents
from tokwb.corpus.reading import Paths, display_name, find_files, reading_progress
from tokwb.errors import TokwbError
from tokwb.runtime.progress import Progress

BATCH_CHARACTERS = 2**20


def read_batches(paths: Paths, options: ReadOptions, progress: Progress) -> Iterator[list[str]]:
    """The documents that are not empty. A corpus with none is an error."""
    files = find_files(paths)
    on_bytes = reading_progress(files, progress)
    batch: list[str] = []
    size = 0
    for path in files:
        for document in filter(None, read_documents(path, options, on_bytes)):
            if size >= BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
            batch.append(document)
            size += len(document)
    if not batch:
        names = ", ".join(map(display_name, files[:3])) or "an empty list of files"
        raise TokwbError(f"there is no text in {names}; give a file that has some")
    yield batch
