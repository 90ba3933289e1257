"""Each compiled scanner against the rule as `regex`, `tokenizers` or plain Python runs it."""

import random
import sys
from itertools import accumulate, product

import pytest
import regex
import tokenizers
from hypothesis import given, settings, strategies as st
from twins import awkward_text, words_of

from tokwb.kernel._scanner import JoinScanner
from tokwb.text.bert_words import bert_words
from tokwb.text.character_sets import PATTERN_SETS, Sets, pattern_sets
from tokwb.text.patterns import NAMED_PATTERNS, has_scanner, pattern_splitter, with_digit_groups
from tokwb.text.rules import TextRules
from tokwb.text.scanning import bert_scanner, cutter_for

# One of each kind of character that some pattern tells apart.
KINDS = [*"aA1 .\n\t/'sé", "É", "語", "\u0301", "\u00a0", "٢"]
FRAGMENTS = [*KINDS, *"\rǅʰſ½😀\x00\x1c\x85\u200d\u2028", "'re", "'LL", "'Ve", "'d", "'T", "'l"]
FRAGMENTS += [" the", " The", " HTTP", "iPhone", " 2024", "12345", ", ", "...", "   ", "word" * 20]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=80).map("".join) | awkward_text

PATTERNS = [(name, 0) for name in ("gpt2", "cl100k", "o200k", "qwen", "qwen3.5")]
PATTERNS += [("gpt2", 1), ("gpt2", 5), ("cl100k", 2), ("o200k", 3), ("qwen", 1)]
PATTERNS += [("qwen3.5", 1), ("qwen3.5", 3)]


def rules_of(name, digits=0):
    pattern = with_digit_groups(NAMED_PATTERNS[name], digits)
    return TextRules(word_rule="pattern", pattern=pattern, byte_level=True, digits=digits)


def scanned(scanner, text):
    """The words, which must be the same with vector instructions and without."""
    has_vectors = scanner.by_vectors
    scanner.by_vectors = False
    portable = scanner.words(text.encode())
    scanner.by_vectors = has_vectors
    assert scanner.words(text.encode()) == portable
    return [word.decode() for word in portable]


def long_mixed_text():
    return "".join(random.Random(0).choices(FRAGMENTS, k=20_000))


@pytest.mark.parametrize(("name", "digits"), PATTERNS)
def test_a_named_pattern_cuts_as_regex_does(name, digits):
    scanner = cutter_for(rules_of(name, digits)).scanner
    split = pattern_splitter(rules_of(name, digits).pattern, digits)
    for text in [long_mixed_text(), *map("".join, product(KINDS, repeat=3))]:
        assert scanned(scanner, text) == split(text)


@settings(max_examples=150)
@given(texts, st.sampled_from(PATTERNS))
def test_a_named_pattern_cuts_any_text_as_regex_does(text, pattern):
    split = pattern_splitter(rules_of(*pattern).pattern, pattern[1])
    assert scanned(cutter_for(rules_of(*pattern)).scanner, text) == split(text)


@pytest.mark.parametrize("name", NAMED_PATTERNS)
def test_a_named_pattern_cuts_as_tokenizers_does(name):
    library = tokenizers.pre_tokenizers.Split(tokenizers.Regex(NAMED_PATTERNS[name]), "isolated")
    text = long_mixed_text()[:20_000]
    theirs = [word for word, _ in library.pre_tokenize_str(text)]
    assert scanned(cutter_for(rules_of(name)).scanner, text) == theirs


def test_the_table_of_sets_leaves_out_no_character():
    """It is made from the planes in use, so a later Unicode could outgrow it."""
    table = pattern_sets()
    signs = "".join(chr(code) for code in range(sys.maxunicode + 1) if table[code] == Sets.SIGN)
    assert not regex.search("|".join(PATTERN_SETS), signs)


def test_groups_of_digits_that_the_pattern_cuts_again_have_no_scanner():
    assert not has_scanner(NAMED_PATTERNS["cl100k"], 4)


@given(texts, st.booleans())
def test_the_rule_of_classes_cuts_as_its_twin_does(text, split_digits):
    scanner = cutter_for(TextRules(digits=int(split_digits))).scanner
    assert scanned(scanner, text) == words_of(text, split_digits)


@given(texts | st.just(long_mixed_text()[:5000]))
def test_berts_rule_cuts_as_tokenizers_does(text):
    clean = tokenizers.normalizers.BertNormalizer(lowercase=False).normalize_str(text)
    theirs = tokenizers.pre_tokenizers.BertPreTokenizer().pre_tokenize_str(clean)
    assert scanned(bert_scanner(), text) == [" " + word for word, _ in theirs] == bert_words(text)


@given(texts, st.lists(texts.filter(bool).map(lambda text: text[:4]), max_size=6), st.booleans())
def test_no_piece_spans_a_cut_between_joins(text, pieces, by_byte):
    words = scanned(JoinScanner(map(str.encode, pieces), by_byte), text)
    assert "".join(words) == text
    for cut in accumulate(map(len, words[:-1])):
        assert not any(text[cut - 1 : cut + 1] in piece for piece in pieces)


def test_joins_leave_short_words():
    scanner = JoinScanner([b" the", b"cat", "日本".encode()], False)
    assert scanned(scanner, " the cat, 日本語") == [" the", " cat", ",", " ", "日本", "語"]
