"""What helps a newcomer along: the guide, the commands page, `--help`, advice and completion."""

import json
import re
import shlex
import shutil
from pathlib import Path

import commands_page
import pytest
from click.shell_completion import ShellComplete
from places import ROOT

import tokwb
from tokwb.cli.main import tokwb as tokwb_group

COMMANDS = tokwb_group.list_commands(None)
STAND_INS = {
    "sigmorphon:eng": "gold.tsv",
    "ntrex:all": "corpus.txt heldout.txt",
    r"smol=.*\n": "",
    r"hf:\S+|\$smol": "en-bpe-20k",
    "57152": "20100",
}
"""For what the guide downloads."""


def test_the_guide_runs(run, prose, scripts):
    for name in ("corpus", "heldout"):
        shutil.copy(prose, f"{name}.txt")
    for name in ("japanese", "japanese-heldout"):
        shutil.copy(scripts, f"{name}.txt")
    Path("gold.tsv").write_text("tricycles\ttri cycle s\n")
    guide = (ROOT / "docs" / "guide.md").read_text("utf-8").replace("\\\n", "")
    for job in ("Build a chat and code", "Run a reshaped model"):  # these have their own tests
        guide = re.sub(rf"(?s)## {job}.*?(?=\n## )", "", guide)
    for download, stand_in in STAND_INS.items():
        guide = re.sub(download, stand_in, guide)
    python = {}
    for language, block in re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", guide):
        if language == "python":
            exec(block, python)
        else:
            for line in block.splitlines():
                arguments = shlex.split(line.removeprefix("tokwb "))
                if arguments[0] == "lm":  # these train for minutes, so they are only parsed
                    lm_command = tokwb_group.get_command(None, "lm").get_command(None, arguments[1])
                    lm_command.make_context(arguments[1], arguments[2:])
                else:
                    run(*arguments)
    english, (long, short) = tokwb.load("english.tokwb.json"), python["batch"]["input_ids"]
    assert long == english.encode("furiously tricycles")
    assert short[-1] == english.pad_id
    text = scripts.read_text("utf-8")
    assert len(tokwb.encode(text, model="grown")) < len(tokwb.encode(text, model="en-bpe-20k"))
    assert Path("languages.html").exists()


def test_the_commands_page_says_what_help_says():
    written = commands_page.PAGE.read_text("utf-8")
    assert written == commands_page.page(), "run: python tests/support/commands_page.py"


@pytest.mark.parametrize(
    ("row", "arguments"),
    [
        ("train", "--vocab 400 a.txt"),
        ("segment", "a"),
        ("encode", "a"),
        ("encode -o", "a.npy -f a.txt"),
        ("decode", "400"),
        ("convert", "-o a.tokwb.json"),
        ("count", "a.txt -o a.counts.tsv"),
    ],
)
def test_the_commands_page_lists_the_json_keys(run, prose, row, arguments):
    shutil.copy(prose, "a.txt")
    keys = re.search(rf"(?m)^\| `{row}` \|(.*)", commands_page.PAGE.read_text("utf-8"))[1]
    printed = json.loads(run(*row.split(), *arguments.split(), "--json").stdout)
    assert set(re.findall(r"`(\w+)`", keys)) - {"null"} == printed.keys()


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_80_columns_and_its_examples_parse(run, name):
    lines = run(name, "-h").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    examples = [part for line in lines if line.startswith("    tokwb ") for part in line.split("|")]
    assert examples
    for _, command, *arguments in map(shlex.split, examples):
        tokwb_group.get_command(None, command).make_context(command, arguments)
    assert run(name, "--version").stdout == f"tokwb {tokwb.__version__}\n"


def test_a_command_by_another_name_gets_advice(run):
    assert "Did you mean 'segment'?" in run("tokenize", "a", code=2).stderr
    assert "Did you mean '--help'?" in run("help", code=2).stderr


def test_a_mistyped_model_gets_advice(run):
    Path("mine.tokwb.json").touch()
    for typed, advice in {
        "bpe": "Did you mean en-bpe-20k?",
        "mine.tokwb": "Did you mean mine.tokwb.json?",
        "openai-community/gpt2": "or hf:openai-community/gpt2 for",
        "other.bin": "or hf:ORG/NAME for",
    }.items():
        assert advice in run("segment", "-m", typed, "a", code=1).stderr


@pytest.mark.parametrize(
    ("before", "typed", "offered"),
    [
        ("", "ev", ["eval"]),
        ("train", "--al", ["--algo"]),
        ("train --algo", "w", ["wordpiece"]),
        ("segment -m", "en-u", ["en-unigram-20k"]),
        ("segment -m", "en", ["a file"]),
        ("segment -f", "", ["a file"]),
        ("eval", "", ["a file"]),
    ],
)
def test_completion(tmp_path, monkeypatch, before, typed, offered):
    monkeypatch.chdir(tmp_path)
    Path("english.tokwb.json").touch()
    items = ShellComplete(tokwb_group, {}, "tokwb", "").get_completions(before.split(), typed)
    assert ["a file" if item.type == "file" else item.value for item in items] == offered


@pytest.mark.parametrize("command", ["segment", "encode", "decode", "compare", "inspect"])
def test_several_files_may_follow_f(run, command):
    Path("a.txt").write_text("400\n")
    Path("b.txt").write_text("500\n")
    both = run(command, "-f", "a.txt", "b.txt").stdout
    assert both == run(command, "-f", "a.txt", "-f", "b.txt").stdout
    assert both != run(command, "-f", "a.txt").stdout


def test_objectives_do_not_share_a_default_name(run, prose):
    for objective in ("likelihood", "compression"):
        run("train", "--vocab", 400, "--objective", objective, prose)
    assert sorted(path.name for path in Path().iterdir()) == [
        "prose.unigram-400.tokwb.json",
        "prose.unigram-compression-400.tokwb.json",
    ]


def test_help_groups_the_commands_by_job(run):
    jobs = run("--help").stdout.partition("Make a tokenizer:")[2].split("\n\n")
    listed = [re.findall(r"(?m)^  (\w+)  ", job) for job in jobs]
    assert listed[0] == ["train", "count", "resize", "convert"]
    assert listed[-2:] == [["eval"], ["lm"]]
    assert sorted(name for job in listed for name in job) == sorted(COMMANDS)


def test_help_leads_to_lm_adapt(run):
    examples, _, commands = run("--help").stdout.partition("Options:")
    assert "    tokwb lm adapt " in examples
    assert "(lm adapt)" in commands


def test_the_commands_for_study_stand_apart_from_daily_work(run):
    jobs = run("lm", "--help").stdout.partition("Daily work:")[2].split("For study:")
    daily, study = (re.findall(r"(?m)^  (\w+)  ", job) for job in jobs)
    assert daily[0] == "adapt"
    assert study == ["heads", "probe", "fill", "scale"]
    row = re.search(r"(?m)^\| Study .*", commands_page.PAGE.read_text("utf-8"))[0]
    assert re.findall(r"#lm-(\w+)", row) == study
