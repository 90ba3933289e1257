"""What a command does with the model that it has made."""

import os
import shlex

from tokwb.cli.messages import note
from tokwb.runtime.files import keeping_backup
from tokwb.text.notation import printable
from tokwb.tokenizer.protocol import Tokenizer


def save_model(tokenizer: Tokenizer, path: str, *, keep_earlier: bool) -> None:
    if not keep_earlier:
        tokenizer.save(path)
    elif backup := keeping_backup(path, tokenizer.save):
        note(f"Kept the earlier model as {backup}.")


def show_how_to_use(written: dict[str, Tokenizer]) -> None:
    path = list(written)[-1]
    lines = [
        *(f"Wrote {name}: {it.algo}, {it.vocab_size:,} pieces." for name, it in written.items()),
        "From the shell:",
        f'  tokwb segment -m {shlex.quote(path)} "some text"',
        "From Python:",
        f'  tokwb.load({path!r}).encode("some text")',
    ]
    if len(written) > 1:
        folder = shlex.quote(os.path.dirname(path) or os.curdir)
        lines += ["To choose among them:", f"  tokwb eval -m {folder} heldout.txt"]
    print(*map(printable, lines), sep="\n")
