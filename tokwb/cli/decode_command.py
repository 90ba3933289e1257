"""`tokwb decode`."""

import sys
from collections.abc import Iterator

import click

from tokwb.cli import encoding_options, options
from tokwb.cli.file_lists import FileListCommand
from tokwb.corpus.reading import find_files, line_place, read_lines
from tokwb.errors import TokwbError
from tokwb.formats.id_lines import parse_ids
from tokwb.text.notation import printable
from tokwb.views.json_text import to_json


@click.command("decode", cls=FileListCommand, context_settings={"ignore_unknown_options": True})
@click.argument("tokens", nargs=-1, metavar="[IDS]...")
@options.one_model
@options.input_files
@options.encoding
@click.option("--pieces", is_flag=True, help="Read what segment prints, not ids.")
@click.option("--whole-files", is_flag=True, help="Add no line end to a decoded document.")
@click.option("--skip-special", is_flag=True, help="Leave special tokens out.")
@encoding_options.prefix_space
@options.json_output
@options.quiet
def command(
    tokens: tuple[str, ...],
    model: str | None,
    files: tuple[str, ...],
    encoding: str,
    pieces: bool,
    whole_files: bool,
    as_json: bool,
    **settings: bool,
) -> None:
    """Turn ids, or pieces, back into text.

    Without IDS, each line of the input is a document. The text is written exactly, except that a
    terminal gets control characters as escapes.

    \b
    Examples:
      tokwb encode "some text" | tokwb decode
      tokwb decode --pieces "_fur ious ly"
      tokwb encode --whole-files -f a.py | tokwb decode --whole-files
    """
    _refuse_unknown_options(tokens)
    tokenizer = options.load_or_default(model)
    for place, line in _lines(tokens, files, encoding):
        try:
            if pieces:
                text = tokenizer.decode_pieces(line.split(), **settings)
            else:
                text = tokenizer.decode(parse_ids(line), **settings)
        except TokwbError as error:
            raise TokwbError(f"{place}{error}") from None
        if as_json:
            text = to_json({"text": text})
        elif sys.stdout.isatty():
            text = text.translate(_TERMINAL_ESCAPES)
        sys.stdout.write(text if whole_files and not as_json else text + "\n")
        if not files:
            sys.stdout.flush()


_TERMINAL_ESCAPES = {
    code: printable(chr(code))
    for code in (*range(0x20), *range(0x7F, 0xA0))
    if chr(code) not in "\n\t"
}


def _refuse_unknown_options(tokens: tuple[str, ...]) -> None:
    """Click lets them all through here, so that `-1` is reported as the bad id that it is."""
    for token in tokens:
        if token.startswith("-") and token.lstrip("-")[:1].isalpha() and " " not in token:
            raise click.NoSuchOption(token)


def _lines(
    tokens: tuple[str, ...], files: tuple[str, ...], encoding: str
) -> Iterator[tuple[str, str]]:
    """Each line to decode, after the words that start an error about it."""
    if tokens and files:
        raise click.UsageError("Give IDS or -f, not both.")
    if tokens:
        yield "", options.argument_text(" ".join(tokens))
        return
    for path in find_files(options.input_paths(files)):
        for number, line in enumerate(read_lines(path, encoding), 1):
            yield f"{line_place(path, number)}: ", line
