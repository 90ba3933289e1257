"""The commands of `tokwb lm`, and the options that several of them share."""

import os
import sys
from typing import Any

import click

from tokwb import lm, views
from tokwb.cli import options
from tokwb.cli.arguments import argument_text, refuse
from tokwb.cli.output import announce, chosen, note, show, to_json, with_progress
from tokwb.corpus.reading import paired_files
from tokwb.errors import TokwbError
from tokwb.formats.loading import DEFAULT_MODEL
from tokwb.lm.models.sizes import DEFAULT_WORK, EQUALS, SIZES, shown_bytes
from tokwb.lm.models.table import ARCHITECTURES
from tokwb.lm.records import TASK_NAMES
from tokwb.text.notation import printable

_network = click.argument("network", type=options.PATH)
_output = options.output(required=True, metavar="DIR", help="The folder for the weights.")
_overwrite = options.option("--overwrite", "Replace the model that -o holds.")
_device = options.option(
    "--device NAME", "Such as cpu or cuda:1.  [default: a GPU if there is one]"
)
_whole_words = options.option("--whole-words", "bert and electra: use whole-word masking.")
_columns = options.stacked(
    options.option(
        "--text COLUMN",
        "The column of the text; give two for a pair.  [default: sentence, text, or GLUE's]",
        multiple=True,
    ),
    options.option(
        "--label COLUMN",
        "The column of the label.  [default: label; upos in CoNLL-U; the last in CoNLL]",
    ),
)
_epochs = options.number(
    "--epochs",
    help="Passes over the labelled examples.  [default: 3; up to 10 for our own networks]",
)

_SHAPES = ", ".join(f"{size.layers} x {size.width}" for size in SIZES.values())
_MOST_BYTES = ", ".join(shown_bytes(size.most_bytes) for size in SIZES.values())

_recipe = options.stacked(
    options.choice("--arch", ARCHITECTURES, "The architecture.  [default: gpt]"),
    options.choice(
        "--size", SIZES, f"Layers by width: {_SHAPES}. Only tiny suits a CPU.", default="tiny"
    ),
    options.option(
        "--train-bytes N",
        "Train on this much, such as 20MB, sampled from all of the text, which is "
        f"repeated if it is less.  [default: the text once, up to {_MOST_BYTES} by size; "
        "seq2seq repeats it]",
    ),
    options.option(
        "--learning-rate RATE", "The peak learning rate.  [default: by size]", type=float
    ),
)
_run = options.stacked(_recipe, options.sampling)


# The commands on one network.


@click.command(short_help="Train a network on a tokenizer.")
@options.measured_files
@options.model_option(f"The tokenizer to train on.  [default: {DEFAULT_MODEL}]")
@_output
@_overwrite
@_run
@_whole_words
@options.path(
    "--from",
    "from_",
    metavar="NETWORK",
    help="Continue pretraining this causal network. --size then sets the context and batch size.",
)
@options.seed("The random seed of the initial weights, the data order and all sampling.")
@_device
@options.chat
@options.reading
@options.running
def train(files: tuple[str, ...], output: str, **settings: Any) -> None:
    """Train a language model on a tokenizer, and write it as a transformers folder.

    FILE is text, or what `tokwb encode -o` wrote: an array, or shards by their name, pattern or
    folder. For --arch seq2seq it is SOURCE=TARGET. If the run is interrupted, the same command
    resumes. To use several devices or machines, start it with `accelerate launch -m tokwb`.

    \b
    Examples:
      tokwb lm train -m my.tokwb.json corpus.txt -o network/
      tokwb lm train -m my.tokwb.json --size small --train-bytes 100MB ids.npy -o network/
      tokwb lm train --from adapted/ japanese.txt -o japanese/
      tokwb lm train --arch seq2seq -m joint.tokwb.json train.en=train.de -o translator/
    """
    training = with_progress(lm.train, files, output, **settings)
    if os.environ.get("RANK", "0") == "0":  # of the processes that accelerate starts, one speaks
        is_limited = settings["train_bytes"] is None and settings["arch"] != "seq2seq"
        limit = SIZES[settings["size"]] if is_limited else None
        announce(training, views.training_summary(training, output, limit))


