"""Our scanners cut the words that the library's byte-level pre-tokenizers do."""

import json
import random
import string
from concurrent.futures import ThreadPoolExecutor

import pytest
import regex
from tokenizers import Regex
from tokenizers.pre_tokenizers import (
    ByteLevel,
    Digits,
    Metaspace,
    Punctuation,
    Sequence,
    Split,
)

from tokwb.formats import tiktoken
from tokwb.formats.gguf.pre_tokenizers import PRE_TOKENIZERS
from tokwb.formats.huggingface.document import read_bytes
from tokwb.formats.huggingface.word_cutting import word_cutter
from tokwb.kernel._scanner import PatternScanner
from tokwb.text.patterns import NAMED_PATTERNS

BYTES, GPT2 = ByteLevel(False, use_regex=False), ByteLevel(False)
CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"


def splits(*patterns):
    return [*(Split(Regex(pattern), "isolated") for pattern in patterns), BYTES]


USUAL = {
    **{name: splits(pattern) for name, pattern in NAMED_PATTERNS.items()},
    "byte level": [GPT2],
    "digits": [Digits(True), GPT2],
    "digits, qwen": [Digits(True), *splits(NAMED_PATTERNS["qwen"])],
    "groups": splits(r"\p{N}{1,3}", NAMED_PATTERNS["cl100k"]),
    "groups, gpt2": [Split(Regex(r"\p{N}{1,2}"), "isolated"), GPT2],
    "inverted": [Split(Regex(NAMED_PATTERNS["o200k"]), "removed", invert=True), BYTES],
}
PIPELINES = {
    **USUAL,
    **{"gguf " + pre.names.split()[0]: [pre.build()] for pre in PRE_TOKENIZERS},
    "uncut": [BYTES],
    "groups cut further": splits(r"\p{N}{1,3}", NAMED_PATTERNS["qwen"]),
    "r50k": splits(tiktoken._R50K),
    "possessive cl100k": splits(tiktoken._CL100K),
    "tekken": splits(NAMED_PATTERNS["o200k"].replace(CONTRACTION + "?", "").replace("{1,3}", "")),
    "deepseek v3": splits(
        r"\p{N}{1,3}",
        "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
        r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
        r"| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ),
    "falcon": [Punctuation("contiguous"), GPT2, Digits(False), *splits("[0-9][0-9][0-9]")[:1]],
    "bloom": splits(" ?[^(\\s|[.,!?\u2026\u3002])]+"),
}
FRAGMENTS = [
    *"aAsStd1.~'/$ \n\r\t\x00\x1c\x85\xa0\u3000é\u017f\u212aßǅʰ\u0301м²½٣Ⅳ漢あ가、！€😀\U00011de0",
    *["'s", "'LL", "'rE", "word", "Word", "WORD", " the", "  ", "12345", "\r\n", "...", " \n"],
]


def cutter_of(steps):
    state = json.loads(Sequence(steps).__getstate__())["pretokenizers"]
    return word_cutter([one for step in state for one in step.get("pretokenizers", [step])])


def library_words(steps, text):
    return [read_bytes(word) for word, _ in Sequence(steps).pre_tokenize_str(text)]


def assert_same_words(steps, texts):
    cutter = cutter_of(steps)
    scanner = cutter.new_scanner()
    for text in texts:
        cutter.learn(text)
        assert scanner.words(text.encode()) == library_words(steps, text), (text, steps)


def random_texts(seed, fragments, count):
    rng = random.Random(seed)
    for _ in range(count):
        few = rng.sample(fragments, rng.randint(2, len(fragments)))
        yield "".join(rng.choices(few, k=rng.randrange(30)))


@pytest.mark.parametrize("name", PIPELINES)
def test_published_pipelines_cut_the_librarys_words(name):
    texts = list(random_texts(name, FRAGMENTS, 150))
    many_words = "1" + " a." * 100 + "1" + " a." * 700 + "1 a\n" * 700  # over several batches
    visible = "".join(random_texts(name, [*string.punctuation, *"aaezAZ019     "], 300))
    assert_same_words(PIPELINES[name], [*texts, many_words, visible, "".join(texts)])


def random_pattern(rng, depth=0):
    def item():
        if depth < 2 and rng.random() < 0.2:
            group = random_pattern(rng, depth + 1)
            is_repeatable = "$" not in group and "!" not in group  # to Oniguruma
            return f"(?:{group})" + "?" * (is_repeatable and rng.random() < 0.5)
        atom = rng.choice(["a", "é", " ", ".", r"\.", r"\s", r"\S", r"\p{L}", "[^a1]", "[é1]"])
        counts = ["", "", "?", "*", "+", "?+", "*+", "++", "{2}", "{0,2}", "{2,3}", "{1,2}+"]
        return rng.choice([f"(?!{atom})", "$", *(atom + count for count in counts)])

    choices = range(rng.randint(1, 3))
    return "|".join("".join(item() for _ in range(rng.randint(1, 3))) for _ in choices)


def test_random_patterns_cut_the_librarys_words():
    rng, supported = random.Random(0), 0
    for seed in range(600):
        steps = splits(*(random_pattern(rng) for _ in range(rng.randint(1, 2))))
        if rng.random() < 0.2:
            steps.reverse()  # the patterns then see the stand-ins of bytes
        if cutter_of(steps):
            supported += 1
            assert_same_words(steps, random_texts(seed, list("aé1 \n.b"), 20))
    assert supported > 100


@pytest.mark.parametrize("name", USUAL)
def test_usual_layouts_get_the_scanner_of_their_pattern(name):
    assert type(cutter_of(USUAL[name]).new_scanner()) is PatternScanner


def test_every_number_is_one_to_the_digits_step():
    numbers = regex.findall(r"\p{N}", "".join(map(chr, range(0x20000))))
    assert_same_words(USUAL["digits"], ["".join(f". {number}{number}." for number in numbers)])


@pytest.mark.parametrize("name", ["gguf deepseek-llm", "deepseek v3", "tekken", "r50k"])
def test_a_huge_run_is_not_scanned_again_from_each_character(name):
    scanner = cutter_of(PIPELINES[name]).new_scanner()
    for character in (b" ", b"A", b"."):
        words = scanner.words(character * 1_000_000 + b"1")
        assert len(words) <= 3
        assert len(words[0]) >= 999_999


def test_threads_learn_and_scan_at_once():
    steps = PIPELINES["deepseek v3"]
    cutter, text = cutter_of(steps), "".join(map(chr, range(0x80, 0x5000, 7)))

    def words(_):
        cutter.learn(text)
        return cutter.new_scanner().words(text.encode())

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(words, range(4), timeout=60)) == [library_words(steps, text)] * 4


