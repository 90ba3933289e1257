"""Who wins. A tokenizer that loses text has an easier job, so it cannot beat one that does not."""

from tokwb.evaluation.bootstrap import Metrics, paired_p_value
from tokwb.evaluation.metrics.table import METRICS, Section, contests
from tokwb.evaluation.records import Verdict

ByModel = dict[str, Metrics]


def find_verdicts(by_file: dict[str, ByModel]) -> tuple[Verdict, ...]:
    first_file = next(iter(by_file.values()))
    if len(first_file) == 1:
        return ()
    measured = next(iter(first_file.values()))
    verdicts = []
    for metric in filter(measured.__contains__, contests()):
        if METRICS[metric].section is not Section.FILE:
            verdicts.append(_verdict(metric, None, first_file, _lossy(*by_file.values())))
        else:
            verdicts += [_verdict(metric, file, row, _lossy(row)) for file, row in by_file.items()]
    return tuple(verdicts)


def _lossy(*files: ByModel) -> set[str]:
    return {
        model
        for by_model in files
        for model, metrics in by_model.items()
        if metrics["round_trip_rate"][0] < 1
    }


def _verdict(metric: str, file: str | None, by_model: ByModel, lossy: set[str]) -> Verdict:
    draws = {model: metrics[metric] for model, metrics in by_model.items()}
    ranked = sorted(draws, key=lambda name: draws[name][0], reverse=contests()[metric].higher_wins)
    barred = lossy if METRICS[metric].helped_by_loss and len(lossy) < len(ranked) else set()
    best, *rest = (model for model in ranked if model not in barred)
    return Verdict(
        metric=metric,
        file=file,
        best=best,
        runner_up=rest[0] if rest else None,
        p_value=paired_p_value(draws[best], draws[rest[0]]) if rest else None,
        passed_over=tuple(ranked[: ranked.index(best)]),
    )
