"""Our kernels run a `.model` file, and give the ids of sentencepiece."""

import io
import random

import pytest
from sentencepiece import SentencePieceNormalizer, SentencePieceProcessor, SentencePieceTrainer

import tokwb
from tokwb.formats.sentencepiece import running, tokenizer as model_files
from tokwb.formats.sentencepiece.normalizer import continuing_characters
from tokwb.formats.sentencepiece.reader import schema
from tokwb.formats.verification import AWKWARD_TEXTS

AS_IT_IS = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
SETTINGS = {
    "t5": {},
    "folding case": {"normalization_rule_name": "nmt_nfkc_cf", "add_dummy_prefix": False},
    "all spaces kept": {"remove_extra_whitespaces": False, "user_defined_symbols": ["<b>", "ｶ"]},
    "unigram with bytes": {"byte_fallback": True, "split_by_whitespace": False, **AS_IT_IS},
    "bpe": {"model_type": "bpe", "user_defined_symbols": ["<b>", "qz"]},
    "llama": {"model_type": "bpe", "byte_fallback": True, **AS_IT_IS},
    "gemma": {
        **{"model_type": "bpe", "byte_fallback": True, "add_dummy_prefix": False, **AS_IT_IS},
        "user_defined_symbols": ["\n", "\n\n", "▁▁", "▁▁▁", "<b>"],
    },
}
FRAGMENTS = [
    *"ae0-.qzQ \n\r\t\x01é語ก😀\xa0\u3000\u200d\u0301\u0308ｶﾞ´\u1100\u1161▁İ",
    *("the", "  ", "<b>", "<unk>", "</s>", "000", "---", " and"),
]


@pytest.fixture
def lines(prose, scripts):
    return (prose.read_text("utf-8") + scripts.read_text("utf-8")).splitlines()


def trained(lines, **settings):
    content = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(lines + ["0" * size + " " + "-" * size for size in range(9)] * 9),
        model_writer=content,
        **{"vocab_size": 1200, "hard_vocab_limit": False, "minloglevel": 2} | settings,
    )
    return content.getvalue()


@pytest.mark.parametrize("name", SETTINGS)
def test_the_ids_are_the_librarys(name, lines, monkeypatch):
    monkeypatch.setattr(model_files, "LEAST_CHARACTERS", 0)
    content, rng = trained(lines, **SETTINGS[name]), random.Random(name)
    ours = model_files.SentencePieceTokenizer(content, name)
    library = SentencePieceProcessor(model_proto=content)
    ours.library = None  # no ordinary text needs it
    # A long text has sums that are coarse, and then are started anew.
    long = " ".join(
        rng.choice([lines[2], "0" * size, "-" * size]) for size in [5, 7, 11, 13] * 2000
    )
    assert ours.encode_batch([*lines[:20], long]) == library.encode([*lines[:20], long])
    ours.library = library
    texts = ["".join(rng.choices(FRAGMENTS, k=rng.randint(0, 9))) for _ in range(3000)]
    for text in [*texts, *lines, *AWKWARD_TEXTS]:
        assert ours.encode(text) == library.encode(text), text


def test_the_library_works_until_our_tables_are_worth_building(lines):
    ours = model_files.SentencePieceTokenizer(trained(lines), "t5")
    first = ours.encode(lines[0])
    assert "_encoders" not in vars(ours)
    ours.encode("a " * model_files.LEAST_CHARACTERS)
    assert ours._encoders and ours.encode(lines[0]) == first


def test_a_written_model_is_checked_by_the_library_at_any_length(prose, tmp_path, monkeypatch):
    monkeypatch.setattr(model_files, "LEAST_CHARACTERS", 0)
    monkeypatch.setattr(running, "kernel_run", lambda *_: pytest.fail("our kernels checked it"))
    assert tokwb.convert("en-unigram-20k", tmp_path / "a.model", verify=prose).verified


def test_a_model_that_our_kernels_cannot_run_stays_with_the_library(lines, monkeypatch):
    monkeypatch.setattr(model_files, "LEAST_CHARACTERS", 0)
    content = trained(lines, treat_whitespace_as_suffix=True)
    ours = model_files.SentencePieceTokenizer(content, "suffix")
    assert ours.encode_batch(lines) == SentencePieceProcessor(model_proto=content).encode(lines)


@pytest.mark.parametrize(
    "source",
    [{"rule_name": "nmt_nfkc_cf"}, {"norm_map": [("ab語", "x"), ("c", ""), ("d 😀", "y")]}],
)
def test_the_characters_that_continue_a_rule_are_read_from_the_table(source):
    normalizer = SentencePieceNormalizer(**source)
    spec = schema.NormalizerSpec.FromString(normalizer.serialized_normalizer_spec())
    expected = {character for rule, _ in normalizer.decompile() for character in rule[1:]}
    assert expected and continuing_characters(spec.precompiled_charsmap) == expected
