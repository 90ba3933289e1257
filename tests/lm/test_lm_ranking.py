import json
import os
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from scipy import stats
from toy_networks import PROSE, TOY, toy_tokenizer

from tokwb import TokwbError, TokwbWarning, lm
from tokwb.evaluation.bootstrap import Bootstrap
from tokwb.lm.models.sizes import SIZES
from tokwb.lm.scaling import fit_power_law
from tokwb.lm.statistics import estimate_over_seeds, p_value_over_seeds, verdict_over_seeds
from tokwb.lm.texts import Batches
from tokwb.lm.training import Run

pytestmark = pytest.mark.filterwarnings("ignore:the text makes only")


@pytest.fixture
def texts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(SIZES, "tiny", TOY)
    lines = PROSE.read_text().splitlines(keepends=True)
    (tmp_path / "train.txt").write_text("".join(lines[:14]))
    (tmp_path / "heldout.txt").write_text("".join(lines[14:]))


def rank(*models, heldout="heldout.txt", **settings):
    defaults = {"train": "train.txt", "seeds": 2, "device": "cpu", "threads": 1}
    return lm.rank(heldout, models=models, **defaults | settings)


def test_a_run_scores_as_train_and_score_do(texts, monkeypatch):
    monkeypatch.setattr(Batches, "_held_out", lambda *_: np.arange(0))  # as in a ranking
    [result] = rank(toy_tokenizer(), seed=4).results
    training = lm.train("train.txt", "network", model=toy_tokenizer(), seed=5, device="cpu")
    score = lm.score("network", "heldout.txt").bits_per_byte.value
    assert result.runs[1].bits_per_byte == pytest.approx(score, rel=1e-3)
    assert (result.bytes, result.parameters) == (training.bytes, training.parameters)
    assert result.bits_per_byte.value == pytest.approx(
        np.mean([r.bits_per_byte for r in result.runs])
    )


def test_finished_runs_are_kept(texts, tmp_path):
    bpe, unigram, plans = toy_tokenizer(), toy_tokenizer("unigram"), []
    alone = rank(bpe, announce=plans.append)
    both = rank(bpe, unigram, announce=plans.append)
    assert both.results[0].runs == alone.results[0].runs
    assert both.results[0].runs[0].steps == both.results[1].runs[0].steps
    next((tmp_path / "lm-runs").iterdir()).write_text("{cut")
    assert rank(bpe, unigram, announce=plans.append) == both
    with open("train.txt", "a") as text:
        text.write("One more line.\n")
    rank(bpe, announce=plans.append)
    starts = ["Training 2 of 2", "Training 2 of 4", "Training 1 of 4", "Training 2 of 2"]
    assert [plan[:15] for plan in plans] == starts


def test_the_command_calls_two_copies_too_close_and_writes_a_page(texts, run, tmp_path):
    for name in ("a", "<i>b"):
        toy_tokenizer().save(f"{name}.tokwb.json")
    command = ["lm", "rank", "-m", "a.tokwb.json", "-m", "<i>b.tokwb.json", "--device", "cpu"]
    command += ["--train", "train.txt", "heldout.txt"]
    result = run(*command, "--html", "rank.html")
    assert "a and <i>b are too close to call" in result.stdout
    assert "about 1 minute" in result.stderr
    page = (tmp_path / "rank.html").read_text()
    assert "Learning curves" in page and "<i>b" not in page
    first, second = json.loads(run(*command, "--json").stdout)["results"]
    assert (first["bits_per_byte"]["p_value"], second["bits_per_byte"]["p_value"]) == (None, 1)
    assert len(first["runs"]) == 3
    assert "also an input" in run(*command, "--html", "train.txt", code=1).stderr


def test_equal_flops_gives_the_cheaper_tokenizer_more_text(texts):
    with pytest.warns(TokwbWarning) as caught:
        expensive, cheap = rank(
            toy_tokenizer(vocab=360),
            toy_tokenizer(vocab=450),
            equal="flops",
            train_bytes=8000,
            seeds=1,
        ).results
    assert cheap.bytes > expensive.bytes == 8000
    assert cheap.flops == pytest.approx(expensive.flops, rel=0.06)
    assert cheap.bits_per_byte.low is None
    messages = " ".join(str(warning.message) for warning in caught)
    assert "cannot choose a size for a large model" in messages and "read some twice" in messages


