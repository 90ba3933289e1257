"""Published tokenizers against run, import, grow, shrink and --like: a table of docs/formats.md.

A cell says yes only if the file that tokwb wrote gives tokwb's ids in the tokenizer's own library,
on every line of the NTREX files and on source code. PACKAGES is a folder into which the wheels of
mistral-common, llama-models and qwen-agent are unzipped; the first must be installed too.
Shrinking and --like make 8,000 pieces from 5 MB of English.
A row takes minutes, so each is kept in WORK, and used again.
"""

import argparse
import ast
import json
import re
import shutil
import warnings
from base64 import b64decode
from functools import partial
from pathlib import Path

import tokwb

ADDED, SMALL = 8000, 8000
HEADINGS = [
    "Tokenizer",
    "Kind",
    "Run",
    "Import",
    "Grow",
    "Shrink",
    "`--like`",
    "Japanese",
    "English",
]


def in_transformers(path):
    from transformers import AutoTokenizer

    return partial(
        _encode, AutoTokenizer.from_pretrained(str(path).removeprefix("hf:")).backend_tokenizer
    )


def in_tokenizers(path):
    """For SmolLM2, whose Digits step the class that transformers builds for it leaves out."""
    from tokenizers import Tokenizer

    if isinstance(path, str):
        return partial(_encode, Tokenizer.from_pretrained(path.removeprefix("hf:")))
    return partial(_encode, Tokenizer.from_file(str(path / "tokenizer.json")))


def _encode(library, texts):
    return [row.ids for row in library.encode_batch_fast(texts, add_special_tokens=False)]


def in_sentencepiece(path):
    from sentencepiece import SentencePieceProcessor

    return partial(SentencePieceProcessor(str(path)).encode, num_threads=1)


def in_mistral_common(path):
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    library = Tekkenizer.from_file(path)
    return lambda texts: [library.encode(text, bos=False, eos=False) for text in texts]


def in_tiktoken(makers_code, path):
    """With the pattern that the maker's code assigns to `pat_str`."""
    import tiktoken

    literal = re.search(r"""(?i)pat_str = (r(\"\"\"|").*\2)""", makers_code.read_text("utf-8"))[1]
    rows = map(bytes.split, Path(path).read_bytes().splitlines())
    ranks = {b64decode(piece): int(rank) for piece, rank in rows}
    library = tiktoken.Encoding(
        "checked", pat_str=ast.literal_eval(literal), mergeable_ranks=ranks, special_tokens={}
    )
    return lambda texts: list(map(library.encode_ordinary, texts))


def tokenizers_in(packages):
    """By name: the SPEC, how a file of its format is named, and how its own library loads one."""
    on_hub = {
        "Pythia": "EleutherAI/pythia-70m",
        "BART": "facebook/bart-large-cnn",
        "T5": "google-t5/t5-small",
        "XLM-R": "FacebookAI/xlm-roberta-base",
        "Multilingual BERT": "google-bert/bert-base-multilingual-cased",
        "Uncased BERT": "google-bert/bert-base-uncased",
    }
    mistral, llama, qwen = (
        packages / folder
        for folder in ("mistral_common/data", "llama_models/llama3", "qwen_agent/utils")
    )
    v3 = mistral / "mistral_instruct_tokenizer_240323.model.v3"
    in_llama = partial(in_tiktoken, llama / "tokenizer.py")
    in_qwen = partial(in_tiktoken, qwen / "tokenization_qwen.py")
    return {
        "SmolLM2": ("hf:HuggingFaceTB/SmolLM2-135M-Instruct", "", in_tokenizers),
        **{name: (f"hf:{spec}", "", in_transformers) for name, spec in on_hub.items()},
        "Mistral v1": (mistral / "tokenizer.model.v1", ".model", in_sentencepiece),
        "Mistral v3": (v3, ".model", in_sentencepiece),
        "Tekken": (mistral / "tekken_240911.json", ".tekken.json", in_mistral_common),
        "Llama 3": (llama / "tokenizer.model", ".tiktoken", in_llama),
        "Qwen": (qwen / "qwen.tiktoken", ".tiktoken", in_qwen),
    }


