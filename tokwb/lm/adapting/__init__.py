"""`tokwb.lm.adapt`: copy a network's folder, change what is indexed by ids, and check it."""

import os
from functools import partial
from typing import Unpack

from tokwb.corpus.read_options import Reading, ReadOptions
from tokwb.corpus.reading import Paths, path_list
from tokwb.errors import TokwbError, check_range, warn
from tokwb.formats.loading import Model, load
from tokwb.formats.opening import open_model
from tokwb.limits import MAX_SEED
from tokwb.lm import networks
from tokwb.lm.adapting.checks import check_learned, check_outputs, check_processor
from tokwb.lm.adapting.configs import Configs
from tokwb.lm.adapting.embeddings import LearnedRows, PieceMap, rewrite_weights, write_learned
from tokwb.lm.adapting.gguf import adapt_file, check_gguf_output, is_gguf_job
from tokwb.lm.adapting.learning import SAMPLE_BYTES, STAGES, Lesson, learn_rows, load_learner
from tokwb.lm.adapting.tokenizer import check_tokenizer_class, fit_tokenizer
from tokwb.lm.devices import Processes, computing
from tokwb.lm.models.sizes import byte_count
from tokwb.lm.records import Adaptation
from tokwb.lm.saving import (
    carried_files,
    check_network_output,
    copy_files,
    draft_folder,
    write_tokenizer,
)
from tokwb.lm.texts import TrainingText
from tokwb.runtime.files import StrPath
from tokwb.runtime.progress import Progress, silent
from tokwb.tokenizer.protocol import Tokenizer


def adapt(
    network: StrPath,
    output: StrPath,
    files: Paths = (),
    *,
    model: Model,
    train_bytes: int | str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    device: str | None = None,
    threads: int | None = None,
    progress: Progress = silent,
    **reading: Unpack[Reading],
) -> Adaptation:
    """Write a copy of `network` that uses the tokenizer `model`.

    A piece that both tokenizers have keeps its rows. A new piece starts as the mean of the pieces
    that the old tokenizer splits it into, and is then learned from the text of `files`, if there
    are any. If an earlier call was cut short, this one resumes. Nothing is written unless the copy
    loads in transformers, and treats the kept pieces as `network` does.

    `network` may be a GGUF file, and `output` is then one too.
    """
    name, paths = os.fspath(network), path_list(files) if files else []
    options = ReadOptions(**reading)
    check_range("`seed=`", seed, 0, MAX_SEED)
    if not paths and (train_bytes is not None or seed or device or options != ReadOptions()):
        raise TokwbError(
            "`train_bytes=`, `seed=`, `device=` and the options for reading are for learning the "
            "new rows; give text to learn them from"
        )
    new, inputs = load(model), [network, model, *paths]
    if is_gguf_job(name, output):
        check_gguf_output(output, inputs, overwrite=overwrite)
        write, checkpoint = partial(adapt_file, name), os.path.abspath(f"{output}.checkpoint")
    else:
        check_network_output(output, inputs, overwrite=overwrite)  # before a long download
        source = networks.network_folder(name)
        carried = carried_files(name, source)
        check_network_output(output, [source, *inputs], overwrite=overwrite, also_written=carried)
        write = partial(_adapt_folder, name, source, carried)
        checkpoint = os.path.join(output, "checkpoint")
    lesson = None
    if paths:
        lesson = Lesson(
            train_bytes=byte_count(train_bytes),
            seed=seed,
            processes=Processes(device),
            sample=TrainingText.of(paths, options).sample(SAMPLE_BYTES, progress),
            checkpoints={stage: f"{checkpoint}-{stage}.safetensors" for stage in STAGES},
            progress=progress,
        )
    with networks.transformers_errors(failure := f"cannot adapt {name} to {new.name}"):
        try:
            with computing(threads):
                written = write(new, output, lesson)
        except TokwbError as error:
            raise TokwbError(f"{failure}: {error}") from None
    for path in filter(os.path.isfile, lesson.checkpoints.values() if lesson else ()):
        os.remove(path)
    return _adaptation(name, output, *written)


def _adapt_folder(
    name: str, source: str, files: list[str], new: Tokenizer, output: StrPath, lesson: Lesson | None
) -> tuple[PieceMap, int, int, LearnedRows | None]:
    """As `adapt_file`, for the folder `source`. Its `files` are copied as they are."""
    learned = None
    with draft_folder(output) as draft:
        configs = Configs(name, source)
        pieces = PieceMap(open_model(os.path.join(source, ""), name), new, configs.rows)
        write_tokenizer(new, draft)
        tokenizer = fit_tokenizer(pieces, source, draft, configs.named_ids)
        pieces.pad(configs.named_ids)
        copy_files(files, source, draft)
        configs.write(pieces, tokenizer, draft)
        check_tokenizer_class(name, tokenizer, draft)
        check_processor(source, draft)
        rewrite_weights(name, configs.config, source, draft, pieces)
        before, after = check_outputs(name, source, draft, pieces)
        if lesson:  # last, so that a copy that cannot be made costs no training
            learner = load_learner(name, configs.config, str(lesson.processes.device))
            learned = learn_rows(learner, pieces, lesson)
            write_learned(name, learner.model, draft, pieces, learned)
            del learner
            after = check_learned(name, draft, learned)
    return pieces, before, after, learned


def _adaptation(
    name: str, output: StrPath, pieces: PieceMap, before: int, after: int, rows: LearnedRows | None
) -> Adaptation:
    """`before` and `after` are numbers of parameters."""
    old, new = pieces.old, pieces.new
    if lost := [token for token, i in old.special_tokens.items() if i not in pieces.new_ids]:
        warn(
            f"{new.name} lacks {len(lost):,} special tokens that the network's settings do "
            f"not use, such as {lost[0]}; if your prompts do, add them with tokwb resize --special"
        )
    if rows and rows.after.is_worse_than(rows.before):
        warn(
            "the result is worse than the original on the held-out text; train on more with "
            f"`train_bytes={4 * rows.train_bytes}`, give more text, or add fewer pieces"
        )
    kept = pieces.kept_rows()
    return Adaptation(
        network=name,
        model=new.name,
        output=os.fspath(output),
        kept=len(kept),
        added=pieces.vocab_size - len(kept),
        dropped=old.vocab_size - len(set(pieces.old_ids.values())),
        parameters=after,
        parameters_before=before,
        train_bytes=rows.train_bytes if rows else None,
        before=rows.before if rows else None,
        after=rows.after if rows else None,
    )
