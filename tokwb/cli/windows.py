"""Wildcards on Windows, whose shells leave them to the program.

click would expand every argument, so that `tokwb segment '*'` took file names for its text.
"""

import glob
import os
from functools import partial
from typing import Any

import click

_MODEL_OPTIONS = ("model", "models")


def expand_file_arguments(command: click.Command) -> None:
    """Have `~`, variables and wildcards expanded in the arguments that name files, and no other."""
    for parameter in command.params:
        if isinstance(parameter.type, click.Path) or parameter.name in _MODEL_OPTIONS:
            parameter.callback = partial(_expanding, parameter.callback)
    if isinstance(command, click.Group):
        for inner in command.commands.values():
            expand_file_arguments(inner)


def _expanding(then: Any, context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    if isinstance(value, tuple):
        value = tuple(path for typed in value for path in _expanded(typed))
    elif isinstance(value, str):
        paths = _expanded(value)
        if len(paths) > 1:
            raise click.BadParameter(f"{value} matches {len(paths):,} files; name one.")
        value = paths[0]
    return then(context, parameter, value) if then else value


def _expanded(typed: str) -> list[str]:
    if "://" in typed or os.path.exists(typed):
        return [typed]
    path = os.path.expandvars(os.path.expanduser(typed))
    return sorted(glob.glob(path, recursive=True)) or [path]
