import itertools
import json
import pickle
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
import torch
import toy_models
from toy_networks import TOY
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import tokwb
from tokwb import TokwbError, lm
from tokwb.corpus.read_options import ReadOptions
from tokwb.limits import MAX_SENTENCE_BYTES
from tokwb.lm.devices import computing
from tokwb.lm.models.sizes import SIZES
from tokwb.lm.parallel import ParallelText
from tokwb.lm.seq2seq import Seq2SeqConfig, Seq2SeqForConditionalGeneration
from tokwb.lm.training import Run
from tokwb.lm.translation import TranslationScorer
from tokwb.runtime.progress import silent

pytestmark = pytest.mark.filterwarnings("ignore:the (text makes only|vocabularies differ)")

WORDS = {"one": "eins", "two": "zwei", "three": "drei", "four": "vier", "five": "fuenf"}
WORDS |= {"six": "sechs", "seven": "sieben", "eight": "acht", "nine": "neun", "ten": "zehn"}
SIZE = replace(TOY, width=24, windows_per_step=10)


def words_tokenizer():
    return toy_models.longest(*(f" {word}" for word in [*WORDS, *WORDS.values()]))


def write_pairs(stem, count, seed=0):
    """The translation has each word's equivalent, in reverse order."""
    draw = random.Random(seed)
    sources = [draw.sample(list(WORDS), draw.randint(4, 6)) for _ in range(count)]
    return write_lines(
        stem, map(" ".join, sources), (" ".join(map(WORDS.get, it[::-1])) for it in sources)
    )


def write_lines(stem, sources, targets, target_suffix="de"):
    for suffix, lines in (("en", sources), (target_suffix, targets)):
        Path(f"{stem}.{suffix}").write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return f"{stem}.en={stem}.{target_suffix}"


def batches_of(files, tokenizer=None, **settings):
    text = ParallelText.of(files, ReadOptions())
    run = Run(tokenizer=tokenizer or words_tokenizer(), text=text, arch="seq2seq", size=SIZE)
    return replace(run, **settings).prepare(silent)[1]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("translation")
    settings = {"model": words_tokenizer(), "size": SIZE, "train_bytes": "250kB", "threads": 1}
    files = write_pairs(folder / "train", 2000)
    return lm.train(files, folder / "network", arch="seq2seq", **settings)


def test_it_learns_to_translate_and_sacrebleu_agrees(trained, run):
    assert trained.heldout_loss < 0.2 * trained.frequency_loss
    files = write_pairs("val", 60, seed=1)
    references = Path("val.de").read_text("utf-8").replace("vier", "viere").splitlines()
    Path("val.de").write_text("\n".join(references), "utf-8")
    lines = run("lm", "generate", trained.output, "-", input=Path("val.en").read_text()).stdout
    score = json.loads(run("lm", "score", trained.output, files, "--json").stdout)
    for name, measure in (("bleu", sacrebleu.BLEU()), ("chrf", sacrebleu.CHRF())):
        theirs = measure.corpus_score(lines.splitlines(), [references]).score / 100
        assert score[name]["value"] == pytest.approx(theirs)
        assert 0.3 < score[name]["low"] < theirs < score[name]["high"] < 1
        assert score["sacrebleu"][name] == str(measure.get_signature())
    assert "tok:13a" in run("lm", "score", trained.output, files).stdout


def test_an_empty_line_keeps_its_place(trained):
    one, two = "one two three four", "ten nine six five"
    translated = lm.generate(trained.output, f"{one}\n\n{two}").continuation
    assert translated.split("\n") == ["vier drei zwei eins", "", "fuenf sechs neun zehn"]
    files = write_lines("val", [one, "", two], translated.split("\n"))
    score = lm.score(trained.output, files)
    assert (score.sentences, score.chrf.value) == (3, 1)
    assert lm.generate(trained.output, one, max_tokens=2).continuation == "vier drei"


def test_the_folder_runs_in_transformers_whatever_the_padding(trained):
    tokenizer = AutoTokenizer.from_pretrained(trained.output)
    model = AutoModelForSeq2SeqLM.from_pretrained(trained.output)
    texts = ["one two three four", "ten nine six five two one"]
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    ids = model.generate(**batch)
    decoded = tokenizer.batch_decode(ids, skip_special_tokens=True)
    assert decoded == ["vier drei zwei eins", "eins zwei fuenf sechs neun zehn"]
    alone = model(**tokenizer(texts[:1], return_tensors="pt"), labels=ids[:1, :5])
    torch.testing.assert_close(model(**batch, labels=ids[:, :5]).logits[:1], alone.logits)
    assert alone.loss < 0.5


def test_transformers_adds_no_markers_that_training_lacked():
    files = write_pairs("a", 100)
    wordpiece = tokwb.train(["a.en", "a.de"], algo="wordpiece", vocab=170)
    lm.train(files, "net", arch="seq2seq", model=wordpiece, size=SIZE, train_bytes=4000, threads=1)
    assert AutoTokenizer.from_pretrained("net")("one two").input_ids == wordpiece.encode("one two")


