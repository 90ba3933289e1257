"""`python tests/support/commands_page.py` rewrites docs/commands.md's reference from `--help`."""

import inspect
import re
import textwrap
from collections import Counter
from pathlib import Path

import click

from tokwb.cli.main import tokwb as tokwb_group

PAGE = Path(__file__).resolve().parents[2] / "docs" / "commands.md"
HELP = ("-h, --help", "Show this message and exit.")
MARK = "<!-- The rest is written from --help by: python tests/support/commands_page.py -->\n"
SHARED_BY = 4


def contexts(parent=None):
    """A context for each command, and for each of a group's in its place."""
    parent = parent or click.Context(tokwb_group, info_name="tokwb", **tokwb_group.context_settings)
    for name in parent.command.list_commands(parent):
        context = click.Context(parent.command.get_command(parent, name), parent, name)
        yield from contexts(context) if isinstance(context.command, click.Group) else [context]


def option_help(context):
    options = (p for p in context.command.params if isinstance(p, click.Option))
    return [option.get_help_record(context) for option in options] + [HELP]


def escaped(text):
    return re.sub(r"[<*_|]", r"\\\g<0>", " ".join(text.split()))


def table(records):
    rows = [("`" + flags.replace("|", r"\|") + "`", escaped(text)) for flags, text in records]
    return "\n".join(f"| {a} | {b} |" for a, b in [("Option", "Meaning"), ("---", "---"), *rows])


def filled(text):
    return textwrap.fill(text, 100, break_on_hyphens=False)


def section(context, shared, everywhere):
    usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
    yield f"## {context.command_path.removeprefix('tokwb ')}\n\n`{usage}`"
    for paragraph in inspect.cleandoc(context.command.help).split("\n\n"):
        if paragraph.startswith("\b"):
            block = paragraph.removeprefix("\b\n").removeprefix("Examples:\n")
            yield f"```\n{textwrap.dedent(block)}\n```"
        else:
            yield filled(escaped(paragraph))
    records = option_help(context)
    if own := [record for record in records if record not in shared]:
        yield table(own)
    also = [re.search(r"--[\w-]+", r[0])[0] for r in records if r in shared and r not in everywhere]
    if also:
        yield filled(f"[Shared options](#shared-options): `{'`, `'.join(also)}`.")


def page():
    commands = list(contexts())
    uses = Counter(record for context in commands for record in option_help(context))
    shared = [record for record, count in uses.items() if count >= SHARED_BY]
    everywhere = [record for record in shared if uses[record] == len(commands)]
    blocks = [
        "## Shared options\n\nEvery command takes these:",
        table(everywhere),
        "Each command says which of these it takes:",
        table(record for record in shared if record not in everywhere),
        *(block for context in commands for block in section(context, shared, everywhere)),
    ]
    return "\n\n".join([PAGE.read_text("utf-8").partition(MARK)[0] + MARK.strip(), *blocks]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
