"""`tokwb lm fill`."""

from typing import Any

import click

from tokwb import lm
from tokwb.cli import options
from tokwb.cli.lm import options as lm_options
from tokwb.views.json_text import to_json
from tokwb.views.lm.encoders import print_filling
from tokwb.views.terminal import make_console


@click.command("fill", short_help="Show an encoder's guesses for a [MASK].")
@lm_options.network
@click.argument("text")
@click.option("--top", default=5, show_default=True, metavar="N", help="Guesses for each mask.")
@lm_options.device
@options.json_output
def command(network: str, text: str, as_json: bool, **settings: Any) -> None:
    """Show the pieces that a masked language model expects behind each [MASK] in TEXT.

    \b
    Example:
      tokwb lm fill hf:google-bert/bert-base-uncased "Paris is the [MASK] of France."
    """
    filling = lm.fill(network, options.argument_text(text), **settings)
    if as_json:
        print(to_json(filling))
    else:
        print_filling(make_console(), filling)
