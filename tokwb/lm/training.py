"""`tokwb.lm.train`, and the description of one run that `rank` and `scale` share with it."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import numpy as np
import torch
from torch import Tensor
from torch.optim import AdamW, Optimizer

from tokwb.corpus.read_options import Reading, ReadOptions
from tokwb.corpus.reading import Paths
from tokwb.errors import TokwbError, check_range, warn
from tokwb.evaluation.signature import Checksum, model_checksum, sign
from tokwb.formats.arrays import check_tokenizer
from tokwb.formats.huggingface.auto_tokenizer import chat_template
from tokwb.formats.loading import DEFAULT_MODEL, Model, load
from tokwb.limits import MAX_SEED
from tokwb.lm import saving
from tokwb.lm.devices import Processes, computing, mixed_precision
from tokwb.lm.loop import Checkpoint, check_learning_rate, fit
from tokwb.lm.models.objective import Pretraining, Recipe
from tokwb.lm.models.sizes import Size, byte_count, size_named
from tokwb.lm.models.table import ARCH_SETTING, architecture_named, resolve
from tokwb.lm.networks import Network, load_causal, most_positions
from tokwb.lm.parallel import ParallelText, SentencePairs
from tokwb.lm.records import CurvePoint, Training
from tokwb.lm.scoring import Predictor
from tokwb.lm.texts import Batches, Ids, TrainingData, TrainingText, Windows, warning_once
from tokwb.runtime.files import StrPath
from tokwb.runtime.progress import Progress, silent

CHECKPOINT_FILE = "checkpoint.safetensors"
SMALLER_RUN = "choose a smaller `size=` or vocabulary"
_CURVE_POINTS = 40
_FEW_STEPS = 20


@warning_once()
def train(
    files: Paths,
    output: StrPath,
    *,
    model: Model | None = None,
    arch: str | None = None,
    size: str | Size = "tiny",
    train_bytes: int | str | None = None,
    from_: StrPath | None = None,
    learning_rate: float | None = None,
    temperature: float | None = None,
    dropout: float | None = None,
    whole_words: bool = False,
    chat: bool = False,
    seed: int = 0,
    overwrite: bool = False,
    device: str | None = None,
    threads: int | None = None,
    progress: Progress = silent,
    **reading: Unpack[Reading],
) -> Training:
    """Train a network on the tokenizer `model`, or continue training `from_`, and write its folder.

    `files` are text, or arrays from `encode_files`. Training reads `train_bytes` from all over
    them, and repeats them if they hold less. By default it reads them once, up to what suits
    `size`. If an earlier call was cut short, this one resumes. Otherwise a network that is in
    `output` is replaced only with `overwrite`. With `chat`, a record is a conversation, which the
    tokenizer's template renders. For `arch="seq2seq"`, each of `files` is `SOURCE=TARGET`.
    """
    if from_ is not None and (model is not None or arch is not None):
        raise TokwbError(
            "`from_=` keeps the network's own tokenizer and architecture, so leave out `model=` "
            "and `arch=`; to change its tokenizer first, use: tokwb lm adapt"
        )
    if chat and arch and architecture_named(arch).translates:
        raise TokwbError("`chat=True` renders conversations, and translation reads lines; drop it")
    text = training_text(files, arch or "gpt", ReadOptions(**reading))
    checkpoint = os.path.join(output, CHECKPOINT_FILE)
    # With a checkpoint, either its run is resumed or `fit` stops before anything is written.
    may_replace = overwrite or os.path.exists(checkpoint)
    inputs = [from_, model, *text.files]
    saving.check_network_output(output, inputs, overwrite=may_replace)
    processes = Processes(device)
    progress = progress if processes.is_first else silent
    with computing(threads, SMALLER_RUN), TemporaryDirectory() as tokenizer_files:
        source = None if from_ is None else load_causal(from_, str(processes.device))
        carried = saving.carried_files(source.name, source.folder) if source else []
        saving.check_network_output(output, inputs, overwrite=may_replace, also_written=carried)
        tokenizer = source.tokenizer if source else load(model or DEFAULT_MODEL)
        for array in text.arrays:
            is_chosen = model is not None or source is not None
            check_tokenizer(array, tokenizer.vocabulary, tokenizer.name, is_chosen=is_chosen)
        if chat:
            if text.arrays:
                raise TokwbError("`chat=True` renders records, and arrays hold ids; leave it out")
            templates = (chat_template(tokenizer),)
            text = TrainingText.of(text.files, ReadOptions(**reading, templates=templates))
        run = Run(
            tokenizer=tokenizer,
            text=text,
            arch=arch or "gpt",
            size=size_named(size),
            train_bytes=byte_count(train_bytes),
            seed=seed,
            learning_rate=learning_rate,
            temperature=temperature,
            dropout=dropout,
            whole_words=whole_words,
            source=source,
            holds_out=True,
        )
        objective, batches = run.prepare(progress)
        if processes.is_first:  # now, so that a tokenizer that cannot be written costs no training
            saving.write_tokenizer(run.tokenizer, tokenizer_files, None if source else run.roles())
            warn_of_few_steps(len(batches))
        training = run.fit(objective, batches, processes, checkpoint, progress)
        if processes.is_first:
            with saving.draft_folder(output) as draft:
                shutil.copytree(tokenizer_files, draft, dirs_exist_ok=True)
                if source:
                    saving.copy_files(carried, source.folder, draft)
                saving.write_weights(objective.model, draft)
            Path(checkpoint).unlink(missing_ok=True)
    return replace(training, output=os.fspath(output))


def training_text(files: Paths, arch: str, reading: ReadOptions) -> TrainingText:
    """The files as the architecture reads them: as running text, or as sentence pairs."""
    return (ParallelText if architecture_named(arch).translates else TrainingText).of(
        files, reading
    )


def warn_of_few_steps(steps: int) -> None:
    if 0 < steps < _FEW_STEPS:
        warn(
            f"the text makes only {steps} of the hundreds of steps that a network needs; give "
            "more text, or a larger `train_bytes=`, which repeats it if need be"
        )


@dataclass(frozen=True, kw_only=True)
class Run(TrainingData):
    """All that decides the weights of a trained network. It can be sent to another process."""

    arch: str
    learning_rate: float | None = None
    whole_words: bool = False
    source: Network | None = None
    """A causal network to continue training, in place of a new one."""

    def __post_init__(self) -> None:
        if self.whole_words and "mask" not in architecture_named(self.arch).special_tokens:
            raise TokwbError(
                "`whole_words=True` is a way to mask, so it needs `arch='bert'` or electra"
            )
        check_range("`seed=`", self.seed, 0, MAX_SEED)
        check_learning_rate(self.learning_rate)
        self.sampler()

    def recipe(self) -> Recipe:
        """The hyperparameters of the architecture at this size."""
        if self.source:
            return ContinuedRecipe()
        recipe_class: type[Recipe] = resolve(architecture_named(self.arch).recipe)
        masking = {"whole_words": True} if self.whole_words else {}
        return recipe_class.for_size(self.size.name, **masking)

    def settings(self) -> dict[str, object]:
        """The settings for a signature, to which the caller adds the text's checksum."""
        optional = {
            "rate": self.learning_rate,
            "temperature": self.temperature,
            "dropout": self.dropout,
            "masks": "words" if self.whole_words else None,
        }
        return {
            "arch": self.source.checksum() if self.source else self.arch,
            "size": f"{self.size.name}-{Checksum([repr(self.size)])}",
            "recipe": self.recipe().checksum(),
            **{key: value for key, value in optional.items() if value is not None},
        }

    def roles(self) -> saving.Roles:
        return saving.Roles(self.tokenizer, architecture_named(self.arch).special_tokens)

    def prepare(self, progress: Progress) -> tuple[Pretraining, Batches]:
        """Encode the text, and build the network to train."""
        if source := self.source:
            windows = Windows(self, source.document_marks(), self.tokenizer.vocab_size, progress)
            source.check_ids(np.flatnonzero(windows.counts))
            return Continued(source.model, self.recipe(), windows), windows
        architecture, roles = architecture_named(self.arch), self.roles()
        if architecture.translates:
            batches: Batches = SentencePairs(self, roles.ids["eos"], roles.vocab_size, progress)
        else:
            separator = roles.ids["bos" if architecture.is_causal else "sep"]
            batches = Windows(self, [separator], roles.vocab_size, progress)
        objective_class = resolve(architecture.objective)
        torch.manual_seed(self.seed)
        objective = objective_class(batches, self.recipe(), roles.ids)
        setattr(objective.model.config, ARCH_SETTING, self.arch)
        return objective, batches

    def fit(
        self,
        objective: Pretraining,
        batches: Batches,
        processes: Processes,
        checkpoint_path: str | None,
        progress: Progress,
    ) -> Training:
        """Train, from the checkpoint if there is one. The caller removes that when all is saved."""
        own = {"model": model_checksum(self.tokenizer), "ids": batches.checksum, "seed": self.seed}
        signature = sign(self.settings() | own)
        checkpoint = Checkpoint(checkpoint_path, signature) if checkpoint_path else None
        losses = fit(
            objective,
            batches,
            processes,
            seed=self.seed,
            learning_rate=self.learning_rate,
            checkpoint=checkpoint,
            progress=progress,
        )
        heldout_loss, frequency_loss = _heldout_losses(objective, batches)
        return Training(
            output="",
            arch=self.source.model.config.model_type if self.source else self.arch,
            bytes=batches.bytes,
            text_bytes=batches.text_bytes,
            tokens=batches.tokens,
            steps=len(batches),
            flops=objective.flops_per_token(batches.context) * batches.tokens,
            parameters=sum(weight.numel() for weight in objective.model.parameters()),
            curve=_curve(losses, batches.bytes / len(batches)),
            heldout_loss=heldout_loss,
            frequency_loss=frequency_loss,
            resumed_steps=checkpoint.restored_steps if checkpoint else 0,
            signature=signature,
        )


