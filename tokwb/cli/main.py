"""The `tokwb` group: finds the command, and turns faults into one message and an exit code."""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Mapping
from functools import cache
from pkgutil import resolve_name
from typing import Any, NoReturn

import click

from tokwb.cli.output import discard_output, report
from tokwb.errors import TokwbError, TokwbWarning, without_secrets
from tokwb.version import __version__

# Each command is MODULE:FUNCTION in this package, and has the function's name.
JOBS = {
    "Make a tokenizer": ["training:train", "training:count", "training:resize", "convert:convert"],
    "Use one": ["encoding:segment", "encoding:encode", "encoding:decode", "analysis:tokens"],
    "Understand them": [
        "analysis:playground",
        "analysis:compare",
        "analysis:diff",
        "analysis:explain",
        "inspection:inspect",
        "analysis:trace",
    ],
    "Find out which is better": ["analysis:eval"],
    "Work with model weights": ["main:lm"],
}
LM_JOBS = {
    "Daily work": ["lm:adapt", "lm:rank", "lm:train", "lm:finetune", "lm:score", "lm:generate"],
    "For study": ["lm:heads", "lm:probe", "lm:fill", "lm:scale"],
}
_CALLED_ELSEWHERE = {
    "tokenize": "segment",
    "split": "segment",
    "detokenize": "decode",
    "export": "convert",
    "help": "--help",
    "version": "--version",
}
INTERRUPTED = 128 + signal.SIGINT


_version = click.version_option(__version__, prog_name="tokwb", message="%(prog)s %(version)s")


@cache
def _command(place: str) -> click.Command:
    command: click.Command = resolve_name(f"tokwb.cli.{place}")
    if sys.platform == "win32":
        from tokwb.cli.arguments import expand_file_arguments

        expand_file_arguments(command)
    return _version(command)


class LazyGroup(click.Group):
    """Imports only the command that runs, which keeps start-up short."""

    def __init__(self, *, jobs: Mapping[str, list[str]], **settings: Any) -> None:
        super().__init__(**settings)
        self._jobs = jobs
        self._places = {place.partition(":")[2]: place for job in jobs.values() for place in job}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._places)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(self._places[cmd_name]) if cmd_name in self._places else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self._places))
        room = formatter.width - width - 4
        for job, places in self._jobs.items():
            with formatter.section(job):
                formatter.write_dl(
                    (f"{command.name:{width}}", command.get_short_help_str(room))
                    for command in map(_command, places)
                )

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self._places and not ctx.resilient_parsing:
            from difflib import get_close_matches

            known = [*self._places, *(() if ctx.parent else _CALLED_ELSEWHERE)]
            for close in get_close_matches(args[0], known, n=1):
                meant = _CALLED_ELSEWHERE.get(close, close)
                ctx.fail(f"No such command {args[0]!r}. Did you mean {meant!r}?")
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(click.Context(command, ctx, name, resilient_parsing=True), rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> None:
        try:
            with warnings.catch_warnings(action="always", category=TokwbWarning):
                warnings.showwarning = lambda message, *_, **__: report("warning", str(message))
                try:
                    super().invoke(ctx)
                finally:
                    sys.stdout.flush()
        except TokwbError as error:
            _fail(str(error))
        except click.ClickException as error:
            error.message = without_secrets(error.message)  # type: ignore[misc]
            raise
        except MemoryError:
            _fail("out of memory; give less text, or a smaller --max-words when training")
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        except OSError as error:
            discard_output()
            if not isinstance(error, BrokenPipeError):
                _fail(f"{error.filename or 'cannot write the output'}: {error.strerror or error}")


def _refuse_repeats(context: click.Context, args: list[str]) -> None:
    """click would silently keep the last value of an option that takes one."""
    *_, given = context.command.make_parser(context).parse_args(list(args))
    for option in given:
        takes_one = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
        if takes_one and given.count(option) > 1:
            names = " / ".join(option.opts)
            raise click.UsageError(f"{names} takes one value here; give it once.", context)


def _fail(message: str) -> NoReturn:
    report("error", without_secrets(message))
    sys.exit(click.get_current_context().meta.get("error_status", 1))


@click.group(cls=LazyGroup, jobs=JOBS, context_settings={"help_option_names": ["-h", "--help"]})
@_version
def tokwb() -> None:
    """Train, compare and understand subword vocabularies.

    \b
    Examples:
      tokwb compare "furiously tricycles"
      tokwb train --algo unigram --vocab 32000 corpus.txt
      tokwb eval heldout.txt
      tokwb lm adapt my-model/ -m new-tokenizer/ corpus.txt -o adapted/
    """


@click.group(
    cls=LazyGroup,
    jobs=LM_JOBS,
    short_help="Give a model another tokenizer (lm adapt), or find which tokenizer makes "
    "the better model (lm rank).",
)
def lm() -> None:
    """Give a model another tokenizer, or train models to compare tokenizers.

    A NETWORK is model weights with their tokenizer: a transformers folder, or hf:ORG/NAME.
    These commands need the lm extra.

    \b
    Examples:
      tokwb lm adapt my-model/ -m new-tokenizer/ corpus.txt -o adapted/
      tokwb lm rank -m a.tokwb.json -m b.tokwb.json --train corpus.txt heldout.txt
      tokwb lm train -m my.tokwb.json corpus.txt -o network/
    """


def _unwind(number: int, _: object) -> NoReturn:
    if number != signal.SIGTERM:  # a closing terminal and its shell each send a hangup
        signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


def main() -> None:
    # Results are UTF-8 with LF in every locale, so that what one command prints the next can read.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    # Unwinding, as for Ctrl-C, removes any half-written file.
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(ending) is not signal.SIG_IGN:  # as it is under nohup
            signal.signal(ending, _unwind)
    # A vocabulary is a great many small objects with no cycles: searching them is wasted time.
    gc.set_threshold(200_000)
    # Once NumPy is imported, the threads of its BLAS would spin for work, on cores that ours need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")
    # Checking a folder imports transformers, which would spend seconds on torch if it could.
    if "lm" not in sys.argv:
        sys.modules.setdefault("torch", None)  # type: ignore[arg-type]
    atexit.register(gc.freeze)
    tokwb(prog_name="tokwb", windows_expand_args=False)
