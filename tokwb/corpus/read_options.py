"""How a corpus is read: the options that every function and command with a corpus shares."""

import dataclasses
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypedDict

from tokwb.corpus.notes import Notes
from tokwb.errors import TokwbError, check_choice

FORMATS = ("text", "jsonl", "json", "csv", "tsv", "parquet", "arrow")

_SKIPPED_FILES = (
    "--skip-bad passed over files, or the rest of them: {count} in all. The first: {first}"
)
_SKIPPED_RECORDS = "--skip-bad passed over records: {count} in all. The first: {first}"
_FILE_REMEDY = ". To do without such files, use --skip-bad, or in a folder --include or --exclude"
_RECORD_REMEDY = ". To pass over such records, use --skip-bad"


class Reading(TypedDict, total=False):
    """The keywords of every function that reads a corpus, as `**reading: Unpack[Reading]`."""

    format: str | None
    field: str | None
    include: str | Iterable[str]
    exclude: str | Iterable[str]
    skip_bad: bool
    encoding: str
    whole_files: bool


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """`Reading`, checked and with its defaults: `ReadOptions(**reading)`."""

    format: str | None = None
    """Overrides what the names of the files say."""
    field: str | None = None
    """Where a record holds its text, such as `messages.content`. None means `text`."""
    include: str | Iterable[str] = ()
    exclude: str | Iterable[str] = ()
    skip_bad: bool = False
    encoding: str = "utf-8"
    whole_files: bool = False
    notes: Notes = dataclasses.field(default_factory=Notes, init=False, compare=False, repr=False)
    """Read several files inside `with options.notes:`, and they share one set of warnings."""

    def __post_init__(self) -> None:
        check_encoding(self.encoding)
        if self.format is not None:
            check_choice("--format", self.format, FORMATS)
        for name in ("include", "exclude"):
            globs = getattr(self, name)
            object.__setattr__(self, name, (globs,) if isinstance(globs, str) else tuple(globs))

    @property
    def text_field(self) -> str:
        return "text" if self.field is None else self.field

    @property
    def has_globs(self) -> bool:
        return bool(self.include or self.exclude)

    def expect_use(self) -> None:
        """Have a warning given if reading ends with an option that applied to nothing."""
        if self.field is not None:
            self.notes.unless_used(
                "field",
                f"--field {self.field} had no effect, as all was read as plain text; "
                "to read records, name their kind with --format, such as --format jsonl",
            )
        if self.has_globs:
            self.notes.unless_used(
                "globs", "--include and --exclude had no effect, as no folder or archive was named"
            )

    def bad_record(self, message: str) -> None:
        if not self.skip_bad:
            raise _BadInputError(message + _RECORD_REMEDY)
        self.notes.add(_SKIPPED_RECORDS, message)

    @contextmanager
    def skipping_bad_file(self) -> Iterator[None]:
        """A `TokwbError` ends the block. With `--skip-bad` it is noted; else it names that flag."""
        try:
            yield
        except _BadInputError:
            raise
        except TokwbError as error:
            if isinstance(error.__cause__, ImportError):  # a missing library is no fault of a file
                raise
            if not self.skip_bad:
                raise _BadInputError(f"{error}{_FILE_REMEDY}") from error
            self.notes.add(_SKIPPED_FILES, str(error))


class _BadInputError(TokwbError):
    """One whose message already names `--skip-bad`."""


def check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, ValueError):
        raise TokwbError(
            f"--encoding {encoding!r} is not a text encoding; try utf-8, utf-16 or cp1252"
        ) from None