@dataclass(frozen=True, kw_only=True)
class ContinuedRecipe(Recipe):
    """AdamW trains every weight, at a low learning rate."""

    learning_rate: float = 2e-4  # ours
    warmup: float = 0.1  # ours
    decay: float = 0.6  # ours
    grad_clip: float | None = 1.0  # nanoGPT
    adam_betas: tuple[float, float] = (0.9, 0.95)  # nanoGPT


class Continued(Pretraining):
    """Continued pretraining of any causal network, with its whole softmax."""

    recipe: ContinuedRecipe

    def __init__(self, model: Any, recipe: Recipe, windows: Windows) -> None:
        super().__init__(model, recipe, windows)
        self._predictor = Predictor(model)

    def loss(self, examples: Sequence[Ids]) -> Tensor:
        most = most_positions(self.model) or max(map(len, examples))
        rows = [
            window[start : start + most + 1]
            for window in examples
            for start in range(0, max(1, len(window) - 1), most)
        ]
        return self._predictor.losses(rows).sum() / max(1, self.weight(examples))

    def optimizers(self) -> list[Optimizer]:
        rate, betas = self.recipe.learning_rate, self.recipe.adam_betas
        return [AdamW(self.parameters(), rate, betas, weight_decay=0, fused=True)]


@torch.no_grad()
def _heldout_losses(objective: Pretraining, batches: Batches) -> tuple[float | None, float | None]:
    """The mean loss of the network, and of frequencies alone, on the held-out examples."""
    torch.manual_seed(0)
    heldout, rows = batches.heldout, batches.size.windows_per_step
    with mixed_precision(objective.model.device):
        parts = [objective.evaluate(heldout[at : at + rows]) for at in range(0, len(heldout), rows)]
    nats, frequency_nats, predictions = np.sum([(0, 0, 0), *parts], axis=0).tolist()
    return (nats / predictions, frequency_nats / predictions) if predictions else (None, None)


def _curve(losses: list[float], step_bytes: float) -> tuple[CurvePoint, ...]:
    stretches = np.array_split(np.arange(len(losses)), min(len(losses), _CURVE_POINTS))
    return tuple(
        CurvePoint(bytes=round((it[-1] + 1) * step_bytes), loss=float(np.take(losses, it).mean()))
        for it in stretches
    )
