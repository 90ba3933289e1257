"""`tokwb lm rank`."""

from typing import Any

import click

from tokwb import lm
from tokwb.api.loading import BUNDLED_MODELS
from tokwb.cli import options
from tokwb.cli.lm import options as lm_options, studies
from tokwb.cli.messages import note, progress_bars
from tokwb.lm.sizes import EQUALS


@click.command("rank", short_help="Find which tokenizer makes the better model.")
@options.measured_files
@options.model_option(
    "A bundled name, a file, a folder of models, or hf:ORG/NAME. Repeatable; the others are "
    "tested against the first.  [default: the two bundled models]",
    multiple=True,
)
@studies.train
@lm_options.run
@click.option(
    "--seeds", type=click.IntRange(1), default=3, show_default=True, metavar="N", help="Runs each."
)
@lm_options.seed("The first seed; the others follow it.")
@click.option(
    "--equal",
    type=click.Choice(EQUALS),
    default="bytes",
    show_default=True,
    help="With flops, each model reads as much text as costs what the first one does.",
)
@studies.running
def command(
    files: tuple[str, ...],
    models: tuple[str, ...],
    html: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Train the same network on each tokenizer, and compare their bits per byte on held-out text.

    FILE is the held-out text. Every tokenizer gets the same training text in the same order, the
    same steps, and the same context in bytes. With the defaults, two tokenizers take about ten
    minutes on two cores.

    \b
    Examples:
      tokwb lm rank -m bpe.tokwb.json -m unigram.tokwb.json --train corpus.txt heldout.txt
      tokwb lm rank -m models/ --size small --html rank.html --train corpus.txt heldout.txt
    """
    from tokwb.views.lm.ranking import print_ranking, ranking_report

    studies.check_page(html, [*files, *models, *settings["train"]])
    with progress_bars() as progress:
        ranking = lm.rank(
            files, models=models or BUNDLED_MODELS, announce=note, progress=progress, **settings
        )
    studies.show(ranking, as_json, html, print_ranking, ranking_report)
