import json

import pytest

from tokwb import TokwbError
from tokwb.lm.tasks.files import Columns, Example, read_examples
from tokwb.lm.tasks.records import TASK_NAMES
from tokwb.lm.tasks.table import TASKS

SENTENCES = [Example(('"Good", he said',), "1"), Example(("bad",), "0")]
TAGGED = [Example(("#1", "York"), ["O", "B-LOC"]), Example(("a",), ["O"])]
ASKED = {"question": "Who?", "answers": [{"answer_start": 2, "text": "cat"}]}
HUB_ASKED = {
    "question": "Who?",
    "context": "a cat",
    "answers": {"answer_start": [2], "text": ["cat"]},
}
QUESTIONS = [Example(("Who?", "a cat"), [(2, "cat")])]


def read(folder, task, name, text, /, **columns):
    (folder / name).write_bytes(text.encode())
    return read_examples(TASKS[task].read, folder / name, Columns(**columns))


def test_the_command_line_knows_every_task():
    assert tuple(TASKS) == TASK_NAMES


@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n"]
)
@pytest.mark.parametrize(
    ("task", "name", "text", "columns", "expected"),
    [
        ("classify", "a.tsv", 'sentence\tlabel\n"Good", he said\t1\nbad\t0', {}, SENTENCES),
        ("classify", "a.tsv", 'text\tlabel\n"""Good"", he said"\t1\nbad\t0', {}, SENTENCES),
        ("classify", "a.CSV", 'Label,Text\n1,"""Good"", he said"\n,\n0.0,bad', {}, SENTENCES),
        ("classify", "a.csv", 'label;text\n1;"""Good"", he said"\n0;bad', {}, SENTENCES),
        ("classify", "a.csv", 'label, text\n1, """Good"", he said"\n0, bad', {}, SENTENCES),
        ("classify", "a.txt", '1 "Good", he said\n0 bad', {}, SENTENCES),
        (
            "classify",
            "a.tsv",
            '1\t"Good", he said\n0\tbad',
            {"text": ["2"], "label": "1"},
            SENTENCES,
        ),
        (
            "classify",
            "a.jsonl",
            '{"premise": "a", "hypothesis": "b", "label": 2.0}',
            {},
            [Example(("a", "b"), "2")],
        ),
        (
            "regress",
            "a.txt",
            "A\tB\ty\na\tb\t4.5",
            {"text": ["A", "B"], "label": "y"},
            [Example(("a", "b"), 4.5)],
        ),
        ("tag", "a.conll", "#1\tO\nYork\tB-LOC\n\t\na\tO", {}, TAGGED),
        ("tag", "a.txt", "-DOCSTART- -X- O\n\n#1 CD O\nYork NNP B-LOC\n\na DT O", {}, TAGGED),
        ("tag", "a.jsonl", '{"tokens": ["a"], "ner_tags": ["O"]}', {}, TAGGED[1:]),
        ("tag", "a.conllu", "# c\n1\ta\t_\tDET\tO\t_\t_\t_\t_\t_", {"label": "xpos"}, TAGGED[1:]),
        (
            "span",
            "a.json",
            json.dumps({"data": [{"paragraphs": [{"context": "a cat", "qas": [ASKED]}]}]}),
            {},
            QUESTIONS,
        ),
        ("span", "a.jsonl", json.dumps(HUB_ASKED), {}, QUESTIONS),
    ],
)
def test_each_format_reads(tmp_path, saved, task, name, text, columns, expected):
    assert read(tmp_path, task, name, saved(text), **columns) == expected


@pytest.mark.parametrize(
    ("task", "name", "text", "message"),
    [
        ("classify", "a.tsv", "", "no examples"),
        ("classify", "a.csv", "review,label\na,1", "no column 'text'; it has 'review', 'label'"),
        ("classify", "a.csv", "text,label\na,b,1", "line 2: 3 columns, but the first line has 2"),
        ("classify", "a.csv", 'text,label\n"a,1\nb,0', "line 3: not a table"),
        ("classify", "a.csv", "text,label\na,", "line 2: the label is ''"),
        ("classify", "a.json", '[{"text": "a", "label": 1}]', "JSON Lines"),
        ("classify", "a.jsonl", '{"text": null, "label": 1}', "line 1: the column 'text'"),
        ("classify", "a.jsonl", "[" * 100_000, "line 1: not JSON"),
        ("regress", "a.tsv", "text\tlabel\na\tnan", "line 2: 'nan' is not a number"),
        ("tag", "a.conll", "a\tO\nb\n", "line 2: a word without a tag"),
        ("tag", "a.jsonl", '{"tokens": ["a", "b"], "tags": ["O"]}', "two lists of one length"),
        ("span", "a.json", '{"data": [{}]}', "no field 'paragraphs'"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_files_are_named_with_their_cause(tmp_path, task, name, text, message):
    with pytest.raises(TokwbError, match=message):
        read(tmp_path, task, name, text)