def test_an_adapted_translator_translates_as_before(trained):
    words = ["eleven", *reversed([*WORDS, *WORDS.values()])]
    lm.adapt(trained.output, "adapted", model=toy_models.longest(*(f" {it}" for it in words)))
    assert lm.generate("adapted", "one two three four").continuation == "vier drei zwei eins"


def test_standard_input_gives_a_line_for_each_line(trained, run):
    given = b"\xef\xbb\xbfone two three four\r\n\r\none\rtwo\r\n"
    lines = run("lm", "generate", trained.output, "-", input=given).stdout.split("\n")
    assert (len(lines), lines[:2]) == (4, ["vier drei zwei eins", ""])
    assert "UTF-8" in run("lm", "generate", trained.output, "-", input=b"caf\xe9", code=1).stderr


def test_a_sample_does_not_favour_long_pairs():
    lines = ["one", "one " * 9] * 2000
    batches = batches_of(write_lines("a", lines, lines), train_bytes=20_000)
    is_long = [len(pair.source) > 1 for batch in batches for pair in batch]
    assert np.mean(is_long) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("seed", range(4))
@computing(threads=1)
def test_a_wide_beam_finds_what_trying_every_translation_does(seed):
    torch.manual_seed(seed)
    model = Seq2SeqForConditionalGeneration(Seq2SeqConfig(vocab_size=4, hidden_size=8)).eval()
    for weight in model.parameters():
        weight.data.normal_(std=0.5)
    source = torch.tensor([[1, 3, 2]])

    def loss(ids):
        return model(source, torch.ones_like(source), torch.tensor([ids])).loss.item()

    # The search stops at the first length at which no beam is ahead of the best ending.
    for length in range(1, 4):
        starts = [it for n in range(length) for it in itertools.product([1, 2, 3], repeat=n)]
        best = min(((*start, 0) for start in starts), key=loss)
        beam = min(itertools.product([1, 2, 3], repeat=length), key=loss)
        if loss(best) <= loss(beam):
            break
    found = model.generate(source, num_beams=27, max_new_tokens=3)[0].tolist()
    assert found == [*min(best, beam, key=loss), 0, 0][:3]


def test_files_of_different_lengths_are_refused_with_both_counts(trained, run):
    files = write_lines("odd", ["one"] * 1200, ["eins"] * 1199)
    training = run("lm", "train", "--arch", "seq2seq", files, "-o", "net", code=1)
    for failed in (training, run("lm", "score", trained.output, files, code=1)):
        assert "has 1,200 lines" in failed.stderr and "has 1,199;" in failed.stderr
    assert not Path("net").exists()


def test_files_are_read_as_people_save_them():
    Path("lang=en").mkdir()
    Path("lang=en/a.en").write_bytes(b"\xef\xbb\xbfone\r\n\r\ntwo\r\n\r\n\r\n")
    Path("a.py").write_text("jedna;\n\ndva\tdva;")
    pairs = ParallelText.of("lang=en/a.en=a.py", ReadOptions()).pairs()
    assert list(pairs) == [("one", "jedna;"), ("", ""), ("two", "dva\tdva;")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_stray_break_shifts_no_line_and_old_mac_files_still_have_lines(encoding):
    Path("a.en").write_bytes("one\rtwo\r\nthree\u2028four\ffive\r\r\n".encode(encoding))
    Path("a.de").write_bytes("eins\rdrei\r".encode(encoding))
    pairs = ParallelText.of("a.en=a.de", ReadOptions(encoding=encoding)).pairs()
    assert list(pairs) == [("one\rtwo", "eins"), ("three\u2028four\ffive", "drei")]


@pytest.mark.filterwarnings("error")
def test_one_side_may_be_records():
    Path("a.en").write_text("one\n")
    Path("a.jsonl").write_text('{"de": "eins"}\n')
    assert list(ParallelText.of("a.en=a.jsonl", ReadOptions(field="de")).pairs()) == [
        ("one", "eins")
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.de", b'{"text": "eins"}\n', "starts like records"),
        ("a.de", b"f\xfcnf\n", "not utf-8"),
        ("a.jsonl", b'{"text": null}\n', "line 1"),
    ],
)
def test_a_bad_file_is_named_with_no_offer_to_skip_it(name, content, cause):
    Path("a.en").write_text("one\n")
    Path(name).write_bytes(content)
    with pytest.raises(TokwbError, match=f"{name}.*{cause}") as raised:
        list(ParallelText.of(f"a.en={name}", ReadOptions()).pairs())
    assert "skip_bad" not in str(raised.value)


def test_a_budget_just_under_one_step_is_refused():
    with pytest.raises(TokwbError, match="`train_bytes=` is too small"):
        batches_of(write_pairs("a", 100), train_bytes=SIZE.step_bytes - 1)