def test_by_default_equal_flops_has_no_tokenizer_read_text_twice(texts, monkeypatch):
    monkeypatch.setitem(SIZES, "tiny", replace(TOY, window_bytes=50, windows_per_step=1))
    with pytest.warns(TokwbWarning, match="differ in size") as caught:
        models = toy_tokenizer(vocab=360), toy_tokenizer(vocab=450)
        expensive, cheap = rank(*models, equal="flops", seeds=1).results
    assert expensive.bytes < cheap.bytes == os.path.getsize("train.txt") // 50 * 50
    assert cheap.flops == pytest.approx(expensive.flops, rel=0.06)
    assert len(caught) == 1


@pytest.mark.parametrize("equal", ["bytes", "flops"])
def test_too_little_text_is_not_blamed_on_an_option_that_was_left_out(texts, equal):
    with pytest.raises(TokwbError, match=r"corpus is too small: it has 1\.97 kB"):
        rank(toy_tokenizer(), size=replace(TOY, windows_per_step=40), equal=equal)


def test_held_out_documents_that_are_trained_on_are_not_scored(texts, tmp_path):
    seen = (tmp_path / "train.txt").read_text().splitlines(keepends=True)[:3]
    (tmp_path / "leaky.txt").write_text("".join(seen) + (tmp_path / "heldout.txt").read_text())
    with pytest.warns(TokwbWarning, match="first in leaky.txt, and is left out of the scores"):
        leaky = rank(toy_tokenizer(), heldout="leaky.txt", seeds=1, work="leaky")
    clean = rank(toy_tokenizer(), seeds=1)
    assert leaky.heldout_bytes == clean.heldout_bytes
    assert leaky.results[0].bits_per_byte == clean.results[0].bits_per_byte


@pytest.mark.parametrize("function", [lm.rank, lm.scale])
@pytest.mark.parametrize("line_end", ["\n", " "])
def test_held_out_text_that_is_mostly_trained_on_is_refused(function, line_end, texts, tmp_path):
    (tmp_path / "seen.txt").write_text((tmp_path / "train.txt").read_text().replace("\n", line_end))
    with pytest.raises(TokwbError, match="100% of the held-out text is also in the training text"):
        function(
            "seen.txt", train="train.txt", models=[toy_tokenizer()], size=replace(TOY, width=64)
        )
    assert not os.path.exists("lm-runs")


def test_a_tokenizer_that_loses_text_cannot_win(texts, tmp_path):
    """In text with capitals at random, lower case saves about a bit for each letter."""
    random = np.random.RandomState(0)
    for path in (tmp_path / "train.txt", tmp_path / "heldout.txt"):
        path.write_text("".join(random.choice([c, c.upper()]) for c in path.read_text()))
    ranking = rank(toy_tokenizer(lowercase=True), toy_tokenizer(), seeds=1)
    lossy, lossless = ranking.results
    assert lossy.round_trip_rate < lossless.round_trip_rate == 1
    assert lossy.bits_per_byte.value < lossless.bits_per_byte.value
    [verdict] = ranking.verdicts
    assert (verdict.best, verdict.passed_over) == (lossless.model, (lossy.model,))


def test_each_tokenizer_takes_its_own_way_of_sampling(texts):
    models = toy_tokenizer(), toy_tokenizer("unigram")
    bpe, unigram = rank(*models, seeds=1, dropout=0.3, temperature=5).results
    assert "dropout:0.3" in bpe.signature and "temperature:5" in unigram.signature
    with pytest.raises(TokwbError, match="sample it with `temperature=`"):
        rank(*models, dropout=0.3)


def simulated_runs(random, total, hardness, seeds=3):
    return [
        total(hardness + random.normal(0, 0.01) + random.normal(0, 0.02, len(hardness)))
        / len(hardness)
        for _ in range(seeds)
    ]


