"""`train`, `count` and `resize`: the commands that learn from a corpus."""

import os
import sys
from dataclasses import asdict
from functools import partial
from itertools import chain, zip_longest
from typing import Any

import click

import tokwb
from tokwb import views
from tokwb.algorithms.table import OBJECTIVES
from tokwb.cli import arguments, options
from tokwb.cli.arguments import files_read, load_or_default, was_given
from tokwb.cli.output import chosen, note, print_lines, to_json, with_progress
from tokwb.corpus.counts_file import check_sum_output, write_counts
from tokwb.limits import DEFAULT_MAX_WORDS
from tokwb.runtime.files import StrPath, check_output
from tokwb.text.patterns import DEFAULT_PATTERN, NAMED_PATTERNS
from tokwb.text.rules import NORMAL_FORMS, TRAINING_RULES
from tokwb.training.training import ENGINES

_model_output = options.output(
    help="Its name picks the format, as for convert.  "
    "[default: CORPUS.ALGO-N, in the source's format or else as .tokwb.json]"
)
_text_rules = options.stacked(
    options.choice(
        "--normalize", NORMAL_FORMS, "Bring text to a Unicode normal form.  [default: none]"
    ),
    options.option("--lowercase", "Lower-case text, character by character."),
    options.choice(
        "--words",
        TRAINING_RULES,
        "Where the pre-tokenizer cuts words: between letters, digits and punctuation; between "
        "scripts, so that digits join punctuation; or at spaces only.  [default: classes]",
    ),
    options.number("--digits", help="Cut numbers into words of N digits."),
    options.option("--split-digits", "The same as --digits 1."),
    options.number(
        "--max-piece-length", help="The most characters in a learned piece, its space included."
    ),
    options.option("--byte-level", "Byte-level BPE, as in GPT-2."),
    options.option(
        "--pattern NAME|REGEX",
        f"The pre-tokenizer's split, with --byte-level: {', '.join(NAMED_PATTERNS)}, or a "
        f"regular expression.  [default: {DEFAULT_PATTERN}]",
    ),
)
_parity = options.option(
    "--parity CORPUS=SAMPLE",
    "A source, with its translation of one shared text, in place of FILE. Repeatable; finds "
    "the mix that evens out their tokens.",
    multiple=True,
    callback=lambda _, __, typed: list(map(arguments.parse_corpus_and_sample, typed)),
)
_counting = options.stacked(
    options.option(
        "--mix PATH=SHARE",
        "A source, with its share of the training bytes, in place of FILE. Repeatable; shares "
        "need not sum to 1.",
        multiple=True,
        callback=lambda _, __, typed: list(map(arguments.parse_share, typed)),
    ),
    options.option("--counts", "The files hold rows of text<TAB>count."),
    options.number(
        "--min-count", least=1, default=1, help="Leave out words that occur fewer times."
    ),
    options.number(
        "--max-words",
        least=1,
        default=DEFAULT_MAX_WORDS,
        help="Keep this many distinct words, the most frequent.",
    ),
    options.reading,
    options.scheduler,
    options.running,
)


