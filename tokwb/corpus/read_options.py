"""How a corpus is read: the options that every function and command with a corpus shares."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypedDict

from tokwb.corpus.notes import Notes
from tokwb.errors import check_choice

FORMATS = ("text", "jsonl", "json", "csv", "tsv", "parquet", "arrow")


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
        if self.format is not None:
            check_choice("--format", self.format, FORMATS)
        for name in ("include", "exclude"):
            globs = getattr(self, name)
            object.__setattr__(self, name, (globs,) if isinstance(globs, str) else tuple(globs))

    @property
    def text_field(self) -> str:
        return "text" if self.field is None else self.field