def test_the_test_is_wrong_no_more_than_one_time_in_twenty_and_finds_a_real_gap():
    random, total = np.random.RandomState(0), Bootstrap(30, 0).total
    hardness = random.normal(2, 0.5, 30)

    def share_called(gap):
        pairs = [
            [simulated_runs(random, total, hardness + d) for d in (0, gap)] for _ in range(200)
        ]
        return np.mean([p_value_over_seeds(*pair) < 0.05 for pair in pairs])

    assert share_called(0) <= 0.06
    assert share_called(0.06) > 0.9  # far less than the documents differ, so it must be paired


def test_with_no_noise_from_documents_it_is_welchs_test():
    ones, others = [1.0, 1.2, 1.1], [1.3, 1.6, 1.35, 1.5]
    runs, baseline = ([np.full(5, value) for value in side] for side in (ones, others))
    estimate = estimate_over_seeds(runs, baseline)
    assert estimate.p_value == pytest.approx(stats.ttest_ind(ones, others, equal_var=False).pvalue)
    assert (estimate.low, estimate.high) == pytest.approx(
        stats.ttest_1samp(ones, 0).confidence_interval()
    )
    verdict = verdict_over_seeds("loss", {"a": baseline, "b": runs}, higher_is_better=False)
    assert (verdict.best, verdict.p_value) == ("b", estimate.p_value)


def test_a_power_law_is_recovered_and_tested_on_the_largest_run():
    runs = [
        lm.ScaleRun(
            model="a",
            layers=1,
            width=1,
            parameters=size * 10**6,
            bytes=text * 10**6,
            tokens=1,
            flops=size * text,
            bits_per_byte=1.1 + 0.4 / size**0.35 + 0.7 / text**0.25,
        )
        for size, text in product((1, 2, 4, 8), (2, 4, 8))
    ]
    law = fit_power_law(runs)
    found = law.floor, law.size_exponent, law.data_exponent, law.relative_error
    assert found == pytest.approx((1.1, 0.35, 0.25, 0), abs=1e-6)
    surprise = replace(runs[-1], bits_per_byte=runs[-1].bits_per_byte / 1.1)
    assert fit_power_law([*runs[:-1], surprise]).relative_error == pytest.approx(0.1)


def test_scale_trains_a_grid(texts, run, tmp_path, monkeypatch):
    monkeypatch.setitem(SIZES, "tiny", replace(TOY, width=64))
    toy_tokenizer().save("a.tokwb.json")
    command = ["lm", "scale", "-m", "a.tokwb.json", "--train", "train.txt", "heldout.txt"]
    command += ["--device", "cpu", "--train-bytes", "1700"]
    assert "it predicts" in run(*command, "--html", "scale.html").stdout
    assert (tmp_path / "scale.html").read_text().count("<img") == 3
    printed = json.loads(run(*command, "--json").stdout)
    grid = [(point["width"], point["bytes"]) for point in printed["runs"]]
    assert grid == list(product((8, 16, 32, 64), (400, 800, 1600)))
    assert printed["fits"][0]["largest_measured"] == printed["runs"][-1]["bits_per_byte"]


def test_by_default_runs_go_to_several_processes_and_give_the_same_results(texts, monkeypatch):
    here, reports = rank(toy_tokenizer()), []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.delattr(Run, "fit")  # so that no run can be done in this process
    settings = {"device": None, "threads": 2, "progress": lambda *report: reports.append(report)}
    assert rank(toy_tokenizer(), work="apart", **settings) == here
    shares = [done / total for stage, done, total in reports if stage == "Training"]
    assert len(set(shares)) > 4 and max(shares) == 1


@pytest.mark.slow
def test_runs_on_a_cluster_give_the_same_results(texts):
    from distributed import LocalCluster

    here = rank(toy_tokenizer())
    with LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        address = cluster.scheduler_address
        assert rank(toy_tokenizer(), scheduler=address, threads=None, work="cluster") == here
    assert len(os.listdir("cluster")) == 2
