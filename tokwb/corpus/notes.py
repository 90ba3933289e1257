"""What reading has to tell the user, gathered so that a thousand files give one warning."""

from dataclasses import dataclass, field

from tokwb.errors import warn


@dataclass
class Notes:
    """Warns when the outermost `with` block around it ends."""

    _first: dict[str, str] = field(default_factory=dict)
    _times: dict[str, int] = field(default_factory=dict)
    _if_unused: dict[str, str] = field(default_factory=dict)
    _used: set[str] = field(default_factory=set)
    _depth: int = 0

    def add(self, summary: str, case: str, times: int = 1) -> None:
        """Note more cases. `summary` has a place for their `{count}`, and for the `{first}`."""
        self._first.setdefault(summary, case)
        self._times[summary] = self._times.get(summary, 0) + times

    def unless_used(self, option: str, warning: str) -> None:
        with self:
            self._if_unused[option] = warning

    def used(self, option: str) -> None:
        self._used.add(option)

    def take(self) -> "Notes":
        """Hand over what has not been said, as a worker does to the machine that gave the task."""
        taken = Notes(self._first, self._times, self._if_unused, set(self._used))
        self._first, self._times, self._if_unused = {}, {}, {}
        return taken

    def absorb(self, other: "Notes") -> None:
        for summary, case in other._first.items():
            self.add(summary, case, other._times[summary])
        self._if_unused |= other._if_unused
        self._used |= other._used

    def __enter__(self) -> None:
        self._depth += 1

    def __exit__(self, fault: type[BaseException] | None, *_: object) -> None:
        self._depth -= 1
        if self._depth:
            return
        notes = self.take()
        for summary, case in notes._first.items():
            warn(summary.format(count=f"{notes._times[summary]:,}", first=case))
        for option, warning in notes._if_unused.items():
            if option not in self._used and fault is None:
                self.used(option)  # so that it is said once
                warn(warning)
