"""`tokens`, `compare`, `diff`, `explain`, `playground`, `trace` and `eval`."""

import sys
from dataclasses import replace
from typing import Any

import click

import tokwb
from tokwb import views
from tokwb.analysis.comparison import compare_named
from tokwb.analysis.models import load_bundled_and_local, load_named
from tokwb.cli import arguments, options
from tokwb.cli.arguments import FileListCommand, load_or_default
from tokwb.cli.output import chosen, discard_output, note, show, to_json, with_progress
from tokwb.limits import MAX_LM_ORDER, MAX_NBEST, MAX_TRACE_CHARACTERS, MAX_TRACE_STEPS

_compared_models = options.models(
    "Repeatable, or a folder of models.", "the bundled, then the current folder's"
)


@click.command(short_help="Count the tokens of files, and what they cost.")
@options.optional_files
@options.models("Repeatable, for a column each.")
@options.option(
    "--price P",
    "The price per million tokens. Give it once, or once for each model.",
    type=float,
    multiple=True,
)
@options.option("--sort", "Put the files with the most tokens first.")
@options.top("Also list the N words of several tokens that cost most in all.", default=0)
@options.number("--over", least=0, help="Also give the documents' lengths, and how many exceed N.")
@options.chat
@options.reading
@options.running
def tokens(files: tuple[str, ...], **settings: Any) -> None:
    """Count the tokens of each FILE, and of all, as wc counts words.

    A file of text is one document, with its line ends as they are. Without FILE, standard input
    is read.

    \b
    Examples:
      tokwb tokens docs/ --sort
      tokwb tokens prompt.txt -m tiktoken:o200k_base --price 2.50
      tokwb tokens src/ --include "*.py" -m hf:openai-community/gpt2 --top 10
      tokwb tokens --chat --over 8192 -m chat/ conversations.jsonl
    """
    paths = arguments.input_paths(files)
    settings["models"] = settings["models"] or load_or_default(None)
    settings["price"] = settings["price"] or None
    show(with_progress(tokwb.count_tokens, paths, **settings), views.print_token_counts)


@click.command(cls=FileListCommand)
@_compared_models
@options.text_input
@options.printing
def compare(models: tuple[str, ...], **settings: Any) -> None:
    """Show how several tokenizers split the same text.

    ^^^ marks the words on which they differ, and * a model whose ids do not decode back to the
    text. Without TEXT, each line of -f or standard input is compared in turn.

    \b
    Examples:
      tokwb compare furiously tricycles
      tokwb compare -m my.tokwb.json -m hf:openai-community/gpt2 "Unhappiness"
      tokwb compare --json -f sentences.txt
    """
    tokenizers = load_named(models) if models else load_bundled_and_local()
    console = views.make_console()
    for number, document in enumerate(arguments.input_documents(**settings)):
        comparison = compare_named(document, tokenizers)
        if chosen("json"):
            rows = [{"name": m.name, "pieces": m.pieces, "ids": m.ids} for m in comparison.models]
            print(to_json({"text": document, "models": rows}), flush=True)
            continue
        if number:
            console.print()
        views.print_comparison(console, comparison)


@click.command(short_help="Show where two tokenizers disagree.")
@options.measured_files
@options.two_models("Give it twice.")
@options.top("Entries in each list.", default=10)
@options.option(
    "--exit-code", "Exit with 1 if a piece, an id or a setting differs, and with 2 for an error."
)
@options.reading
@options.running
def diff(exit_code: bool, **settings: Any) -> None:
    """Show where two tokenizers disagree on a corpus, and in what else a model is fed.

    \b
    Examples:
      tokwb diff heldout.txt
      tokwb diff -m my.tokwb.json -m hf:openai-community/gpt2 --top 30 heldout.txt
      tokwb diff -m old.tokwb.json -m new.tokwb.json --exit-code samples/
    """
    if exit_code:
        click.get_current_context().meta["error_status"] = 2  # as diff(1) has it
    if len(settings["models"]) != 2:
        raise click.UsageError("Give -m twice, or not at all for the two bundled models.")
    difference = with_progress(tokwb.diff, **settings)
    try:
        show(difference, views.print_difference)
    except BrokenPipeError:  # `| head` must not turn a difference into success
        discard_output()
    if exit_code and not difference.identical:
        sys.exit(1)


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="WORD...")
@options.models("Repeatable.")
@options.number(
    "--nbest",
    least=1,
    most=MAX_NBEST,
    help="How many splits of a unigram model to list.  [default: 5]",
)
@options.printing
def explain(words: tuple[str, ...], models: tuple[str, ...], nbest: int | None) -> None:
    """Show why each word splits as it does.

    For BPE, the merges in order with their ranks. For unigram, the likeliest splits and how likely
    each boundary is. For WordPiece, the longest matches.

    \b
    Examples:
      tokwb explain furiously tricycles
      tokwb explain -m en-bpe-20k -m en-unigram-20k tricycles
      tokwb explain -m hf:openai-community/gpt2 " tricycles"
    """
    named = load_named(models or load_or_default(None))
    # Beside a unigram model, --nbest is meant for that one.
    ranked = [name for name, tokenizer in named.items() if tokenizer.vocabulary.scores] or named
    splits = dict.fromkeys(ranked, nbest)
    for number, text in enumerate(map(arguments.argument_text, words)):
        explained = [
            replace(tokwb.explain(text, model=tokenizer, nbest=splits.get(name)), model=name)
            for name, tokenizer in named.items()
        ]
        if number and not chosen("json"):
            print()
        as_json = {"text": text, "models": explained} if len(named) > 1 else explained[0]
        show(explained, views.print_explanations, as_json=as_json)


