"""A file of source code is one document, and any other text is a document a line."""

import gzip
import shutil

import pytest

import tokwb
from tokwb.corpus import documents, ranges
from tokwb.corpus.documents import read_corpus
from tokwb.corpus.read_options import ReadOptions

CODE = "int twice(int n) {\r\n    return 2 * n;\r\n\r\n}\r\n"
CZECH = "Dobrý den.\nCo je to?\nTo je pes (a kočka); nic víc.\n"
GREEK = "Τι είναι αυτό;\nΠού είσαι;\n"


def read(path, **reading):
    return list(read_corpus(path, ReadOptions(**reading)))


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


@pytest.mark.parametrize(
    "name", ["a.py", "A.PY", "a.rs", "a.tsx", "a.c.gz", "a.R", "Makefile", "a.cs", "a.pl.gz"]
)
def test_source_code_is_one_document(tmp_path, name):
    path = written(tmp_path / name, CODE)
    assert read(tmp_path) == read(path) == [CODE]
    assert tokwb.count(tmp_path) == tokwb.count(path, whole_files=True)
    assert read(path, format="text") == CODE.splitlines()


def test_code_teaches_its_line_ends_and_gets_one_eos_a_file(run, tmp_path):
    code = "def twice(n):\n    return 2 * n\n\n\n" * 20
    for name in ("a.py", "b.py"):
        written(tmp_path / "src" / name, code)
    run("train", "--algo", "bpe", "--vocab", 370, "--eos", "</s>", "src", "-o", "a.tokwb.json")
    tokenizer = tokwb.load("a.tokwb.json")
    assert any(b"\n\n" in piece for piece in tokenizer.vocabulary.pieces)
    printed = run("encode", "-m", "a.tokwb.json", "--eos", "-f", "src").stdout
    assert list(map(int, printed.split())) == tokenizer.encode(code, eos=True) * 2


@pytest.mark.parametrize(
    "name",
    [
        *("a.txt", "A.TXT", "a.md", "a.rst", "a.tex", "a.log", "syslog.1", "a.xml", "a.yaml"),
        *("a.nt", "wiki.train.raw", "a.py.txt", "corpus", "sources", "a.en"),
    ],
)
def test_prose_logs_and_data_are_lines(tmp_path, name):
    assert read(written(tmp_path / name, CODE)) == CODE.splitlines()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("train.cs", CZECH),
        ("a.cs-en.cs.gz", CZECH),
        ("train.el", GREEK),
        ("train.pl", " Dzień dobry .\n Co to jest ?\n"),
        ("tweets.pl", "#wybory już dziś\nKto idzie?\n"),
        ("a.en-mk.mk", "Добар ден.\nШто е ова?\n"),
    ],
)
def test_a_corpus_named_for_its_language_is_lines(tmp_path, name, text):
    assert read(written(tmp_path / name, text)) == text.splitlines()


@pytest.mark.parametrize("script", ["#!/bin/sh\n" + "make all\n" * 9, "cd $HOME\nmake all\n"])
def test_a_shell_script_is_not_taken_for_serbo_croatian(tmp_path, script):
    assert read(written(tmp_path / "a.sh", script)) == [script]


def test_an_archive_is_read_as_its_folder_is(tmp_path):
    for name, text in {"a.py": CODE, "b.cs": CODE, "c.cs": CZECH}.items():
        written(tmp_path / "src" / name, text)
    archive = shutil.make_archive(tmp_path / "src", "gztar", tmp_path / "src")
    assert read(archive) == read(tmp_path / "src") == [CODE, CODE, *CZECH.splitlines()]
    assert tokwb.count(archive) == tokwb.count(tmp_path / "src")


def test_a_programs_settings_do_not_stop_its_folder_from_being_read(tmp_path):
    settings = '{"name": "a"}'
    for name, text in {"a.js": CODE, "package.json": settings, "tsconfig.json": settings}.items():
        written(tmp_path / name, text)
    with pytest.warns(tokwb.TokwbWarning, match=r"settings.*package\.json \(2 in all"):
        assert read(tmp_path) == [CODE]
    assert read(tmp_path, whole_files=True) == [CODE, settings, settings]


def test_a_large_source_file_is_not_cut_into_lines(tmp_path, monkeypatch):
    path = written(tmp_path / "a.c", CODE * 20)
    expected = tokwb.count(path, whole_files=True)
    monkeypatch.setattr(documents, "SMALL_FILE_BYTES", 0)
    monkeypatch.setattr(ranges, "RANGE_BYTES", 64)
    assert tokwb.count(path) == expected
    assert read(path) == [CODE * 20]


def test_plain_text_does_not_import_pygments(start_python, prose):
    code = f"""import sys, tokwb
tokwb.count([{str(prose)!r}, "-"])
print("pygments" in sys.modules)"""
    assert start_python("-c", code).communicate(b"text")[0].strip() == b"False"
