"""`tokwb lm generate`."""

import sys
from typing import Any

import click

from tokwb import lm
from tokwb.cli import options
from tokwb.cli.lm import options as lm_options
from tokwb.text.notation import printable
from tokwb.views.json_text import to_json


@click.command("generate", short_help="Continue a prompt.")
@lm_options.network
@click.argument("text", default="")
@click.option(
    "--max-tokens",
    type=click.IntRange(1),
    default=100,
    show_default=True,
    metavar="N",
    help="Stop here, if the network has not ended the document.",
)
@click.option(
    "--temperature",
    type=float,
    default=0.8,
    show_default=True,
    metavar="T",
    help="0 takes the likeliest token; higher is more varied.",
)
@click.option("--seed", type=int, metavar="N", help="Makes the draws repeatable.")
@lm_options.device
@options.threads
@options.json_output
@options.quiet
def command(network: str, text: str, as_json: bool, **settings: Any) -> None:
    """Let a causal network go on from TEXT, to see what it has learned.

    \b
    Examples:
      tokwb lm generate network/ "The city was founded"
    """
    generation = lm.generate(network, options.argument_text(text), **settings)
    whole = generation.prompt + generation.continuation
    if as_json:
        print(to_json(generation))
    else:
        print("\n".join(map(printable, whole.split("\n"))) if sys.stdout.isatty() else whole)
