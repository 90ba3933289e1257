"""`--chat`: records of conversations give the ids that their template gives a model."""

import gzip
import inspect
import json
from pathlib import Path

import numpy as np
import pytest
from model_folders import CHAT

import tokwb
from tokwb import TokwbError, TokwbWarning
from tokwb.corpus.conversations import conversation_of
from tokwb.limits import MAX_TURNS
from tokwb.text import chat_templates

TEMPLATE = (
    "{% if tools %}{{ tools | tojson }}{% endif %}{% for m in messages %}"
    "{{ raise_exception('no jokes') if m.content == 'joke' else '' }}"
    "<|turn|>{{ m.role }}:{{ m.content }}{{ m.tool_calls | tojson if m.tool_calls }}{% endfor %}"
)
TOOLS = [{"name": "clock"}]
RECORDS = [{"messages": CHAT, "tools": TOOLS}, {"messages": CHAT[:1], "tools": None}]
TEXTS = [
    '[{"name": "clock"}]<|turn|>user:the sun<|turn|>assistant: is far',
    "<|turn|>user:the sun",
]


def trained(prose, folder, template):
    (folder / "chat.jinja").write_text(template)
    tokenizer = tokwb.train(prose, algo="bpe", vocab=400, chat_template=folder / "chat.jinja")
    tokenizer.save(folder / "chat.tokwb.json")
    return folder / "chat.tokwb.json"


@pytest.fixture(scope="module")
def model(prose, tmp_path_factory):
    return trained(prose, tmp_path_factory.mktemp("chat"), TEMPLATE)


@pytest.fixture(scope="module")
def rows(model):
    return [tokwb.load(model).encode(text, allow_special=True) for text in TEXTS]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def printed_ids(result):
    return [list(map(int, line.split())) for line in result.stdout.splitlines()]


def test_every_command_gives_the_templates_ids(run, model, rows):
    Path("a.jsonl").write_text(lines(RECORDS))
    assert printed_ids(run("encode", "--chat", "-m", model, "-f", "a.jsonl")) == rows
    assert printed_ids(run("encode", "--chat", "-m", model, input=lines(RECORDS))) == rows
    run("encode", "--chat", "-m", model, "-f", "a.jsonl", "-o", "ids.npy")
    assert np.load("ids.npy").tolist() == rows[0] + rows[1]
    assert np.load("ids.offsets.npy").tolist() == [0, len(rows[0]), len(rows[0] + rows[1])]
    limit = len(rows[1])
    shown = run("tokens", "--chat", "--over", limit, "--json", "-m", model, "a.jsonl")
    (counted,) = json.loads(shown.stdout)["models"]
    assert counted["tokens"] == len(rows[0] + rows[1])
    assert counted["lengths"] == {"documents": 2, "median": limit, "over": 1} | dict.fromkeys(
        ["p90", "p99", "max"], len(rows[0])
    )


def test_every_kind_of_file_gives_the_same_ids(run, model, rows):
    import pyarrow.parquet

    as_strings = [{key: json.dumps(value) for key, value in it.items()} for it in RECORDS]
    Path("a.json").write_text(json.dumps(RECORDS, indent=1), "utf-8-sig")
    Path("b.txt").write_text(lines(as_strings))
    Path("c.jsonl.gz").write_bytes(gzip.compress(lines(RECORDS).encode()))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), "d.parquet")
    assert printed_ids(run("encode", "--chat", "-m", model, "-f", ".")) == rows * 4


def test_parquet_adds_no_null_fields_to_tools_and_calls(run, model):
    import pyarrow.parquet

    records = [
        {"messages": [CHAT[0] | {"tool_calls": [{"arguments": it}]}], "tools": [it]}
        for it in [{"city": "Bern"}, {"hour": 9}]
    ]
    Path("a.jsonl").write_text(lines(records))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), "a.parquet")
    shown = [run("encode", "--chat", "-m", model, "-f", it) for it in ("a.jsonl", "a.parquet")]
    assert printed_ids(shown[0]) == printed_ids(shown[1])


def test_the_turns_are_found_beside_nulls_and_in_an_inner_record():
    assert conversation_of({"messages": None, "conversation": CHAT}) == (CHAT, None)
    for record in [{"body": RECORDS[0]}, {"body": {"messages": CHAT}, "tools": TOOLS}]:
        assert conversation_of(record, "body.messages") == (CHAT, TOOLS)


def test_a_turn_may_have_only_reasoning():
    turns = [CHAT[0], {"role": "assistant", "content": None, "reasoning_content": "Hm."}]
    assert conversation_of(turns).messages == turns


def test_conversations_that_are_read_as_text_point_to_the_option(run):
    Path("a.jsonl").write_text(lines(RECORDS))
    Path("b.jsonl").write_text(lines([{"body": "the sun"}]))
    assert "use --chat" in run("tokens", "a.jsonl", code=1).stderr
    assert "--chat" not in run("tokens", "b.jsonl", code=1).stderr


def test_templates_are_no_keyword_of_training():
    for function in (tokwb.train, tokwb.count, tokwb.resize):
        assert "templates" not in inspect.signature(function).parameters


def test_each_model_counts_by_its_own_template(model, rows, prose, tmp_path):
    other = tokwb.load(trained(prose, tmp_path, "{{ messages[0].content }}"))
    (tmp_path / "a.jsonl").write_text(lines(RECORDS))
    counts = tokwb.count_tokens(tmp_path / "a.jsonl", models=[other, model], chat=True)
    expected = [2 * len(other.encode("the sun")), len(rows[0] + rows[1])]
    assert [it.tokens for it in counts.models] == expected


