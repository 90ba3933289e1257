from collections import Counter

import pytest
from hypothesis import example, given, strategies as st
from twins import count_words

import tokwb
from tokwb.corpus import blocks
from tokwb.corpus.sources import Corpus
from tokwb.limits import MAX_WORD_BYTES
from tokwb.runtime.progress import silent
from tokwb.text.rules import TextRules

mixed_text = st.text("ab  \t\n\r\xa012٢²_.'語😀\x00\u0301\u093f\u200c\u200d", min_size=1)


def counted(documents, threads=1, **rules):
    return dict(Corpus(texts=documents).count(TextRules(**rules), threads, silent).items())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It's 2024, ok?!", [" It", "'", "s", " 2024", ",", " ok", "?!"]),
        ("a   b  ", [" a", "  ", " b", "  "]),
        ("if x:\n    y", [" if", " x", ":", "\n   ", " y"]),
        ("a\nb", [" a", "\n", "b"]),
        ("किताबें पढ़ो", [" किताबें", " पढ़ो"]),
        ("می\u200cرود 👩\u200d👧", [" می\u200cرود", " 👩\u200d👧"]),
    ],
)
def test_words_end_where_the_class_changes(text, words):
    assert counted([text]) == Counter(words)


@given(st.lists(mixed_text, min_size=1), st.booleans())
@example(["a" * 16, "a" * 17, "a" * 16 + "b", "\x00" * 15, "\x00" * 16, "ab " * 2000], False)
def test_counts_equal_those_of_the_slow_rule(documents, split_digits):
    assert counted(documents, digits=int(split_digits)) == count_words(documents, split_digits)


@given(mixed_text, st.booleans(), st.integers(1, 5))
def test_counts_do_not_depend_on_where_blocks_are_cut(tmp_path, monkeypatch, text, whole, size):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", size)
    (tmp_path / "c.txt").write_bytes(f"x{text}".encode())
    lines = f"x{text}".replace("\r\n", "\n").replace("\r", "\n").split("\n")
    counts = tokwb.count(tmp_path / "c.txt", whole_files=whole, threads=2)
    assert dict(counts.items()) == count_words([f"x{text}"] if whole else lines)


def test_one_long_line_is_read_in_small_blocks():
    chunks = ["ab cd, 語。" * 100] * 50
    sizes = list(map(len, blocks.text_blocks(chunks, TextRules(), whole=False)))
    assert max(sizes) < 2 * len(chunks[0].encode())


def test_words_come_most_frequent_first_then_in_byte_order():
    words = ["b", "b", "abcdefghz", "abcdefgh", "abcdefghi", "é", "a"]
    assert list(counted(words)) == [" b", " a", " abcdefgh", " abcdefghi", " abcdefghz", " é"]


def test_many_distinct_words_on_several_threads():
    documents = [f"{number} {number % 7} {'x' * (number % 40)}" for number in range(60_000)]
    assert counted(documents, threads=3) == Counter(
        word for text in documents for word in (" " + part for part in text.split(" "))
    )


@pytest.mark.parametrize("letter", ["a", "語", " "])
def test_a_long_run_is_cut_and_none_of_it_dropped(letter):
    counts = counted([letter * 100_000])
    assert max(len(word.encode()) for word in counts) <= MAX_WORD_BYTES
    assert sum(len(word) * count for word, count in counts.items()) == 100_001


def test_normalising_comes_before_counting():
    assert counted(["ﬁN ΟΔΟΣ"], normalize="nfkc", lowercase=True) == {" fin": 1, " οδοσ": 1}
