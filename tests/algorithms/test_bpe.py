import json
from collections import Counter
from itertools import islice

import pytest
import tokenizers
import twins
from hypothesis import given, strategies as st

import tokwb
from tokwb.vocabulary import Kind

pytestmark = pytest.mark.filterwarnings("ignore::tokwb.TokwbWarning")

LEAST_SIZE = 355
words = st.text("aab語", min_size=1, max_size=12)


def characters_of(tokenizer):
    pieces = map(bytes.decode, tokenizer.vocabulary.ids_of_kind(Kind.TEXT))
    return [piece for piece in pieces if len(piece) == 1]


@given(st.lists(words, min_size=1, max_size=20), st.integers(1, 400), st.integers(0, 60))
def test_training_equals_recounting_every_pair(documents, repeats, room):
    documents += documents[::3] * repeats
    tokenizer = tokwb.train_from_texts(documents, algo="bpe", vocab=LEAST_SIZE + room, threads=1)
    alphabet = characters_of(tokenizer)
    expected = twins.train_bpe_by_recounting(
        twins.count_words(documents), alphabet, LEAST_SIZE + room - 257 - len(alphabet)
    )
    assert twins.merges_of(tokenizer) == expected


def test_merges_equal_those_of_the_tokenizers_trainer(enwiki_counts):
    rows = islice(tokwb.count(enwiki_counts).items(), 0, None, 20)
    counts = Counter({word: 1 + count // 200 for word, count in rows if word[1:].isalnum()})
    counts = Counter({word: n for word, n in counts.items() if word[0] == " " and word.isascii()})
    ours = tokwb.train_from_texts((word[1:] for word in counts.elements()), algo="bpe", vocab=4000)

    alphabet = characters_of(ours)
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE())
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=4000 - 257, initial_alphabet=alphabet, show_progress=False
    )
    theirs.train_from_iterator(counts.elements(), trainer)
    expected = list(map(tuple, json.loads(theirs.to_str())["model"]["merges"]))
    assert len(expected) == 4000 - LEAST_SIZE
    assert twins.merges_of(ours) == expected


@st.composite
def merge_lists(draw):
    """Any merges at all: across spaces, with shared ranks, and several ways to one piece."""
    pieces, ranks = list("ab é"), {}
    for _ in range(draw(st.integers(0, 15))):
        left, right = draw(st.sampled_from(pieces)), draw(st.sampled_from(pieces))
        if len(left + right) < 50:
            ranks[left, right] = draw(st.integers(0, 10))
            pieces += [left + right] * (left + right not in pieces)
    return pieces, ranks


@given(merge_lists(), st.lists(st.text("aaab é語", min_size=1, max_size=8), max_size=6), st.data())
def test_encoding_equals_merging_over_the_uncut_text(model, parts, data):
    text = "".join(part * data.draw(st.sampled_from([1, 2, 40])) for part in parts)
    tokenizer = twins.small_bpe(*model)
    expected = twins.encode_by_merging(text, *model)
    assert tokenizer.encode(text, prefix_space=False) == expected
    assert tokenizer.encode(text, prefix_space=False) == expected  # now from the cache


def test_white_space_merges_go_last_so_that_indented_words_keep_their_space():
    tokenizer = tokwb.train_from_texts(["if:\n        return"] * 50 + ["a return"], algo="bpe")
    is_white = [(left + right).isspace() for left, right in twins.merges_of(tokenizer)]
    assert any(is_white)
    assert is_white == sorted(is_white)
    assert tokenizer.segment("if:\n        return")[-2:] == ["\\n_______", "_return"]