@click.command(short_help="Measure how well a network predicts or translates a text.")
@_network
@options.measured_files
@options.option(
    "--pairs", "The files hold minimal pairs, as records with sentence_good and sentence_bad."
)
@options.number(
    "--context",
    least=1,
    help="The context length, in tokens.  [default: the network's, up to 1024]",
)
@_device
@options.reading
@options.running
def score(network: str, files: tuple[str, ...], **settings: Any) -> None:
    """Give a causal network's bits per byte and perplexity, or its accuracy on minimal pairs.

    Each document starts from the network's bos token, and every token of the text is scored. Only
    bits per byte compares across tokenizers. A translator gets BLEU and chrF, on SOURCE=TARGET.

    \b
    Examples:
      tokwb lm score network/ heldout.txt
      tokwb lm score hf:openai-community/gpt2 --pairs blimp/
      tokwb lm score translator/ val.en=val.de
    """
    show(with_progress(lm.score, network, files, **settings), views.print_score)


@click.command(short_help="Continue a prompt, or translate it.")
@_network
@click.argument("text", default="")
@options.number(
    "--max-tokens",
    least=1,
    help="Stop here, if the network has not ended the text.  [default: 100; for a translation, "
    "three times the source and 10]",
)
@options.option(
    "--temperature T", "0 is greedy decoding; higher is more varied.  [default: 0.8]", type=float
)
@options.option("--chat", "TEXT is the user's turn in a chat; print the reply.")
@options.number("--seed", help="The random seed, for repeatable sampling.")
@_device
@options.running
def generate(network: str, text: str, **settings: Any) -> None:
    """Let a causal network continue TEXT, to see what it has learned, or a translator translate it.

    With - as TEXT, it reads standard input. A translator gives a line for each line.

    \b
    Examples:
      tokwb lm generate network/ "The city was founded"
      tokwb lm generate translator/ - < test.en > translated.de
    """
    given = argument_text(text)
    if text == "-":  # as bytes, since a text stream would end a line at a stray CR
        try:
            given = sys.stdin.buffer.read().decode("utf-8-sig").removesuffix("\n")
        except UnicodeError:
            raise TokwbError("standard input is not UTF-8; convert it with iconv") from None
    generation = lm.generate(network, given, **settings)
    is_reply = settings["chat"] or generation.is_translation
    whole = ("" if is_reply else generation.prompt) + generation.continuation
    if chosen("json"):
        print(to_json(generation))
    else:
        print("\n".join(map(printable, whole.split("\n"))) if sys.stdout.isatty() else whole)


@click.command(short_help="Move a trained network to another tokenizer.")
@_network
@options.optional_files
@options.model_option("The new tokenizer: grown, shrunk, or wholly new.", required=True)
@options.output(required=True, help="The folder for the weights, or for a GGUF file NEW.gguf.")
@_overwrite
@options.option(
    "--train-bytes N",
    "Train the new rows on this much of the text, such as 2MB.  [default: 50,000 tokens; "
    "400,000 for an encoder]",
)
@options.seed("The random seed of the data order and all sampling.")
@_device
@options.reading
@options.running
def adapt(network: str, files: tuple[str, ...], output: str, **settings: Any) -> None:
    """Write a copy of a trained network that uses another tokenizer.

    A piece that both tokenizers have keeps its embeddings. Those of a new piece start from its old
    split, and are learned from the text in FILE, with every old weight frozen. If the run is
    interrupted, the same command resumes.

    \b
    Examples:
      tokwb lm adapt hf:HuggingFaceTB/SmolLM2-135M-Instruct -m grown/ japanese.txt -o japanese/
      tokwb lm adapt hf:FacebookAI/xlm-roberta-base -m shrunk/ -o small/
      tokwb lm adapt model-q4_k_m.gguf -m grown/ -o grown-q4_k_m.gguf
    """
    adaptation = with_progress(lm.adapt, network, output, files, **settings)
    announce(adaptation, views.adaptation_summary(adaptation, output))


# The commands that train many networks.

_OF_TASKS = ("task", "task_train", "text", "label", "epochs", "whole_words")

