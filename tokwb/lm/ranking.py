"""`tokwb.lm.rank` and `rank_on_task`: train the same network on each tokenizer, and compare them.

Both are one ranking with different scorers. Causal networks are scored on held-out text, and
translators by chrF. A masked loss asks a different question of each tokenizer, so encoders are
fine-tuned and scored on a task.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import NamedTuple, Unpack

from tokwb.algorithms.table import algorithm_of
from tokwb.analysis.models import Models
from tokwb.corpus.reading import Paths, display_name
from tokwb.errors import TokwbError, check_choice, check_range, warn
from tokwb.evaluation.records import Estimate, Verdict
from tokwb.evaluation.signature import model_checksum
from tokwb.formats.loading import BUNDLED_MODELS
from tokwb.lm import records
from tokwb.lm.heldout import BITS_PER_BYTE, HeldOutScorer
from tokwb.lm.models.sizes import EQUALS, shown_bytes
from tokwb.lm.models.table import architecture_named
from tokwb.lm.runs import Experiment, ExperimentOptions, RunResult, Scorer
from tokwb.lm.saving import write_tokenizer
from tokwb.lm.scoring import count_round_trips
from tokwb.lm.statistics import estimate_over_seeds, is_ahead, verdict_over_seeds
from tokwb.lm.tasks.files import Columns
from tokwb.lm.tasks.finetuning import FineTuner, TaskScorer, warn_of_losses
from tokwb.lm.tasks.labels import TaskData
from tokwb.lm.texts import warning_once
from tokwb.lm.training import Run
from tokwb.lm.translation import TranslationScorer
from tokwb.runtime.files import StrPath
from tokwb.runtime.progress import silent

MOST_SEEDS = 1000
_COSTED_BYTES = 5_000_000
"""The FLOPs that a tokenizer costs per byte are measured on this much of the text."""
_ALIKE_SIZES = 1.1
_COSTS = ("bytes", "tokens", "flops", "parameters")


class RankOptions(ExperimentOptions, total=False):
    """The keywords that `rank` and `rank_on_task` share. `Ranker` has the defaults."""

    seeds: int
    equal: str
    temperature: float | None
    dropout: float | None


@warning_once()
def rank(
    heldout: Paths,
    *,
    train: Paths,
    models: Models = BUNDLED_MODELS,
    arch: str | None = None,
    **options: Unpack[RankOptions],
) -> records.Ranking | records.TaskRanking:
    """Train `seeds` networks on each of `models`, and compare their bits per byte on `heldout`.

    All read the same bytes in the same steps. With `equal="flops"`, each reads as much as costs
    what the first model does. Results are kept in `work`, and no run is done twice. `options` are
    the flags of `tokwb lm rank`, with the same defaults.

    With `arch="seq2seq"`, files are `SOURCE=TARGET`, and a `TaskRanking` compares their chrF.
    """
    if (architecture := architecture_named(arch := arch or "gpt")).translates:
        ranker = Ranker(train, models, arch, False, **options)
        translator = TranslationScorer(heldout, ranker.text.reading, ranker.runs.values())
        return replace(_on_task("translate", ranker, translator), sacrebleu=translator.signatures)
    if not architecture.is_causal:
        raise TokwbError(
            f"the loss of `arch={arch!r}` does not compare across tokenizers; "
            "rank them on a `task=`"
        )
    ranker = Ranker(train, models, arch, False, **options)
    scorer = HeldOutScorer(heldout, ranker, ranker.runs.values())
    round_trip_rates = {
        name: count_round_trips(tokenizer, scorer.documents) / len(scorer.documents)
        for name, tokenizer in ranker.tokenizers.items()
    }
    lossy = [name for name, rate in round_trip_rates.items() if rate < 1]
    standings, verdicts, signature = ranker.compare(scorer, barred=lossy)
    return records.Ranking(
        results=tuple(
            _rank_result(name, standing, round_trip_rates[name], ranker, scorer)
            for name, standing in standings.items()
        ),
        verdicts=verdicts,
        arch=arch,
        size=ranker.base.size.name,
        equal=ranker.equal,
        heldout_documents=len(scorer.documents),
        heldout_bytes=int(scorer.sizes.sum()),
        signature=signature,
    )


@warning_once()
def rank_on_task(
    test: StrPath,
    *,
    task: str,
    task_train: StrPath,
    train: Paths,
    models: Models = BUNDLED_MODELS,
    arch: str | None = None,
    whole_words: bool = False,
    text: str | Sequence[str] = (),
    label: str | None = None,
    epochs: int | None = None,
    **options: Unpack[RankOptions],
) -> records.TaskRanking:
    """Pretrain `seeds` encoders on each of `models`, fine-tune them, and compare them on `test`.

    Pretraining reads `train`, as in `rank`; `arch` is bert by default. Fine-tuning reads
    `task_train`, as in `finetune`. Results are kept in `work`, and no run is done twice.
    There is a verdict only if every encoder beats the same one without pretraining.
    """
    architecture = architecture_named(arch := arch or "bert")
    if architecture.is_causal or architecture.translates:
        raise TokwbError(f"`task=` ranks encoders, such as `arch='bert'`; leave it out for {arch}")
    columns = Columns.of(text, label, options.get("encoding", "utf-8"))
    scorer = TaskScorer(FineTuner(TaskData(task, task_train, test, columns), epochs=epochs))
    ranker = Ranker(train, models, arch, whole_words, **options)
    for run in ranker.runs.values():  # a tokenizer that cannot be written should cost no training
        with TemporaryDirectory() as folder:
            write_tokenizer(run.tokenizer, folder, run.roles())
    return _on_task(task, ranker, scorer)


def _on_task(
    task: str, ranker: "Ranker", scorer: TaskScorer | TranslationScorer
) -> records.TaskRanking:
    """Rank by a task's metric. Among networks that have learned nothing, a lead means nothing."""
    standings, verdicts, signature = ranker.compare(scorer)
    results, unlearned = [], []
    for name, (runs, metrics) in standings.items():
        first, scores = runs[0], [next(iter(run.metrics.values())) for run in runs]
        controls = [scorer.control(run.scores) for run in runs]
        if not is_ahead(scores, controls):
            unlearned.append(name)
        warn_of_losses(name, first.scores["counts"])
        results.append(
            records.TaskRankResult(
                model=name,
                metrics=metrics,
                runs=tuple(float(draws[0]) for draws in scores),
                control=estimate_over_seeds(controls, scores),
                counts=first.scores["counts"],
                **{key: first.training[key] for key in _COSTS},
            )
        )
    return records.TaskRanking(
        results=tuple(results),
        verdicts=() if unlearned else verdicts,
        unlearned=tuple(unlearned),
        task=task,
        arch=ranker.base.arch,
        size=ranker.base.size.name,
        signature=signature,
    )