def test_sharegpt_becomes_messages():
    call = {"name": "clock", "arguments": {}}
    turns = [("human", "When?"), ("function_call", json.dumps(call)), ("observation", "9")]
    turns = [{"from": speaker, "value": value} for speaker, value in [*turns, ("gpt", "Nine.")]]
    record = {"conversations": turns, "system": "Be brief.", "tools": json.dumps(TOOLS)}
    calls = [{"type": "function", "function": call}]
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "When?"},
        {"role": "assistant", "content": "", "tool_calls": calls},
        {"role": "tool", "content": "9"},
        {"role": "assistant", "content": "Nine."},
    ]
    assert conversation_of(record) == (messages, TOOLS)
    assert conversation_of(messages) == conversation_of({"chosen": messages}, "chosen")


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"messages": [{"content": "hi"}]}, "turn 1 has no role"),
        ({"messages": ["hi", "ho"]}, "turn 1 has no role"),
        ({"messages": [*CHAT, {"role": None, "content": "hi"}]}, "turn 3 has no role"),
        ({"conversations": [{"from": "Ann", "value": "hi"}]}, "turn 1 has no role"),
        ({"messages": [{"role": "user", "text": "hi"}]}, "turn 1 has no 'content'"),
        ({"messages": []}, "1 to 100,000 turns"),
        ({"text": "hi"}, "no field 'messages'; it has 'text'"),
        ({"messages": CHAT, "tools": "a clock"}, "'tools' must be a list"),
        ({"messages": [{"role": "user", "content": "joke"}]}, "fails: no jokes"),
        ({"messages": [{"role": "user", "content": "\ud800"}]}, "surrogate"),
    ],
)
def test_a_bad_conversation_is_named_and_nothing_is_written(model, rows, tmp_path, record, cause):
    (file := tmp_path / "a.jsonl").write_text(lines([RECORDS[1], record]))
    with pytest.raises(TokwbError, match=rf"a\.jsonl, line 2: .*{cause}"):
        tokwb.encode_files(file, tmp_path / "ids.npy", model=model, chat=True)
    assert list(tmp_path.iterdir()) == [file]
    with pytest.warns(TokwbWarning, match="records: 1 in all"):
        counts = tokwb.count_tokens(file, models=model, chat=True, skip_bad=True)
    assert counts.models[0].tokens == len(rows[1])


def test_turns_up_to_the_limit_and_past_it():
    assert len(conversation_of(CHAT[:1] * MAX_TURNS).messages) == MAX_TURNS
    with pytest.raises(TokwbError, match="1 to 100,000 turns"):
        conversation_of(CHAT[:1] * (MAX_TURNS + 1))


def test_turns_that_a_template_cannot_use_are_pointed_out(run, prose, tmp_path):
    turn = {"role": "user", "content": [{"type": "text", "text": "the sun"}]}
    Path("a.jsonl").write_text(lines([[turn]]))
    for shown, code, notice in [
        ("content[0].text", 0, ""),
        ("role", 0, "leaves out a turn's words"),
        ("content + ''", 1, "each content as a string"),
    ]:
        model = trained(prose, tmp_path, "{{ messages[0]." + shown + " }}")
        said = run("tokens", "--chat", "-m", model, "a.jsonl", code=code).stderr
        assert notice in said if notice else not said
    model = trained(prose, tmp_path, "{{ messages | selectattr('role', 'eq', 'user') | list }}")
    shouted = lines([{"messages": [{"role": "USER", "content": "the sun"}]}, *RECORDS])
    assert "Conversations: 1 in all" in run("tokens", "--chat", "-m", model, input=shouted).stderr


def test_conversations_before_a_break_are_kept(model, rows, tmp_path):
    (file := tmp_path / "a.json").write_text(json.dumps(RECORDS)[:-9])
    with pytest.warns(TokwbWarning, match="the rest of them"):
        counts = tokwb.count_tokens(file, models=model, chat=True, skip_bad=True)
    assert counts.models[0].tokens == len(rows[0])


def test_an_endless_template_stops_even_skip_bad_and_holds_up_no_conversion(
    prose, tmp_path, monkeypatch
):
    endless = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    model = trained(prose, tmp_path, "{% if messages[1] %}" + endless + "{% endif %}")
    (tmp_path / "a.jsonl").write_text(lines(RECORDS))
    monkeypatch.setattr(chat_templates, "TEMPLATE_SECONDS", 0.2)
    with pytest.raises(TokwbError, match=r"line 1 or soon after: .* takes over 0\.2 seconds$"):
        tokwb.count_tokens(tmp_path / "a.jsonl", models=model, chat=True, skip_bad=True)
    tokwb.convert(model, f"{tmp_path}/folder/")
    assert endless in (tmp_path / "folder" / "chat_template.jinja").read_text()


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["tokens", "a.csv"], 1, "--chat reads JSON"),
        (["tokens", "a.csv", "--whole-files"], 1, "--chat reads records"),
        (["tokens", "a.csv", "--top", "3"], 1, "leave it out with --chat"),
        (["tokens", "a.csv", "-m", "en-bpe-20k"], 1, "en-bpe-20k has no chat template"),
        (["encode", "hello"], 2, "does not apply with --chat"),
    ],
)
def test_what_cannot_be_a_chat_is_refused(run, model, arguments, code, cause):
    Path("a.csv").write_text("messages\nhello\n")
    assert cause in run(*arguments, "--chat", "-m", model, code=code).stderr