class Row:
    """Each check returns nothing, or raises with the reason for its no."""

    def __init__(self, spec, ending, library, folder, arguments):
        self.ending, self.library, self.folder, self.arguments = ending, library, folder, arguments
        files = sorted(arguments.ntrex.glob("*.txt"))
        self.texts, self.lines = [], {}
        for path in files:
            lines = path.read_text(encoding="utf-8").split("\n")
            self.lines[path.suffixes[-2]] = slice(len(self.texts), len(self.texts) + len(lines))
            self.texts += lines
        self.texts += [
            Path(module.__file__).read_text("utf-8") for module in (argparse, ast, shutil)
        ]
        self.old, self.expected = tokwb.load(spec), library(spec)(self.texts)
        self.changes = ["", ""]

    def run(self):
        self._check_ids(self.old, self.expected)

    def import_(self):
        self.old.save(self.folder / "imported.tokwb.json")
        self._check_ids(tokwb.load(self.folder / "imported.tokwb.json"), self.expected)

    def grow(self):
        size = self.old.vocab_size
        new = tokwb.resize(self.old, self.arguments.japanese, vocab=size + ADDED).tokenizer
        ids = self._check_written(new, "grown", size + ADDED)
        assert all(new.piece_bytes(i) == self.old.piece_bytes(i) for i in range(size)), "ids moved"
        counts = [
            [sum(map(len, rows[self.lines[language]])) for rows in (self.expected, ids)]
            for language in (".jpn", ".eng")
        ]
        self.changes = [f"{before:,} → {after:,}" for before, after in counts]
        assert counts[1][1] <= counts[1][0], "English costs more"

    def shrink(self):
        new = tokwb.resize(self.old, self.arguments.english, vocab=SMALL).tokenizer
        self._check_written(new, "shrunk", SMALL)

    def like(self):
        new = tokwb.train(self.arguments.english, like=self.old, vocab=SMALL)
        self._check_written(new, "like", SMALL)

    def _check_written(self, new, name, size):
        path = self.folder / (name + self.ending)
        new.save(path)
        assert new.vocab_size == size, f"{new.vocab_size} ids"
        assert new.special_tokens.keys() == self.old.special_tokens.keys(), "special tokens differ"
        ids = self.library(path)(self.texts)
        self._check_ids(new, ids)
        return ids

    def _check_ids(self, tokenizer, expected):
        pairs = zip(tokenizer.encode_batch(self.texts), expected, strict=True)
        differing = sum(ours != theirs for ours, theirs in pairs)
        assert not differing, f"the ids of {differing} texts differ"


def measured(name, entry, arguments):
    folder = arguments.work / name.replace(" ", "-")
    if not (folder / "row.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        row, cells, reasons = Row(*entry, folder, arguments), [], []
        for check in (row.run, row.import_, row.grow, row.shrink, row.like):
            try:
                check()
                cells.append("yes")
            except (tokwb.TokwbError, AssertionError) as error:
                cells.append("no")
                reasons.append(f"{name}, {check.__name__.strip('_')}: {error}")
        kind = f"{row.old.algo}, {row.old.vocab_size:,}"
        (folder / "row.json").write_text(json.dumps([[name, kind, *cells, *row.changes], reasons]))
    return json.loads((folder / "row.json").read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("packages", "ntrex", "japanese", "english", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", tokwb.TokwbWarning)
    entries, reasons = tokenizers_in(arguments.packages), []
    print(f"| {' | '.join(HEADINGS)} |\n|{' --- |' * len(HEADINGS)}")
    for name in arguments.only or entries:
        cells, its_reasons = measured(name, entries[name], arguments)
        print(f"| {' | '.join(cells)} |", flush=True)
        reasons += its_reasons
    print("", *reasons, sep="\n")


if __name__ == "__main__":
    main()