class Standing(NamedTuple):
    """One tokenizer's result for each seed, and its metrics, tested against the first one's."""

    results: list[RunResult]
    metrics: dict[str, Estimate]


class Ranker(Experiment):
    """A run for each tokenizer, to be done with several seeds and compared by any scorer."""

    def __init__(
        self,
        train: Paths,
        models: Models,
        arch: str,
        whole_words: bool,
        *,
        seeds: int = 3,
        equal: str = "bytes",
        temperature: float | None = None,
        dropout: float | None = None,
        **options: Unpack[ExperimentOptions],
    ) -> None:
        check_choice("`equal=`", equal, EQUALS)
        check_range("`seeds=`", seeds, 1, MOST_SEEDS)
        super().__init__(train, models, arch, **options)
        self.base, self.equal = replace(self.base, whole_words=whole_words), equal
        self._seeds = range(self.base.seed, self.base.seed + seeds)
        self.seed_range = f"{self._seeds[0]}-{self._seeds[-1]}"
        sampling = {"temperature": temperature, "dropout": dropout}
        self._sampling = {option: value for option, value in sampling.items() if value is not None}
        self.runs = self._run_for_each_tokenizer()
        if equal == "flops":
            is_repeated = architecture_named(arch).translates
            self._equalize_flops(is_repeated or options.get("train_bytes") is not None)

    def compare(
        self, scorer: Scorer, barred: Collection[str] = ()
    ) -> tuple[dict[str, Standing], tuple[Verdict, ...], str]:
        """Do the runs. Return each tokenizer's standing, the verdict and the ranking's signature.

        The verdict is on the scorer's first metric, and no tokenizer in `barred` can win it.
        """
        seeded = [replace(run, seed=seed) for run in self.runs.values() for seed in self._seeds]
        done = iter(self.results(seeded, scorer))
        results = {name: [next(done) for _ in self._seeds] for name in self.runs}
        draws = {
            name: {metric: [result.metrics[metric] for result in own] for metric in own[0].metrics}
            for name, own in results.items()
        }
        baseline, standings = next(iter(draws.values())), {}
        for name, own in draws.items():
            metrics = {
                metric: estimate_over_seeds(runs, None if own is baseline else baseline[metric])
                for metric, runs in own.items()
            }
            standings[name] = Standing(results[name], metrics)
        first = next(iter(baseline))
        by_model = {name: own[first] for name, own in draws.items()}
        verdict = verdict_over_seeds(first, by_model, scorer.higher_is_better, barred)
        verdicts = (verdict,) if len(by_model) > 1 else ()
        more = {**self._sampling, "equal": self.equal, "seeds": self.seed_range}
        return standings, verdicts, self.signature(self.base, scorer, **more)

    def _run_for_each_tokenizer(self) -> dict[str, Run]:
        """Given both ways of sampling splits, each tokenizer takes the one that fits it."""
        runs = {}
        for name, tokenizer in self.tokenizers.items():
            sampling = self._sampling
            if len(sampling) > 1:  # where neither fits, `Run` says why
                option = algorithm_of(tokenizer.algo).sampling_option or "temperature"
                sampling = {option: sampling[option]}
            runs[name] = replace(self.base, tokenizer=tokenizer, **sampling)  # type: ignore[arg-type]
        for option in self._sampling:
            if all(getattr(run, option) is None for run in runs.values()):
                raise TokwbError(f"`{option}=` applies to none of the models; leave it out")
        sizes = [tokenizer.vocab_size for tokenizer in self.tokenizers.values()]
        if max(sizes) > _ALIKE_SIZES * min(sizes):
            warn(
                f"the vocabularies differ in size ({min(sizes):,} to {max(sizes):,} pieces), and a "
                "small run cannot choose a size for a large model: the best one changes with the "
                "network and the amount of text"
            )
        return runs

    def _equalize_flops(self, may_repeat: bool) -> None:
        """Give each run as much text as costs the FLOPs of the first.

        Unless `may_repeat`, all read less where the cheapest would run out of text.
        """
        costs, costed = [], min(self.train_bytes, _COSTED_BYTES)
        for run in self.runs.values():
            objective, batches = replace(run, train_bytes=costed).prepare(silent)
            flops = objective.flops_per_token(batches.context) * batches.tokens
            costs.append(flops / batches.bytes)
        amounts = [round(self.train_bytes * costs[0] / cost) for cost in costs]
        held = self.text.held_bytes(most := max(amounts))
        if not may_repeat:
            amounts = [amount * held // most for amount in amounts]
        elif held < 0.99 * most and not architecture_named(self.base.arch).translates:
            warn(
                f"`equal='flops'` needs up to {shown_bytes(most)} of text and there is "
                f"{shown_bytes(held)}, so cheaper tokenizers read some twice, which is worth less; "
                "give more text, or lower `train_bytes=`"
            )
        for name, amount in zip(self.runs, amounts, strict=True):
            self.runs[name] = replace(self.runs[name], train_bytes=amount)


def _rank_result(
    name: str, standing: Standing, round_trip_rate: float, ranker: Ranker, scorer: HeldOutScorer
) -> records.RankResult:
    runs = tuple(
        records.ScoredRun(
            seed=result.run.seed,
            bits_per_byte=float(result.metrics[BITS_PER_BYTE][0]),
            curve=tuple(records.CurvePoint(**point) for point in result.training["curve"]),
            **{key: result.training[key] for key in (*_COSTS, "steps")},
        )
        for result in standing.results
    )
    files = tuple(
        records.FileScore(
            file=display_name(file),
            documents=len(indices),
            bytes=int(scorer.sizes[indices].sum()),
            bits_per_byte=standing.metrics[f"file:{file}"],
        )
        for file, indices in scorer.files.items()
    )
    run = ranker.runs[name]
    model = model_checksum(run.tokenizer)
    return records.RankResult(
        model=name,
        vocab_size=run.tokenizer.vocab_size,
        bits_per_byte=standing.metrics[BITS_PER_BYTE],
        files=files,
        round_trip_rate=round_trip_rate,
        bytes=runs[0].bytes,
        tokens=round(fmean(scored.tokens for scored in runs)),
        flops=fmean(scored.flops for scored in runs),
        parameters=runs[0].parameters,
        runs=runs,
        signature=ranker.signature(run, scorer, seeds=ranker.seed_range, model=model),
    )
