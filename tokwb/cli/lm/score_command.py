"""`tokwb lm score`."""

from typing import Any

import click

from tokwb import lm
from tokwb.cli import options
from tokwb.cli.lm import options as lm_options
from tokwb.cli.messages import progress_bars
from tokwb.views.json_text import to_json


@click.command("score", short_help="Measure how well a network predicts a text.")
@lm_options.network
@options.measured_files
@click.option(
    "--pairs",
    is_flag=True,
    help="The files hold minimal pairs, as records with sentence_good and sentence_bad.",
)
@click.option(
    "--context",
    type=click.IntRange(1),
    metavar="N",
    help="The most tokens that a prediction sees.  [default: the network's, up to 1024]",
)
@lm_options.device
@options.reading
@options.threads
@options.json_output
@options.quiet
def command(network: str, files: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Give a causal network's bits per byte and perplexity, or its accuracy on minimal pairs.

    Each document starts from the network's bos token, and every token of the text is scored. Only
    bits per byte compares across tokenizers.

    \b
    Examples:
      tokwb lm score network/ heldout.txt
      tokwb lm score hf:openai-community/gpt2 --pairs blimp/
    """
    from tokwb.views.lm.scores import print_score
    from tokwb.views.terminal import make_console

    with progress_bars() as progress:
        score = lm.score(network, files, progress=progress, **settings)
    if as_json:
        print(to_json(score))
    else:
        print_score(make_console(), score)
