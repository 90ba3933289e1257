"""What reading has to tell the user, gathered so that a thousand files give one warning."""

from dataclasses import dataclass, field

from tokwb.errors import warn


@dataclass
class Notes:
    """Warns when the outermost `with` block around it ends."""

    _first: dict[str, str] = field(default_factory=dict)
    _times: dict[str, int] = field(default_factory=dict)
    _depth: int = 0

    def add(self, summary: str, case: str) -> None:
        """Note one more case. `summary` has a place for their `{count}`, and for the `{first}`."""
        self._first.setdefault(summary, case)
        self._times[summary] = self._times.get(summary, 0) + 1

    def __enter__(self) -> None:
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            first, self._first, times, self._times = self._first, {}, self._times, {}
            for summary, case in first.items():
                warn(summary.format(count=f"{times[summary]:,}", first=case))