def test_pairs_that_cannot_be_trained_on_are_left_out_whole():
    sources = ["one", "", "x" * (MAX_SENTENCE_BYTES + 1), "two"] * 100
    with pytest.warns(UserWarning, match="200 of 400 sentence pairs"):
        batches = batches_of(write_lines("a", sources, ["eins", "drei", "vier", "zwei"] * 100))
    decode = words_tokenizer().decode
    pairs = {(decode(it.source), decode(it.target[:-1])) for batch in batches for it in batch}
    assert pairs == {("one", "eins"), ("two", "zwei")}


def test_every_tokenizer_gets_the_same_pairs_in_the_same_steps_and_none_that_is_held_out():
    files, steps = write_lines("a", range(1000, 1400), range(2000, 2400)), []
    for tokenizer in (words_tokenizer(), toy_models.longest(" 1", " 10", " 11")):
        batches = batches_of(files, tokenizer, train_bytes=10_000, holds_out=True)
        steps.append([[tokenizer.decode(it.source) for it in batch] for batch in batches])
        heldout = {tokenizer.decode(it.source) for it in batches.heldout}
        trained_on = set().union(*steps[-1])
        assert (len(heldout), len(trained_on), len(heldout | trained_on)) == (8, 392, 400)
        assert batches.bytes == pytest.approx(10_000, abs=10)
    assert steps[0] == steps[1]


def test_a_budget_is_spread_over_the_whole_file():
    batches = batches_of(write_lines("a", range(1000, 3000), range(2000)), train_bytes=2000)
    numbers = [int(words_tokenizer().decode(it.source)) for batch in batches for it in batch]
    assert np.histogram(numbers, 4, (1000, 3000))[0].min() > 0.15 * len(numbers)


def test_bleu_counts_characters_in_a_script_without_spaces():
    references = ["今日は猫と公園を歩きました。"] * 2
    scorer = TranslationScorer(write_lines("a", ["x", "y"], references, "ja"), ReadOptions())
    metrics = scorer.metrics({"predictions": ["今日は犬と公園を歩きました。"] * 2})
    assert "tok:char" in scorer.signatures["bleu"]
    assert 0.7 < metrics["bleu"][0] < 0.9


def test_a_run_and_its_scorer_can_go_to_another_process():
    files = write_pairs("val", 20)
    scorer, text = TranslationScorer(files, ReadOptions()), ParallelText.of(files, ReadOptions())
    sample, scores = list(text.sample(200)), {"predictions": scorer.references}
    scorer, text = pickle.loads(pickle.dumps((scorer, text)))
    assert scorer.metrics(scores)["chrf"][0] == 1 and list(text.sample(200)) == sample


def test_rank_compares_by_chrf_and_names_no_winner_before_networks_learn(run, monkeypatch):
    monkeypatch.setitem(SIZES, "tiny", SIZE)
    words_tokenizer().save("words.tokwb.json")
    toy_models.longest().save("letters.tokwb.json")
    command = ["lm", "rank", "--arch", "seq2seq", "-m", "words.tokwb.json", "--threads", 1]
    command += ["-m", "letters.tokwb.json", "--train", write_pairs("train", 300), "--seeds", 1]
    command += [write_pairs("val", 40, seed=1)]
    ranking = json.loads(run(*command, "--train-bytes", "60kB", "--json").stdout)
    words, letters = (result["metrics"]["chrf"]["value"] for result in ranking["results"])
    assert words > letters > ranking["results"][0]["control"]["value"]
    assert [(it["metric"], it["best"]) for it in ranking["verdicts"]] == [("chrf", "words")]
    printed = run(*command, "--train-bytes", "2kB", "--html", "rank.html").stdout
    assert "There is no winner" in printed and "chrF" in Path("rank.html").read_text("utf-8")
    assert "is also an input" in run(*command, "--html", "val.de", code=1).stderr
    assert "also in the training text" in run(*command[:-1], "train.en=train.de", code=1).stderr


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net: lm.score(net, "val.en"), "SOURCE=TARGET"),
        (lambda net: lm.score(net, "val.en=gone.de"), "gone.de"),
        (lambda net: lm.score(net, "val.en=val.de", context=5), "leave out"),
        (lambda net: lm.score(net, "val.en=val.de", skip_bad=True), "every line"),
        (lambda net: lm.generate(net, "one", temperature=0.5), "beam search"),
        (lambda net: lm.generate(net, "one\n" + "x" * 3000), "line 2 to translate is over"),
        (lambda net: lm.train("val.en", "more", from_=net), "cannot run as"),
        (lambda net: lm.train("val.en=val.de", "net", arch="gpt"), "val.en=val.de"),
    ],
)
def test_what_cannot_apply_is_an_error(trained, call, message):
    write_pairs("val", 3)
    with pytest.raises(TokwbError, match=message):
        call(trained.output)
