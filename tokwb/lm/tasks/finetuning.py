"""`tokwb.lm.finetune`: train a network with a new head on labelled examples, and score it."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tokwb.errors import TokwbError, check_range, warn
from tokwb.evaluation.bootstrap import Draws, Metrics, estimate
from tokwb.evaluation.signature import Checksum, sign
from tokwb.limits import MAX_EPOCHS, MAX_EXAMPLES, MAX_SEED
from tokwb.lm import alignment
from tokwb.lm.devices import Processes, computing
from tokwb.lm.loop import check_learning_rate, fit
from tokwb.lm.records import TaskScore
from tokwb.lm.saving import check_network_output, draft_folder, write_tokenizer, write_weights
from tokwb.lm.tasks.files import Columns
from tokwb.lm.tasks.labels import SORTED_LABELS, TaskData
from tokwb.lm.tasks.recipe import RECIPE, FineTuningRecipe, TaskObjective
from tokwb.lm.tasks.table import Coding, Window
from tokwb.lm.training import Run
from tokwb.runtime.files import StrPath
from tokwb.runtime.progress import Progress, silent

_SHORTEST_WINDOW = 8
_COUNT_WARNINGS = {
    "unlabelled": "test rows with -1 or NA for a label were left out; rename it if it is a class",
    "train_unlabelled": "training rows with -1 or NA for a label were left out",
    "unseen_labels": "test labels that the network was not trained on count as wrong",
    "dropped_words": "test words that the tokenizer drops count as wrong",
    "truncated": "test texts were cut short to fit the window",
    "train_dropped_words": "training words that the tokenizer drops were left out",
    "train_truncated": "training texts were cut short to fit the window",
    "train_answers_not_in_passage": "training answers not in their passage were left out",
}


def finetune(
    network: StrPath,
    *,
    task: str,
    test: StrPath,
    train: StrPath | None = None,
    output: StrPath | None = None,
    overwrite: bool = False,
    text: str | Sequence[str] = (),
    label: str | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    window: int | None = None,
    untrained: bool = False,
    seed: int = 0,
    encoding: str = "utf-8",
    device: str | None = None,
    threads: int | None = None,
    progress: Progress = silent,
) -> TaskScore:
    """Fine-tune a network on `train` and score it on `test`. Without `train`, only score it.

    `task` is classify, regress, tag or span. `text` and `label` name the files' columns. With
    `untrained` the network starts as its pretraining did, which shows what that is worth.
    """
    of_training = {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate}
    for option, value in (of_training | {"output": output, "untrained": untrained or None}).items():
        if train is None and value is not None:
            raise TokwbError(f"`{option}=` needs `train=`; without it nothing is trained")
    check_range("`seed=`", seed, 0, MAX_SEED)
    if output is not None:
        check_network_output(output, [network, train, test], overwrite=overwrite)
    elif overwrite:
        raise TokwbError("`overwrite=` needs `output=`; without it nothing is written")
    data = TaskData(task, train, test, Columns.of(text, label, encoding))
    tuner = FineTuner(data, epochs, batch_size, learning_rate, window)
    with computing(threads, "lower `batch_size=` or `window=`"):
        tuned = tuner.run(network, seed, device, progress, untrained)
    if output is not None and Processes(device).is_first:
        with draft_folder(output) as draft:
            tuned.tokenizer.save_pretrained(draft)
            write_weights(tuned.model, draft)
    warn_of_losses(os.fspath(network), tuned.counts)
    metrics = data.metrics(tuned.predictions, seed)
    start = {"start": "untrained"} if untrained else {}
    return TaskScore(
        network=os.fspath(network),
        task=task,
        metrics={name: estimate(draws, None) for name, draws in metrics.items()},
        counts=tuned.counts,
        steps=tuned.steps,
        output=None if output is None else os.fspath(output),
        signature=sign(tuner.settings | {"seed": seed} | start),
    )


def warn_of_losses(name: str, counts: Mapping[str, int]) -> None:
    """Warn of each kind of example or word that was cut, left out or counted as wrong."""
    for kind, meaning in _COUNT_WARNINGS.items():
        if counts.get(kind):
            warn(f"{name}: {meaning} ({counts[kind]:,})")


class FineTuned(NamedTuple):
    model: Any
    tokenizer: Any
    predictions: list[Any]
    counts: dict[str, int]
    steps: int


class FineTuner:
    """Fine-tunes any network on `data`. An option that is None takes the recipe's value."""

    def __init__(
        self,
        data: TaskData,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        window: int | None = None,
    ) -> None:
        self.data, self._learning_rate, self._window = data, learning_rate, window
        self._epochs = epochs
        batch_size = RECIPE.batch_size if batch_size is None else batch_size
        if epochs is not None:
            check_range("`epochs=`", epochs, 1, MAX_EPOCHS)
        check_range("`batch_size=`", batch_size, 1, MAX_EXAMPLES)
        check_learning_rate(learning_rate)
        self._recipe = replace(RECIPE, batch_size=batch_size)
        self.settings: dict[str, object] = {
            "task": data.name,
            "test": str(Checksum(map(repr, data.test))),
        }
        if data.train:
            self.settings |= {
                "train": str(Checksum(map(repr, data.train))),
                "epochs": epochs or "usual",
                "batch": batch_size,
                "rate": learning_rate or "usual",
            }
        self.settings |= {"window": window or "usual", "recipe": self._recipe.checksum()}

    def run(
        self,
        network: StrPath,
        seed: int,
        device: str | None,
        progress: Progress,
        untrained: bool = False,
    ) -> FineTuned:
        """Fine-tune the network if there are training examples, and predict the test's labels."""
        data, processes = self.data, Processes(device)
        torch.manual_seed(seed)
        model, tokenizer, labels = self._load(network, str(processes.device))
        if untrained:
            model = alignment.with_new_weights(model, seed)
        most = alignment.window_of(model, tokenizer)
        usual = self._recipe.span_window if data.name == "span" else self._recipe.window
        window = min(most, usual) if self._window is None else self._window
        check_range("`window=`", window, min(most, _SHORTEST_WINDOW), most)
        training, testing = (Coding(tokenizer, window, labels) for _ in range(2))
        recipe = self._recipe.for_network(model, data.name)
        if batches := self._batches(training, recipe, seed) if data.train else []:
            objective, rate = TaskObjective(model, recipe), self._learning_rate
            fit(objective, batches, processes, seed=seed, learning_rate=rate, progress=progress)
        predictions = self._predict(model, testing, progress)
        if not data.task.outputs:
            true = (label for example in data.test for label in data.task.labels_of(example))
            testing.counts["unseen_labels"] = sum(it not in testing.label_ids for it in true)
        counts = {"examples": len(data.test), **data.unlabelled, **testing.counts}
        counts |= {f"train_{kind}": count for kind, count in training.counts.items()}
        return FineTuned(model, tokenizer, predictions, counts, len(batches))

    def _load(self, network: StrPath, device: str) -> tuple[Any, Any, list[str]]:
        """Load the model, its tokenizer and its head's labels. Training gets a new head."""
        data = self.data
        head: dict[str, Any] = {"remedy": "give `train=`, to train a head for this task"}
        if data.train:
            names = data.labels or [f"LABEL_{id_}" for id_ in range(data.task.outputs or 0)]
            head = {
                "new_head": True,
                "ignore_mismatched_sizes": True,
                "id2label": dict(enumerate(names)),
                "label2id": {label: id_ for id_, label in enumerate(names)},
                "problem_type": None,
            }
        auto_class = data.task.auto_class
        loaded, tokenizer = alignment.load_encoder(network, auto_class, device=device, **head)
        config = loaded.model.config
        if getattr(config, "pad_token_id", 0) is None:  # a causal network may have none
            config.pad_token_id = tokenizer.pad_token_id or tokenizer.eos_token_id or 0
        if data.labels:
            setattr(config, SORTED_LABELS, True)
        labels = data.labels if data.train else data.labels_of_head(loaded.name, config)
        return loaded.model, tokenizer, labels

    def _batches(self, coding: Coding, recipe: FineTuningRecipe, seed: int) -> list[list[Window]]:
        """Shuffle the training examples into batches of about one length, so little is padding."""
        coding.counts["examples"] = len(self.data.train)
        windows = [it for it in self.data.task.windows(self.data.train, coding) if it.targets]
        if not windows:
            raise TokwbError("no example of `train=` has its answer or a word in the encoded text")
        random, size, batches = np.random.RandomState(seed), recipe.batch_size, []
        pool, steps = size * recipe.batches_sorted_together, math.ceil(len(windows) / size)
        usual = max(recipe.epochs, min(math.ceil(recipe.min_steps / steps), recipe.max_epochs))
        for _ in range(self._epochs or usual):
            shuffled, grouped = [windows[index] for index in random.permutation(len(windows))], []
            for first in range(0, len(windows), pool):
                grouped += sorted(shuffled[first : first + pool], key=lambda it: len(it.pieces))
            starts = random.permutation(range(0, len(windows), size))
            batches += [grouped[first : first + size] for first in starts]
        return batches

    def _predict(self, model: Any, coding: Coding, progress: Progress) -> list[Any]:
        task, examples = self.data.task, self.data.test
        windows = list(task.windows(examples, coding))
        inputs, logits = [window.pieces for window in windows], {}
        for index, output, row in alignment.run_in_batches(model, inputs, progress, "Scoring"):
            if row == 0 and "start_logits" in output:  # one copy from the device for each batch
                batch = torch.stack([output.start_logits, output.end_logits], dim=-1).cpu()
            elif row == 0:
                batch = output.logits.cpu()
            logits[index] = batch[row]
        outputs: list[list[tuple[alignment.Pieces, Tensor]]] = [[] for _ in examples]
        for index, window in enumerate(windows):
            outputs[window.example].append((window.pieces, logits[index]))
        return task.predict(examples, outputs, coding)


