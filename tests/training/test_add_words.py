"""`resize --add-words`."""

import itertools
import json
import re
from functools import cache
from pathlib import Path

import pytest
import sentencepiece
import tiktoken
import tokenizers
import toy_models
from foreign_models import LOSSLESS, sentencepiece_model
from model_folders import like_llama
from published_shapes import SHAPES

import tokwb
from tokwb.formats.tiktoken import read_ranks
from tokwb.limits import MAX_ADDED_WORD_CHARACTERS, MAX_WORD_LIST_BYTES

WORDS = ["Kubernetes", "Kuber", "thethe", "Ångström", "Москва", "the"]
OURS = ["bpe", "unigram", "wordpiece"]
SENTENCEPIECE = {
    "bpe.model": {"algo": "bpe", **LOSSLESS},
    "unigram.model": {"algo": "unigram"},
    "suffix.model": {"algo": "bpe", "treat_whitespace_as_suffix": True},
}


@pytest.fixture(scope="module")
def lines(prose):
    return prose.read_text(encoding="utf-8").splitlines()


@pytest.fixture(scope="module")
def path_of(prose, lines, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")

    @cache
    def path(kind):
        file = folder / (
            kind if "." in kind else kind + (".tokwb.json" if kind in OURS else ".json")
        )
        if kind in SHAPES:
            SHAPES[kind](lines).save(str(file))
        elif kind in SENTENCEPIECE:
            file.write_bytes(sentencepiece_model(lines, **SENTENCEPIECE[kind]))
        elif kind == "ranks.tiktoken":
            tokwb.train(prose, algo="bpe", byte_level=True, vocab=600).save(file)
        else:
            tokwb.train(prose, algo="wordpiece" if kind == "vocab.txt" else kind, vocab=600).save(
                file
            )
        return file

    return path


def own_encoder(path):
    if path.suffix == ".model":
        return sentencepiece.SentencePieceProcessor(str(path)).encode
    if path.suffix == ".tiktoken":
        settings = json.loads(Path(f"{path}.json").read_text())
        return tiktoken.Encoding(
            "", mergeable_ranks=read_ranks(path.read_bytes()), **settings
        ).encode
    if path.name.endswith(".tokwb.json"):
        return tokwb.load(path).encode
    if path.suffix == ".txt":
        model = tokenizers.Tokenizer(tokenizers.models.WordPiece.from_file(str(path)))
        model.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    else:
        model = tokenizers.Tokenizer.from_file(str(path))
    return lambda text: model.encode(text, add_special_tokens=False).ids


@pytest.mark.parametrize("kind", [*OURS, *SHAPES, *SENTENCEPIECE, "ranks.tiktoken", "vocab.txt"])
def test_each_word_becomes_one_token_and_other_text_stays(kind, path_of, lines, tmp_path):
    old, resized = tokwb.load(path_of(kind)), tokwb.resize(path_of(kind), add_words=WORDS)
    resized.tokenizer.save(path := tmp_path / path_of(kind).name)
    new, before, after = tokwb.load(path), own_encoder(path_of(kind)), own_encoder(path)
    for word in WORDS:
        assert len(after(f"so {word} is")) == len(after("so is")) + 1
    ids = after("so Kubernetes is")
    assert "kubernetes" in new.decode(ids, skip_special=True).lower()
    assert after("sothethes") == before("sothethes")
    assert new.vocabulary.pieces[: old.vocab_size] == old.vocabulary.pieces
    assert new.special_tokens == old.special_tokens
    plain = [" ".join(re.findall(r"\b[a-jl-z]+\b", line)) for line in lines[:30]]
    assert list(map(after, plain)) == list(map(before, plain))
    assert (resized.after.tokens, resized.after.unknown) == (len(WORDS), 0)
    assert len(resized.old_ids) == new.vocab_size


def test_bpe_joins_from_the_left_and_shares_the_steps():
    old = toy_models.bpe([(" ", "a")])
    resized = tokwb.resize(old, add_words=["abc", "abb"])
    assert resized.tokenizer.vocabulary.pieces[old.vocab_size :] == (b" ab", b" abc", b" abb")
    assert list(map(old.shown_piece, resized.old_ids[-1])) == ["_a", "b", "b"]


def test_a_model_that_looks_words_up_gains_one_id_a_word(path_of):
    old = tokwb.load(path_of("ranks.tiktoken"))
    assert tokwb.resize(old, add_words=["Kubernetes"]).tokenizer.vocab_size == old.vocab_size + 1


def test_a_unigram_piece_that_lost_to_its_parts_keeps_its_id():
    old = toy_models.unigram({" ": -3, "a": -3, "b": -1, " a": -1, " ab": -9})
    new = tokwb.resize(old, add_words=["ab"]).tokenizer
    assert (old.segment("ab"), new.segment("ab")) == (["_a", "b"], ["_ab"])
    assert new.vocab_size == old.vocab_size


def test_words_are_normalised_like_other_text(prose):
    old = tokwb.train(prose, algo="unigram", vocab=500, lowercase=True, normalize="nfkc")
    new = tokwb.resize(old, add_words=["Kuberﬁx", "KUBERFIX"]).tokenizer
    assert new.segment("KuberFix") == ["_kuberfix"]
    assert new.vocab_size == old.vocab_size + 1


@pytest.mark.parametrize("size", [450, 700])
@pytest.mark.parametrize("kind", OURS)
def test_words_stay_through_growing_and_shrinking(kind, size, path_of, prose):
    resized = tokwb.resize(path_of(kind), prose, vocab=size, add_words=WORDS, special="<x>")
    new = resized.tokenizer
    assert [len(new.encode(word)) for word in WORDS] == [1] * len(WORDS)
    assert (new.vocab_size, len(resized.old_ids), len(resized.id_map)) == (size, size, 600)
    old_ids = resized.old_ids[new.encode("Kubernetes")[0]]
    assert list(old_ids) == tokwb.encode("Kubernetes", model=path_of(kind))


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("bert", "fine\ncovid-19\n", "1 of the words, whatever its pieces: 'covid-19' gives"),
        ("ranks.tiktoken", "H2O\n", "'H2O' gives"),
        ("bart", "<mask>\n", "'<mask>' gives"),
        ("bpe", "fine\nNew York\n", "words.txt, line 2, has several words"),
        ("bpe", "\n \n", "there are no words in words.txt"),
        ("unigram", "é" * 101, "line 1, is over 100 characters"),
        ("bpe", "fine\n\u2581ferry\n", "line 2, has U+2581"),
        ("bpe.model", "a\0b", "line 1, has U+2581 or NUL"),
    ],
)
def test_what_cannot_be_one_token_is_an_error(kind, content, message, path_of, run):
    Path("words.txt").write_text(content)
    assert message in run("resize", "-m", path_of(kind), "--add-words", "words.txt", code=1).stderr
    assert [path.name for path in Path().iterdir()] == ["words.txt"]