@pytest.mark.parametrize(
    "pattern",
    [
        *["", "a*", "a|", "(?!a)", "a?b?"],  # may match nothing
        *[r"\s*\s*a", "(?:a+)+b", "a?" * 30 + "b", "a{1,99}" * 3 + "b"],  # backtrack too much
        *["a+?", "a{2}?", "a{3,2}", "^a", r"\ba", r"(a)\1", "(?<!a)b", "(?!ab)a", "(?i:ss)"],
        *["(a", "a)", "a)(b", "[a", r"\p{Nothing}", "[b-a]"],  # no expressions
        *["a" * 1000, "|".join(map(chr, range(0x100, 0x120)))],  # too large
    ],
    ids=lambda pattern: pattern[:20],
)
def test_other_patterns_are_left_to_the_library(pattern):
    step = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}
    assert word_cutter([step, {"type": "ByteLevel"}]) is None


@pytest.mark.parametrize(
    "steps",
    [
        [Digits(True)],
        [BYTES, BYTES],
        [Metaspace(), BYTES],
        [Split(Regex("a"), "merged_with_next"), BYTES],
        [Split(Regex("a"), "removed", invert=True), BYTES],
        [Split(Regex(NAMED_PATTERNS["gpt2"]), "removed"), BYTES],
    ],
)
def test_other_steps_are_left_to_the_library(steps):
    assert cutter_of(steps) is None