class TaskScorer:
    """The scorer of encoders in a ranking: it fine-tunes each network as `finetune` would."""

    higher_is_better = True
    scored_bytes: int | None = None

    def __init__(self, tuner: FineTuner) -> None:
        self._tuner = tuner
        self.plan = f"fine-tuning each, and its control, on {len(tuner.data.train):,} examples"
        self.settings: Mapping[str, object] = {
            f"task_{key}".removesuffix("_task"): value for key, value in tuner.settings.items()
        }

    def score(
        self, run: Run, model: Any, context: int, device: str | None, progress: Progress
    ) -> Any:
        with TemporaryDirectory() as network:
            write_tokenizer(run.tokenizer, network, run.roles())
            write_weights(model, network)
            tuned = self._tuner.run(network, run.seed, device, progress)
            control = self._tuner.run(network, run.seed, device, progress, untrained=True)
        return {
            "counts": tuned.counts,
            "predictions": tuned.predictions,
            "control": control.predictions,
        }

    def metrics(self, scores: Any) -> Metrics:
        return self._tuner.data.metrics(scores["predictions"], seed=0)

    def control(self, scores: Any) -> Draws:
        """The first metric of the same network without pretraining."""
        return next(iter(self._tuner.data.metrics(scores["control"], seed=0).values()))