def test_a_list_up_to_its_limits_and_past_them(path_of):
    word = "é" * MAX_ADDED_WORD_CHARACTERS
    words = [word] * (MAX_WORD_LIST_BYTES // len(f"{word}\n".encode()))
    assert len(tokwb.resize(path_of("bpe"), add_words=words).tokenizer.encode(word)) == 1
    with pytest.raises(tokwb.TokwbError, match="is over 1 MiB, the limit for a list of words"):
        tokwb.resize(path_of("bpe"), add_words=itertools.repeat(word))


def test_a_character_that_is_a_special_token_is_not_joined_as_bytes(tmp_path):
    library = like_llama()
    library.add_special_tokens(["§"])
    library.save(str(tmp_path / "a.json"))
    with pytest.raises(tokwb.TokwbError, match="'us§er' gives"):
        tokwb.resize(tmp_path / "a.json", add_words=["us§er"])


def test_the_command_reads_a_file_as_windows_saves_it(path_of, run):
    Path("terms.txt").write_text("Kubernetes \r\n\r\n\tthethe\r\nthethe", "utf-8-sig", newline="")
    command = ["resize", "-m", path_of("unigram"), "--add-words", "terms.txt"]
    assert ", 2 after" in run(*command).stdout
    assert tokwb.segment("Kubernetes thethe", model="unigram.terms.tokwb.json") == [
        *("_Kubernetes", "_thethe")
    ]
    Path("vocab.txt").write_text("Kubernetes\n")
    command = ["resize", "-m", path_of("vocab.txt"), "--add-words", "vocab.txt", "-o", "vocab.txt"]
    run(*command, code=1)
    assert Path("vocab.txt").read_text() == "Kubernetes\n"


@pytest.mark.slow
@pytest.mark.hub
@pytest.mark.parametrize(
    "name",
    [
        *("openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "google-t5/t5-small"),
        *("google-bert/bert-base-uncased", "FacebookAI/xlm-roberta-base"),
    ],
)
def test_transformers_takes_the_words_as_ordinary_tokens(name, tmp_path):
    from transformers import AutoTokenizer

    tokwb.resize(f"hf:{name}", add_words=WORDS).tokenizer.save(f"{tmp_path}/new/")
    old, new = (AutoTokenizer.from_pretrained(it) for it in (name, tmp_path / "new"))
    for word in WORDS:
        assert len(new.encode(f"so {word} is")) == len(old.encode("so is")) + 1
    ids = new.encode("so Kubernetes is")
    assert new.decode(ids, skip_special_tokens=True).lower() == "so kubernetes is"
    assert new.encode("soKubernetes") == old.encode("soKubernetes")
    assert new.get_added_vocab() == old.get_added_vocab()
