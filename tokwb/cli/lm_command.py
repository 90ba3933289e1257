"""`tokwb lm`: the group of commands for neural language models."""

from importlib import import_module

import click

COMMANDS = (
    "rank",
    "train",
    "score",
    "generate",
    "scale",
    "adapt",
    "fill",
    "finetune",
    "heads",
    "probe",
)


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        found: click.Command = import_module(f"tokwb.cli.lm.{cmd_name}_command").command
        return found


@click.group(
    "lm", cls=_Group, short_help="Train language models, to see which tokenizer is better."
)
def command() -> None:
    """Train neural language models, to see which tokenizer makes the better one.

    A NETWORK is trained weights with their tokenizer: a transformers folder, or hf:ORG/NAME.
    These commands need the lm extra.

    \b
    Examples:
      tokwb lm rank -m a.tokwb.json -m b.tokwb.json --train corpus.txt heldout.txt
      tokwb lm train -m my.tokwb.json corpus.txt -o network/
      tokwb lm score network/ heldout.txt
    """