_training_text = options.path(
    "--train", multiple=True, required=True, help="The text to train on. Repeatable."
)
_study = options.stacked(
    options.path(
        "--work",
        default=DEFAULT_WORK,
        show_default=True,
        metavar="DIR",
        help="Where finished runs are kept, so that none is done twice.",
    ),
    options.option(
        "--device NAME,...",
        "One run at a time goes on each; name one twice for two runs on it.  "
        "[default: every GPU, or else the CPU's cores]",
    ),
    options.option(
        "--scheduler ADDRESS",
        "Have the workers of this Dask scheduler do the runs. They read the training files.",
    ),
    options.html(),
    options.reading,
    options.running,
)


@click.command(short_help="Find which tokenizer makes the better model.")
@options.measured_files
@options.rival_models
@_training_text
@_run
@options.number("--seeds", least=1, default=3, help="Runs per model.")
@options.seed("The first seed; the others follow it.")
@options.choice(
    "--equal",
    EQUALS,
    "With flops, each model reads as much text as costs what the first one does.",
    default="bytes",
)
@options.choice(
    "--task",
    TASK_NAMES,
    "Rank encoders, by default bert, by their scores after fine-tuning. FILE is its test.",
)
@options.path("--task-train", help="The task's examples.")
@_columns
@_epochs
@_whole_words
@_study
def rank(files: tuple[str, ...], **settings: Any) -> None:
    """Train the same network on each tokenizer, and compare their bits per byte on held-out text.

    FILE is the held-out text. Every tokenizer gets the same training text in the same order, the
    same steps, and the same context in bytes. With the defaults, two tokenizers take about ten
    minutes on two cores. With --arch seq2seq, files are SOURCE=TARGET, and chrF ranks.

    \b
    Examples:
      tokwb lm rank -m bpe.tokwb.json -m unigram.tokwb.json --train corpus.txt heldout.txt
      tokwb lm rank -m models/ --size small --html rank.html --train corpus.txt heldout.txt
      tokwb lm rank --arch bert --task tag --task-train train.conllu --train corpus.txt dev.conllu
      tokwb lm rank --arch seq2seq -m models/ --train train.en=train.de val.en=val.de
    """
    if settings["task"] is None:
        refuse(_OF_TASKS, "needs --task")
        settings = {name: it for name, it in settings.items() if name not in _OF_TASKS}
        texts = [*files, *settings["train"]]
        texts = paired_files(texts) if settings["arch"] == "seq2seq" else texts
        options.check_page(texts, settings, plots=True)
        ranking: Any = with_progress(lm.rank, files, announce=note, **settings)
    elif settings["task_train"] is None or len(files) > 1:
        raise click.UsageError("--task takes --task-train, and one FILE to test on.")
    else:
        options.check_page(settings["train"], settings, *files, settings["task_train"], plots=True)
        ranking = with_progress(lm.rank_on_task, files[0], announce=note, **settings)
    show(ranking, views.print_ranking, views.ranking_report)


@click.command(short_help="Fit a scaling law in model size and data.")
@options.measured_files
@options.model_option(
    f"A tokenizer to fit a law for. Repeatable.  [default: {DEFAULT_MODEL}]",
    multiple=True,
    default=[DEFAULT_MODEL],
)
@_training_text
@_recipe
@options.seed("The random seed of every run.")
@_study
def scale(files: tuple[str, ...], **settings: Any) -> None:
    """Train networks of four widths on three amounts of text, and fit a power law to their loss.

    FILE is the held-out text. --size and --train-bytes set the largest run, and the twelve together
    cost about four times that one.

    \b
    Examples:
      tokwb lm scale -m my.tokwb.json --html scale.html --train corpus.txt heldout.txt
    """
    options.check_page([*files, *settings["train"]], settings, plots=True)
    scaling = with_progress(lm.scale, files, announce=note, **settings)
    show(scaling, views.print_scaling, views.scaling_report)


# The commands on encoders such as BERT.


@click.command(short_help="Show an encoder's predictions for a [MASK].")
@_network
@click.argument("text")
@options.number("--top", default=5, help="Predictions per mask.")
@_device
@options.json_output
def fill(network: str, text: str, **settings: Any) -> None:
    """Show the pieces that a masked language model predicts for each [MASK] in TEXT.

    \b
    Examples:
      tokwb lm fill hf:google-bert/bert-base-uncased "Paris is the [MASK] of France."
    """
    show(lm.fill(network, argument_text(text), **settings), views.print_filling)


