"""The word cache must never change an id: the twin is the segmenter alone, a word at a time."""

import inspect
import random
from array import array

import pytest

import tokwb
from tokwb.text.counts import Words

KINDS = [{"algo": "bpe"}, {"algo": "unigram"}, {"algo": "wordpiece"}]
KINDS += [{"algo": "bpe", "byte_level": True, "pattern": "o200k"}]


def without_cache(tokenizer, text):
    words = tokenizer._scanner.words((" " * tokenizer._first_space + text).encode())
    joined, ends, _ = Words.of(words, ())
    return array("i", tokenizer._new_segmenter().segment_each(joined, ends)[0]).tolist()


@pytest.mark.parametrize("options", KINDS)
def test_cached_words_of_every_size_give_the_segmenters_ids(prose, options):
    """Many share their first 16 bytes, and there is enough text for the cache to be filled."""
    tokenizer, rng = tokwb.train(prose, vocab=600, **options), random.Random(0)
    starts = ["", "the", "prefixofsixteen", "привет" * 2, "there" * 49, "\x00"]
    words = [rng.choice(starts) + "".join(rng.choices("theqzж", k=n % 14)) for n in range(6000)]
    for size in (10, 300, 20_000):
        text = " ".join(rng.choices(words, k=size))
        assert tokenizer.encode(text) == tokenizer.encode(text) == without_cache(tokenizer, text)


def test_the_cache_of_long_words_starts_afresh_when_it_is_full(prose):
    tokenizer, rng = tokwb.train(prose, algo="bpe", vocab=400), random.Random(0)
    letters = "".join(rng.choices("the", k=11_000))
    text = " ".join(letters[start : start + 250] for start in range(10_000))
    assert tokenizer.encode(f"{text} {text}") == 2 * without_cache(tokenizer, text)


@pytest.mark.parametrize("options", KINDS)
def test_new_words_that_repeat_in_one_batch_get_their_ids_each_time(prose, options):
    """Over 256 of them, so that a guess at an earlier miss is often another word's."""
    tokenizer, rng = tokwb.train(prose, vocab=600, **options), random.Random(0)
    for distinct in (3, 100, 400):
        words = ["".join(rng.choices("theqz", k=rng.randint(1, 20))) for _ in range(distinct)]
        text = " ".join(words + rng.choices([*words, "the"], k=500))
        assert tokenizer.encode(text) == without_cache(tokenizer, text)


def test_the_compiled_encode_takes_what_the_general_one_takes():
    def parameters(method):
        found = inspect.signature(method).parameters.values()
        return [(each.name, each.kind, each.default) for each in found]

    tokenizer = tokwb.load("en-bpe-20k")
    assert parameters(type(tokenizer).encode) == parameters(tokwb.Tokenizer.encode)
    assert tokenizer.encode(text="a b") == tokwb.Tokenizer.encode(tokenizer, "a b")
