"""`tokwb explain`."""

import click

from tokwb.analysis.explanation import DEFAULT_NBEST, explain
from tokwb.cli import options
from tokwb.limits import MAX_NBEST
from tokwb.views.explanation import print_explanation
from tokwb.views.json_text import to_json
from tokwb.views.terminal import make_console


@click.command("explain")
@click.argument("word")
@options.one_model
@click.option(
    "--nbest",
    type=click.IntRange(1, MAX_NBEST),
    metavar="N",
    help=f"How many splits of a unigram model to list.  [default: {DEFAULT_NBEST}]",
)
@options.json_output
@options.quiet
def command(word: str, model: str | None, nbest: int | None, as_json: bool) -> None:
    """Show why a word splits as it does.

    For BPE, the merges in order with their ranks. For unigram, the likeliest splits and how likely
    each boundary is. For WordPiece, the longest matches.

    \b
    Examples:
      tokwb explain furiously
      tokwb explain -m en-bpe-20k tricycles
      tokwb explain -m hf:openai-community/gpt2 " tricycles"
    """
    tokenizer = options.load_or_default(model)
    explanation = explain(options.argument_text(word), model=tokenizer, nbest=nbest)
    if as_json:
        print(to_json(explanation))
    else:
        print_explanation(make_console(), explanation)