@click.command(short_help="Fine-tune a network for a task, or score it on one.")
@_network
@options.choice(
    "--task",
    TASK_NAMES,
    "Classification or regression of a sentence or pair, tagging, or extractive QA.",
    required=True,
)
@options.path("--test", required=True, help="Score on this.")
@options.path("--train", help="First fine-tune on this.")
@options.output(metavar="DIR", help="Keep the tuned network.")
@_overwrite
@_columns
@_epochs
@options.number("--batch-size", help="Examples per step.  [default: 32]")
@options.option(
    "--learning-rate RATE",
    "The peak learning rate.  [default: 5e-5 at BERT's width; more for narrower ones and ours]",
    type=float,
)
@options.number(
    "--window",
    help="The longest sequence, in tokens.  [default: the network's, up to 512, or 384 for span]",
)
@options.option("--untrained", "Start as before pretraining, as a control.")
@options.seed("The random seed of the new head, the order of the examples and the intervals.")
@_device
@options.encoding
@options.running
def finetune(network: str, **settings: Any) -> None:
    """Fine-tune NETWORK on labelled examples, and score it. Without --train, only score it.

    A FILE is TSV, CSV or JSON Lines; for tag, CoNLL, CoNLL-U or JSON Lines; for span, SQuAD's JSON
    or JSON Lines. Columns given by number, from 1, mean that a table has no header.

    \b
    Examples:
      tokwb lm finetune bert/ --task classify --train train.tsv --test dev.tsv -o tuned/
      tokwb lm finetune bert/ --task tag --train train.conllu --test dev.conllu --label xpos
      tokwb lm finetune hf:dslim/bert-base-NER --task tag --test test.conll
    """
    score = with_progress(lm.finetune, network, **settings)
    show(score, views.print_task_score)
    if score.output and not chosen("json"):
        note(f"Wrote {score.output}.")


@click.command(short_help="Find the attention heads that follow syntax.")
@_network
@click.argument("treebank", type=options.PATH)
@options.html()
@_device
@options.encoding
@options.running
def heads(network: str, treebank: str, **settings: Any) -> None:
    """For each relation of a CoNLL-U TREEBANK, find the attention head that follows it best.

    Each is shown beside the best fixed offset. So is coreference, if the treebank marks it with
    Entity=. Heads are named layer-head, counting from 1.

    \b
    Examples:
      tokwb lm heads hf:google-bert/bert-base-uncased en_ewt-ud-dev.conllu --html heads.html
    """
    options.check_page([], {}, treebank)
    analysis = with_progress(lm.heads, network, treebank, **settings)
    show(analysis, views.print_analysis, views.analysis_page)


@click.command(short_help="Recover syntax trees from an encoder's layers.")
@_network
@click.argument("treebank", type=options.PATH)
@options.path("--train", required=True, metavar="TREEBANK", help="Fit the probes on this.")
@options.number(
    "--layer", "layers", multiple=True, help="0 is the embeddings. Repeatable.  [default: all]"
)
@options.number(
    "--rank", "ranks", multiple=True, help="The dimensions of a probe. Repeatable.  [default: 128]"
)
@options.number("--train-sentences", default=5000, help="Use at most this many, evenly spaced.")
@options.number("--epochs", default=10, help="Passes over them.")
@options.html()
@options.seed("The random seed of the probes and of the untrained network.")
@_device
@options.encoding
@options.running
def probe(network: str, treebank: str, **settings: Any) -> None:
    """Test how well each layer holds the trees of a CoNLL-U TREEBANK, by the structural probe.

    The baselines are a left-to-right chain, and the same network with random weights.

    \b
    Examples:
      tokwb lm probe hf:google-bert/bert-base-cased --train train.conllu dev.conllu --layer 7
    """
    options.check_page([], {}, treebank, settings["train"])
    analysis = with_progress(lm.probe, network, treebank, **settings)
    show(analysis, views.print_analysis, views.analysis_page)