@click.command()
@_compared_models
@options.number(
    "--port",
    least=0,
    most=2**16 - 1,
    default=0,
    help="The port to listen on.  [default: any free port]",
)
@options.option("--no-browser", "Only print the address.")
@options.printing
def playground(models: tuple[str, ...], port: int, no_browser: bool) -> None:
    """Open a page on which tokenizers split text as you type.

    Click a word to see why each model cuts it as it does. The page is served to this machine only,
    at the address that is printed, until Ctrl-C.

    \b
    Examples:
      tokwb playground
      tokwb playground -m my.tokwb.json -m hf:openai-community/gpt2
      tokwb playground --port 8000 --no-browser
    """
    with tokwb.Playground(load_named(models) if models else load_bundled_and_local(), port) as page:
        print(to_json({"url": page.url}) if chosen("json") else page.url, flush=True)
        note("Serving the playground; stop with Ctrl-C.")
        if not no_browser:
            page.open()
        page.wait()


@click.command(cls=FileListCommand)
@options.algo("The trainer to watch.")
@options.number(
    "--steps",
    least=1,
    most=MAX_TRACE_STEPS,
    default=None,
    help="Pieces to learn: the merges to make, or the seeds to prune down to.  [default: 10, or "
    "half of the seeds if that would prune none]",
)
@options.html("Also write a page to step through.")
@options.text_input
@options.printing
def trace(algo: str, steps: int | None, **settings: Any) -> None:
    """Show training on a small text, step by step.

    For BPE and WordPiece, the words, the leading pairs and each merge. For unigram, the seeds, and
    each round's probabilities, expected counts, likelihood and pruned pieces.

    \b
    Examples:
      tokwb trace --algo bpe --steps 4 "low low lower newest newest widest"
      tokwb trace --algo unigram --steps 20 --html lecture.html -f poem.txt
    """
    options.check_page(settings["files"], settings)
    text = ""
    for document in arguments.input_documents(**settings):
        text += "\n" * bool(text) + document
        if len(text) > MAX_TRACE_CHARACTERS:  # enough for `trace` to refuse it
            break
    show(tokwb.trace(text, algo=algo, steps=steps), views.print_trace, views.html_trace)


@click.command(short_help="Measure tokenizers on held-out text.")
@options.measured_files
@options.rival_models
@options.path(
    "--gold",
    help="Score token boundaries against these morphs: lines of word<TAB>morph morph, a "
    "SIGMORPHON file, or sigmorphon:eng, sigmorphon:ces or sigmorphon:hun (downloaded).",
)
@options.option("--parallel", "The files are translations, line by line.")
@options.option("--pool", "Measure all the files as one text.")
@options.paths("--lm-train", "Text to train a Kneser-Ney n-gram model on, to score each FILE.")
@options.number(
    "--lm-order", least=1, most=MAX_LM_ORDER, default=2, help="The order n of that model."
)
@options.seed("The random seed of the bootstrap.", show_default=True)
@options.html()
@options.option("--markdown", "Print Markdown.")
@options.reading
@options.running
def eval(markdown: bool, lm_train: tuple[str, ...], **settings: Any) -> None:
    """Measure tokenizers on held-out text, and say which differences are more than noise.

    Each FILE is measured by itself. In its place, ntrex:LANGUAGE (such as ntrex:eng) or ntrex:all
    downloads news sentences that are translated into ten languages. These figures do not say
    which tokenizer makes the better language model; tokwb lm rank does.

    \b
    Examples:
      tokwb eval heldout.txt
      tokwb eval -m my.tokwb.json -m hf:openai-community/gpt2 heldout.txt
      tokwb eval -m models/ --gold sigmorphon:eng --html report.html heldout.txt
      tokwb eval --lm-train corpus.txt --json heldout.txt
      tokwb eval --parallel ntrex:all
    """
    if markdown and chosen("json"):
        raise click.UsageError("Give --markdown or --json, not both.")
    if not lm_train:
        arguments.refuse(["lm_order"], "needs --lm-train")
    options.check_page([*settings["files"], *lm_train], settings, settings["gold"], plots=True)
    evaluation = with_progress(tokwb.evaluate, lm_train=lm_train or None, **settings)
    view = views.print_markdown if markdown else views.print_evaluation
    as_json = {key: getattr(evaluation, key) for key in ("results", "verdicts", "signature")}
    show(evaluation, view, views.html_report, as_json=as_json)