@click.command()
@options.optional_files
@options.algo("The algorithm.")
@options.option(
    "--like SPEC",
    "Learn inside this tokenizer's pipeline, and keep its algorithm, added tokens, settings "
    "and format.",
)
@options.option(
    "--vocab N[,N...]",
    "The vocabulary size. With several sizes, -o names a folder for them.",
    default="32000",
    callback=arguments.parse_sizes,
)
@options.choice(
    "--objective",
    OBJECTIVES,
    "What unigram training optimizes. Any but the default goes into the default "
    "file name.  [default: likelihood]",
)
@options.number(
    "--superwords",
    default=0,
    help="Let N of the pieces span words, like ' of the', for shorter sequences (SuperBPE). Needs "
    "text, not counts.",
)
@options.choice("--engine", ENGINES, "Our trainer, or a reference library's.", default="native")
@_model_output
@options.repeatable("--special", "TOKEN", "A special token.")
@options.option("--bos TOKEN", "The special token that begins a text.")
@options.option("--eos TOKEN", "The special token that ends a text.")
@options.option("--pad TOKEN", "The special token that pads a batch.")
@options.number("--reserved", default=0, help="Set aside N special tokens, for later use.")
@options.option(
    "--chat-template chatml|FILE",
    "A chat template for transformers. Its <|markers|> become special tokens.",
)
@options.option("--add-bos", "Have exports put the --bos token before a text.")
@options.option("--add-eos", "Have exports put the --eos token after a text.")
@options.number("--max-length", help="Where transformers truncates a text.")
@_text_rules
@_parity
@_counting
def train(files: tuple[str, ...], vocab: list[int], output: str | None, **settings: Any) -> None:
    """Learn a vocabulary from text or counts.

    FILE is text (a document a line), JSON, CSV, TSV, Parquet, Arrow, counts, a folder, an archive,
    a URL, or - for standard input, and may be compressed with gzip, bzip2, xz or zstd.

    \b
    Examples:
      tokwb train --algo unigram --vocab 32000 corpus.txt
      tokwb train --algo bpe --byte-level --eos '<eos>' web.jsonl.zst
      tokwb train --vocab 8000,16000,32000 corpus.txt -o models/
      tokwb train --mix en.txt=0.6 --mix ja/=0.3 --mix code.counts.tsv=0.1
      tokwb train --parity en.txt=sample.en --parity hi.txt=sample.hi
      tokwb train --objective balanced corpus.txt
      tokwb train --algo bpe --superwords 5000 corpus.txt
      tokwb train --engine sentencepiece corpus.txt
      tokwb train --like hf:google-t5/t5-small corpus.txt -o my-t5/
      tokwb train --chat-template chatml --max-length 8192 corpus.txt -o chat/
      tokwb train --whole-files src/ -o code.tokwb.json
    """
    from tokwb.formats.conversion import default_ending, model_paths
    from tokwb.training.output_files import ENGINE_ENDINGS, trained_name, trained_paths

    inputs: list[StrPath] = [*files_read(_sources(files, settings), settings)]
    inputs += filter(os.path.isfile, [settings["chat_template"] or ""])
    algo, ending = settings["algo"], ENGINE_ENDINGS[settings["engine"]]
    if (spec := settings["like"]) is not None:
        like = tokwb.load(spec)
        inputs += model_paths(spec)
        settings.update(like=like, algo=algo if was_given("algo") else None)
        algo, ending = like.algo, default_ending(like, spec)
    stem = trained_name(files, algo, settings["objective"], settings["superwords"])
    names = {size: f"{stem}-{size}{ending}" for size in vocab}
    target = trained_paths(output, names, inputs, settings)
    reports: list[tokwb.MixReport] = []
    train_sizes = partial(tokwb.train, files or None, vocab=vocab, on_mix=reports.append)
    models: Any = with_progress(train_sizes, **settings)
    _note_backups(target.save(models))
    for path, model, report in zip_longest(target.paths, models, reports):
        if chosen("json"):
            print(to_json(_made(path, model) | (asdict(report) if report else {})))
        elif report and not chosen("quiet"):
            views.print_mix(report, path if len(models) > 1 else "")
    if not chosen("json") and not chosen("quiet"):
        print_lines(views.how_to_use(dict(zip(target.paths, models, strict=True))))


@click.command()
@options.optional_files
@options.output(help="A *.counts.tsv file, compressed if named so.  [default: standard output]")
@options.algo("Count by this algorithm's pre-tokenizer; unigram and bpe share one.")
@_text_rules
@_counting
def count(files: tuple[str, ...], output: str | None, **settings: Any) -> None:
    """Count words, to train from many times.

    Counts files among the inputs are added up. With --json, a summary is printed in place of the
    table.

    \b
    Examples:
      tokwb count corpus.txt -o corpus.counts.tsv.xz
      tokwb count a.counts.tsv b.counts.tsv -o all.counts.tsv
      tokwb count --mix en.txt=3 --mix ja.txt=1 -o mixed.counts.tsv
      tokwb train --vocab 16000 all.counts.tsv
    """
    sources = _sources(files, settings)
    inputs = files_read(sources, settings)
    output = None if output == "-" else output
    if output is not None:
        check_output(output, inputs)
        check_sum_output(output, sources, inputs)
    counts = with_progress(tokwb.count, files or None, **settings)
    if output is not None:
        tokwb.save_counts(counts, output)
        note(f"Wrote {output}: {len(counts):,} distinct words, {counts.total:,} in all.")
    if chosen("json"):
        summary = {
            "output": output,
            "distinct_words": len(counts),
            "words": counts.total,
            "left_out_words": counts.left_out_words,
            "left_out_count": counts.left_out_count,
        }
        print(to_json(summary))
    elif output is None:
        write_counts(counts, sys.stdout.buffer)


