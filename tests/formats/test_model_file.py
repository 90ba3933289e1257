import json

import pytest
import twins

import tokwb
from tokwb import TokwbError
from tokwb.runtime import files


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my.tokwb.json"


@pytest.mark.parametrize("algo", ["bpe", "unigram"])
def test_a_model_comes_back_whole_with_one_piece_a_line(algo, scripts, path):
    texts = [scripts.read_text("utf-8"), "\x1b\x1b \u2028\u2028 \x85\n\t"] * 3
    tokenizer = tokwb.train_from_texts(texts, algo=algo, vocab=900, normalize="nfc", pad="<pad>")
    tokenizer.save(path)
    loaded = tokwb.load(path)
    assert loaded.vocabulary == tokenizer.vocabulary
    assert loaded.vocabulary.origin == tokenizer.vocabulary.origin
    assert (loaded.name, loaded.pad_id) == ("my", 1)
    lines = path.read_text("utf-8").splitlines()
    assert all(map(str.isprintable, lines))
    assert sum(line.startswith('{"id": ') for line in lines) == 900


def test_a_model_saved_by_a_windows_editor_loads(path):
    tokenizer = twins.small_unigram({"é": -1.0})
    tokenizer.save(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert tokwb.load(path).vocabulary == tokenizer.vocabulary


def last(**changes):
    return lambda model: model["pieces"][-1].update(changes)


@pytest.mark.parametrize(
    ("algo", "edit", "message"),
    [
        ("unigram", last(piece="a"), "duplicate piece, 'a'"),
        ("unigram", last(score=float("nan")), "score of piece 259 is nan"),
        ("unigram", last(score="-1"), "piece 259 is malformed"),
        ("unigram", last(piece=""), "piece 259 is empty"),
        ("unigram", last(piece="a" * 5000), "over 4096 bytes"),
        ("unigram", last(piece="\ud800"), "piece 259 is malformed"),
        ("unigram", last(hex="e8aa"), "is not UTF-8"),
        ("unigram", last(kind="odd"), "unknown kind"),
        ("unigram", last(id=5), "ids must count up"),
        ("unigram", last(merges=[[0, 257, 258]]), "only a BPE model has merges"),
        ("bpe", last(merges=[[0, 257, 999]]), "unknown id"),
        ("bpe", last(merges=[[0, -1, 258]]), "unknown id"),
        ("bpe", last(merges=[[0, 258, 257]]), "does not spell piece 259"),
        ("bpe", last(merges=[[2**40, 257, 258]]), "has rank"),
        ("bpe", last(merges=[[0, 257, 258], [1, 257, 258]]), "same merge twice"),
        ("bpe", lambda model: model["pieces"][9].update(kind="unused"), "256 byte pieces"),
        ("bpe", lambda model: model.update(format=3), "format 3.*upgrade tokwb"),
        ("bpe", lambda model: model.update(algo="lzw"), "algorithm must be one of"),
        ("bpe", lambda model: model.update(roles={"bos": 258}), "not that of a special token"),
        ("bpe", lambda model: model.update(pieces=[]), "0 pieces"),
        ("bpe", lambda model: model["settings"].pop("lowercase"), "'lowercase' is missing"),
        ("bpe", lambda model: model["settings"].update(lowercase=1), "true or false"),
    ],
)
def test_an_edited_model_gets_an_error_that_names_file_and_fault(path, algo, edit, message):
    if algo == "bpe":
        twins.small_bpe(["a", "b", "ab"], {("a", "b"): 0}).save(path)
    else:
        twins.small_unigram({"a": -1.0, "b": -1.0, "ab": -1.5}).save(path)
    model = json.loads(path.read_bytes())
    edit(model)
    path.write_text(json.dumps(model))
    with pytest.raises(TokwbError, match=rf"my\.tokwb\.json.*{message}"):
        tokwb.load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 1, "pie', "cut off"), ("[" * 100_000, "nested too deeply"), ("7", "not a model")],
    ids=["cut off", "nested", "no object"],
)
def test_a_file_that_is_no_model(path, content, message):
    path.write_text(content)
    with pytest.raises(TokwbError, match=rf"my\.tokwb\.json.*{message}"):
        tokwb.load(path)


def test_too_many_pieces_are_refused_unparsed(path, monkeypatch):
    twins.small_unigram({"a": -1.0, '"kind":': -1.0}).save(path)
    monkeypatch.setattr("tokwb.formats.json_files.MAX_VOCAB_SIZE", 259)
    assert tokwb.load(path).vocab_size == 259
    monkeypatch.setattr("tokwb.formats.json_files.MAX_VOCAB_SIZE", 258)
    with pytest.raises(TokwbError, match=r"my\.tokwb\.json has over 258 pieces"):
        tokwb.load(path)


def test_a_file_past_the_limit_is_refused_unread(path):
    with path.open("wb") as file:
        file.truncate(files.MAX_MODEL_FILE_BYTES + 1)
    with pytest.raises(TokwbError, match="the limit for a model"):
        tokwb.load(path)
