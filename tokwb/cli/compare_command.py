"""`tokwb compare`."""

from typing import Any

import click

from tokwb.analysis.comparison import compare_named
from tokwb.analysis.models import load_bundled_and_local, load_named
from tokwb.cli import options
from tokwb.cli.file_lists import FileListCommand
from tokwb.corpus.read_options import ReadOptions
from tokwb.views.comparison import comparison_json, print_comparison
from tokwb.views.terminal import make_console


@click.command("compare", cls=FileListCommand)
@options.model_option(
    "A bundled name, a file, a folder of models, or hf:ORG/NAME. Repeatable.  "
    "[default: the bundled models, then those in the current folder]",
    multiple=True,
)
@options.text_input
@options.json_output
@options.quiet
def command(
    models: tuple[str, ...],
    text: str | None,
    files: tuple[str, ...],
    as_json: bool,
    **reading: Any,
) -> None:
    """Show how several tokenizers split the same text.

    ^^^ marks the words on which they differ, and * a model whose ids do not decode back to the
    text. Without TEXT, each line of -f or standard input is compared in turn.

    \b
    Examples:
      tokwb compare "furiously tricycles"
      tokwb compare -m my.tokwb.json -m hf:openai-community/gpt2 "Unhappiness"
      tokwb compare --json -f sentences.txt
    """
    tokenizers = load_named(models) if models else load_bundled_and_local()
    console = make_console()
    documents = options.input_documents(text, files, ReadOptions(**reading))
    for number, document in enumerate(documents):
        comparison = compare_named(document, tokenizers)
        if as_json:
            options.print_line(comparison_json(comparison), at_once=True)
            continue
        if number:
            console.print()
        print_comparison(console, comparison)
