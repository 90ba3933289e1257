"""The pattern that `--byte-level` has when none is named."""

import pickle

import pytest
import tiktoken
import tokenizers
from tiktoken.load import load_tiktoken_bpe

import tokwb
from tokwb.text.patterns import NAMED_PATTERNS
from tokwb.tokenizer.native import WholeTextTokenizer

HINDI = "बच्चे किताबें पढ़ते हैं"
LINES = [HINDI, "It's 1234567 or  7654321,\n\u0301e\u0301 (\u0301) เด็กอ่านหนังสือ"] * 9
OPTIONS = {"algo": "bpe", "byte_level": True, "vocab": 400}

pytestmark = pytest.mark.filterwarnings("ignore::tokwb.TokwbWarning")  # the text is too short


def test_hindi_words_stay_whole():
    assert len(tokwb.train_from_texts(LINES, **OPTIONS).encode(HINDI)) == len(HINDI.split())
    assert len(tokwb.train_from_texts(LINES, pattern="gpt2", **OPTIONS).encode(HINDI)) > 12


def test_it_is_spelled_as_its_owner_spells_it():
    from transformers.models.qwen3_5.tokenization_qwen3_5 import PRETOKENIZE_REGEX

    assert tokwb.train_from_texts(LINES, **OPTIONS).vocabulary.rules.pattern == PRETOKENIZE_REGEX


@pytest.mark.parametrize(
    ("digits", "groups"),
    [(None, "1 2 3 4 5 6 7"), (1, "1 2 3 4 5 6 7"), (3, "123 456 7"), (4, "1234 567")],
)
def test_digits_give_groups_in_compiled_code_and_in_every_export(digits, groups, tmp_path):
    ours = tokwb.train_from_texts(LINES, digits=digits, **OPTIONS)
    assert isinstance(ours, WholeTextTokenizer)
    assert [ours.decode([id_]) for id_ in ours.encode("1234567")] == groups.split()

    tokwb.convert(ours, tmp_path / "tokenizer.json")
    library = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    pattern = tokwb.convert(ours, tmp_path / "a.tiktoken").pattern
    ranks = load_tiktoken_bpe(str(tmp_path / "a.tiktoken"))
    encoding = tiktoken.Encoding("a", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    for text in LINES[:2]:
        assert library.encode(text).ids == encoding.encode(text) == ours.encode(text)


@pytest.mark.parametrize("counted_by", [{"pattern": "gpt2"}, {"digits": 3}])
def test_counts_models_and_pickles_keep_their_own_pattern(counted_by, tmp_path):
    text = tmp_path / "a.txt"
    text.write_text("\n".join(LINES), "utf-8")
    counts = tokwb.count(text, byte_level=True, **counted_by)
    assert counts.rules.pattern != NAMED_PATTERNS["qwen3.5"]
    tokwb.train(counts, **OPTIONS).save(tmp_path / "a.tokwb.json")
    again = pickle.loads(pickle.dumps(tokwb.load(tmp_path / "a.tokwb.json")))
    assert again.vocabulary.rules == counts.rules


def test_a_mistyped_name_is_an_error(tmp_path):
    tokwb.train_from_texts(LINES, **OPTIONS).save(tmp_path / "a.tiktoken")
    with pytest.raises(tokwb.TokwbError, match=r"no pattern is named 'qwen35'.* qwen3\.5"):
        tokwb.load(tmp_path / "a.tiktoken", pattern="qwen35")
    with pytest.raises(tokwb.TokwbError, match=r"no pattern is named 'qwen35'"):
        tokwb.train_from_texts(LINES, pattern="qwen35", **OPTIONS)
