import doctest
import re
import shutil

from places import ROOT

import tokwb

PAGE = ROOT / "docs" / "library.md"


def test_the_examples_give_what_the_page_says(prose, tmp_path, monkeypatch):
    (tmp_path / "corpora").mkdir()
    shutil.copy(prose, tmp_path / "corpora")
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert outcome.attempted
    assert not outcome.failed


def test_the_page_names_all_that_is_public():
    code = " ".join(re.findall(r"(?<!`)`([^`\n]+)`", PAGE.read_text("utf-8")))
    members = {name for name in dir(tokwb.Tokenizer) if not name.startswith("_")} - {"vocabulary"}
    assert {*tokwb.__all__, *members} - set(re.findall(r"\w+", code)) == set()