@click.command(short_help="Grow a vocabulary on new text, or shrink it.")
@options.optional_files
@options.one_model
@options.number("--vocab", help="The new vocabulary size.")
@options.repeatable("--special", "TOKEN", "A special token to add; needs neither FILE nor --vocab.")
@options.option(
    "--add-words FILE",
    "A word a line, each to become one token after a space; needs neither text nor --vocab.",
)
@_model_output
@_counting
def resize(files: tuple[str, ...], model: str | None, output: str | None, **settings: Any) -> None:
    """Grow a tokenizer's vocabulary on new text, shrink it, or add words or special tokens.

    Any BPE, unigram or WordPiece tokenizer will do, and it keeps its pipeline and settings. Growing
    learns new pieces from the files, and keeps every old id. Shrinking drops the pieces that the
    files need least. FILE is whatever train reads. It reports their tokens before and after, and
    for shrinking, how much new text will split as before.

    NAME.old-ids.json lists, for each new id, its old id or the old ids that spelled its token.
    Shrinking also writes NAME.id-map.json: for each old id, its new one or null.

    \b
    Examples:
      tokwb resize -m en-bpe-20k --vocab 28000 japanese.txt
      tokwb resize -m hf:openai-community/gpt2 --vocab 8000 stories.txt -o small/
      tokwb resize -m my-model/ --add-words terms.txt -o with-terms/
      tokwb resize -m my-model/ --special '<tool>' -o with-tools/
    """
    from tokwb.formats.conversion import model_paths
    from tokwb.formats.destination import check_maps_are_free
    from tokwb.training.output_files import ModelPaths, checked_map_paths, resized_name

    sources, vocab = _sources(files, settings, required=False), settings["vocab"]
    words, old = settings["add_words"], load_or_default(model)
    texts = files_read([*sources, words] if words else sources, settings)
    path = resized_name(old, model, sources, vocab, words) if output is None else output
    paths = checked_map_paths(path, [*texts, *model_paths(model or old)], vocab, old)
    resized = with_progress(tokwb.resize, old, files, **settings)
    check_maps_are_free(resized.tokenizer, path)
    shrinks = None in resized.id_map
    written = {name: it for name, it in paths.items() if shrinks or name == "old_ids"}
    maps = {it: getattr(resized, name) if name in written else None for name, it in paths.items()}
    _note_backups(ModelPaths([path], output is None).save([resized.tokenizer], maps))
    if chosen("json"):
        changes = ("before", "after", "same_tokens", "same_documents")
        summary = {"id_map": None} | written | {name: getattr(resized, name) for name in changes}
        print(to_json(_made(path, resized.tokenizer) | summary))
    elif not chosen("quiet"):
        print_lines(views.resize_summary(resized, path, written, has_corpus=bool(sources)))


def _sources(
    files: tuple[str, ...], settings: dict[str, Any], *, required: bool = True
) -> list[str]:
    """All that a command learns from: its FILE arguments, and the paths in --mix and --parity."""
    mixed = [path for path, _ in settings["mix"]]
    paths = [*files, *mixed, *chain.from_iterable(settings.get("parity", ()))]
    if required and not paths:
        raise click.UsageError("Missing argument 'FILE...'; or give sources with --mix PATH=SHARE.")
    return paths


def _made(path: str, model: "tokwb.Tokenizer") -> dict[str, object]:
    return {"output": path, "algo": model.algo, "vocab_size": model.vocab_size}


def _note_backups(backups: list[str]) -> None:
    for backup in backups:
        note(f"Kept the earlier model as {backup}.")
