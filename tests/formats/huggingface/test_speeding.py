"""`speed_up` against its source: the same results and errors, wherever the tokenizer goes."""

import copy
import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import transformers
from published_shapes import SHAPES
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, processors

import tokwb
from tokwb.formats.huggingface import speeding

TEMPLATE = (
    "{% for m in messages %}[CLS]{% if m.role == 'assistant' %}{% generation %}{{ m.content }}"
    "{% endgeneration %}{% else %}{{ m.content }}{% endif %}[SEP]{% endfor %}"
)
CHOICES = {
    "add_special_tokens": [False],
    "padding": [True, True, "max_length"],
    "truncation": [True, True, False, "only_first", "only_second"],
    "max_length": [0, 2, 3, 4, 9, 16, 24, 33, 64, 400],
    "pad_to_multiple_of": [1, 8],
    "padding_side": ["left", "right"],
    "return_tensors": ["np", "pt"],
    "return_token_type_ids": [True, False],
    "return_attention_mask": [True, False],
    "return_special_tokens_mask": [True],
    "return_length": [True],
}
LEFT_TO_SOURCE = [
    {"return_offsets_mapping": True},
    {"return_overflowing_tokens": True, "truncation": True, "max_length": 16, "stride": 2},
    {"is_split_into_words": True},
    {"split_special_tokens": True},
]


@pytest.fixture(autouse=True)
def short_texts_too(monkeypatch):
    monkeypatch.setattr(speeding, "LEAST_CHARACTERS", 1)


@pytest.fixture(scope="module")
def lines(prose):
    return [line for line in prose.read_text("utf-8").splitlines() if line][:300]


@pytest.fixture(scope="module")
def bert_vocab(lines):
    return SHAPES["bert"](lines).get_vocab()


@pytest.fixture
def bert(bert_vocab):
    return transformers.BertTokenizer(vocab=bert_vocab, chat_template=TEMPLATE)


def wrapped(library):
    return transformers.TokenizersBackend(tokenizer_object=library, pad_token="<pad>")


def is_ours(result):
    return isinstance(result.encodings, speeding._Batch)


def described(result):
    """All that a caller can see, with the types of tensors."""
    columns = [
        (name, type(it), it.dtype, it.shape, [row.tolist() for row in it])
        if hasattr(it, "dtype")
        else (name, repr(it))
        for name, it in result.items()
    ]
    rows = [(it.tokens, it.offsets, it.word_ids, it.sequence_ids) for it in result.encodings]
    return type(result), columns, rows


def outcome(tokenizer, texts, options):
    try:
        result = tokenizer(*texts, **options)
    except Exception as error:
        return (type(error), str(error)), False
    return (described(result), result.n_sequences), is_ours(result)


def random_texts(rng, lines, special):
    def text():
        words = rng.choice(lines).split()[: rng.choice([0, 1, 3, 8, 20])]
        words += rng.sample([*special, "猫", "É", " ", "\n"], rng.randrange(3))
        return " ".join(rng.sample(words, len(words)))

    size = rng.randint(1, 4)
    first, second = ([text() for _ in range(size)] for _ in range(2))
    pairs = list(zip(first, second, strict=True))
    return rng.choice([[first], [first], [first, second], [pairs], [first[0]], pairs[0]])


def check_random_calls(source, lines, calls, seed=0):
    faster, rng, ours = tokwb.speed_up(source), random.Random(seed), 0
    for _ in range(calls):
        texts = random_texts(rng, lines, list(source.added_tokens_encoder)[:8])
        options = {name: rng.choice(it) for name, it in CHOICES.items() if rng.random() < 0.5}
        for side in ("padding_side", "truncation_side"):
            setattr(source, side, rng.choice(["left", "right"]))
            setattr(faster, side, getattr(source, side))
        found, was_ours = outcome(faster, texts, options)
        assert found == outcome(source, texts, options)[0], (texts, options)
        ours += was_ours
    assert ours > calls / 2


@pytest.mark.filterwarnings("ignore:`max_length` is ignored")
@pytest.mark.parametrize("shape", ["bart", "bert", "t5", "ignoring_merges", "plain_added_tokens"])
def test_random_options_give_the_results_and_errors_of_the_source(shape, lines):
    check_random_calls(wrapped(SHAPES[shape](lines)), lines, 250, seed=shape)


@pytest.mark.parametrize("options", LEFT_TO_SOURCE)
def test_other_options_are_left_to_the_source(bert, lines, options):
    texts = [[*lines[:3], "a [SEP] b"]]
    assert outcome(tokwb.speed_up(bert), texts, options) == outcome(bert, texts, options)


@pytest.mark.parametrize(
    "texts", [[[]], [["a", None]], [["a\ud800"]], [["a"], ["b", "c"]], [["a"], "b"], [3], ["a", []]]
)
def test_wrong_input_fares_as_in_the_source(bert, texts):
    assert outcome(tokwb.speed_up(bert), texts, {}) == outcome(bert, texts, {})


def renaming_a_token(tokenizer):
    vocab = tokenizer.backend_tokenizer.get_vocab(with_added_tokens=False)
    vocab["zebra"] = vocab.pop("the")
    tokenizer.backend_tokenizer.model = models.WordPiece(vocab, unk_token="[UNK]")


def changing_a_normalizer_under_added_tokens(tokenizer):
    tokenizer.add_tokens(["Zebra"])
    tokenizer("Zebra")
    tokenizer.backend_tokenizer.normalizer.lowercase = False


def setting(path, value):
    def change(target):
        *owners, name = path.split(".")
        for owner in owners:
            target = getattr(target, owner)
        setattr(target, name, value)

    return change


CHANGES = {
    "tokens": lambda it: it.add_tokens(["zebra"]),
    "flags": lambda it: it.add_tokens([AddedToken("[SEP]", single_word=True, special=True)]),
    "special": lambda it: it.add_special_tokens({"pad_token": "<new>"}),
    "pad": setting("pad_token", "[MASK]"),
    "side": setting("padding_side", "left"),
    "bos": lambda it: [setattr(it, "bos_token", "[MASK]"), setattr(it, "add_bos_token", True)],
    "split": setting("split_special_tokens", True),
    "normalizer": setting("backend_tokenizer.normalizer", normalizers.Sequence([])),
    "in place": setting("backend_tokenizer.normalizer.lowercase", False),
    "under tokens": changing_a_normalizer_under_added_tokens,
    "words": setting("backend_tokenizer.pre_tokenizer", pre_tokenizers.WhitespaceSplit()),
    "no marks": setting("backend_tokenizer.post_processor", None),
    "twice": setting("backend_tokenizer.post_processor", processors.TemplateProcessing("$A $A")),
    "setting": setting("backend_tokenizer.model.max_input_chars_per_word", 2),
    "model": renaming_a_token,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_shows_in_later_results_and_in_nothing_else(bert, change):
    texts, faster = ["The Zebra, the zebra a[SEP]b <new>", "so"], tokwb.speed_up(bert)
    earlier = faster(texts, padding=True)
    expected = described(copy.deepcopy(bert)(texts, padding=True))
    CHANGES[change](faster)
    later = described(faster(texts, padding=True))
    assert described(earlier) == described(bert(texts, padding=True)) == expected
    CHANGES[change](bert)
    assert later == described(bert(texts, padding=True)) != expected


@pytest.mark.parametrize("shape", ["bart", "bert", "t5"])
def test_the_kernels_are_built_once_and_the_backend_stays_as_it_was(shape, lines):
    source = wrapped(SHAPES[shape](lines))
    faster = tokwb.speed_up(source)
    assert faster(lines).encodings._snapshot is faster(lines).encodings._snapshot
    source(lines)
    assert faster.backend_tokenizer.to_str() == source.backend_tokenizer.to_str()


@pytest.mark.parametrize(("shape", "name"), [("bart", "dropout"), ("t5", "alpha")])
def test_sampling_stays_random(shape, name, lines):
    faster = tokwb.speed_up(wrapped(SHAPES[shape](lines)))
    assert is_ours(faster(lines))
    setattr(faster.backend_tokenizer.model, name, 0.3)
    again = tokwb.speed_up(faster)
    assert faster(lines) != faster(lines) and again(lines) != again(lines)


def test_a_step_written_in_python_is_obeyed(bert):
    class Upper:
        def normalize(self, text):
            text.uppercase()

    faster = tokwb.speed_up(bert)
    for tokenizer in (bert, faster):
        tokenizer.backend_tokenizer.normalizer = normalizers.Normalizer.custom(Upper())
    assert faster("the end") == bert("the end")
    with pytest.raises(tokwb.TokwbError, match="cannot copy"):
        tokwb.speed_up(bert)


def test_ties_fall_as_in_the_source_though_json_would_round_its_scores():
    rng, letters = random.Random(0), "abcdefghijklmnopqrstuvwxyz"
    vocab = [(letter * size, -rng.uniform(9, 15)) for letter in letters for size in (1, 2)]
    source = transformers.T5Tokenizer([("<pad>", 0), ("</s>", 0), ("<unk>", 0), ("▁", -2), *vocab])
    texts = [letter * size for letter in letters for size in range(3, 40, 2)]
    found = tokwb.speed_up(source)(texts)
    assert is_ours(found)
    assert described(found) == described(source(texts)) != described(copy.deepcopy(source)(texts))


def test_a_class_that_makes_its_own_columns_keeps_them(bert_vocab):
    class WithWords(transformers.BertTokenizer):
        def _convert_encoding(self, encoding, **options):
            columns, encodings = super()._convert_encoding(encoding, **options)
            return columns | {"words": [encoding.word_ids]}, encodings

    assert tokwb.speed_up(WithWords(vocab=bert_vocab))("a a")["words"] == [None, 0, 1, None]


def test_languages_and_targets():
    vocab = [(it, -1.0) for it in ("<s>", "<pad>", "</s>", "<unk>", "▁", "a", "b")]
    source = transformers.MBart50Tokenizer(vocab=vocab, src_lang="en_XX", tgt_lang="de_DE")
    faster = tokwb.speed_up(source)
    for language in ("en_XX", "fr_XX"):
        source.src_lang = faster.src_lang = language
        found = faster(["a b"], text_target=["b"])
        assert is_ours(found)
        assert described(found) == described(source(["a b"], text_target=["b"]))


def test_chats_and_their_masks(bert, lines):
    chats = [[{"role": "user", "content": a}, {"role": "assistant", "content": b}]
             for a, b in (lines[:2], lines[2:4])]  # fmt: skip
    options = {"return_assistant_tokens_mask": True, "padding": True, "return_tensors": "pt"}
    found = tokwb.speed_up(bert).apply_chat_template(chats, **options)
    assert is_ours(found) and found["assistant_masks"].any()
    assert described(found) == described(bert.apply_chat_template(chats, **options))


@pytest.mark.parametrize(
    "copied", [copy.copy, copy.deepcopy, tokwb.speed_up, lambda it: pickle.loads(pickle.dumps(it))]
)
def test_a_copy_is_as_fast_and_has_its_own_settings(bert, lines, copied):
    faster = tokwb.speed_up(bert)
    result = faster(lines[:3])
    assert described(pickle.loads(pickle.dumps(result))) == described(bert(lines[:3]))
    other = copied(faster)
    other.padding_side = bert.padding_side = "left"
    found = other(lines[:3], padding=True)
    assert isinstance(other, transformers.BertTokenizer) and faster.padding_side == "right"
    assert is_ours(found) and found == bert(lines[:3], padding=True)


def test_it_saves_the_files_of_its_source(bert, lines, tmp_path):
    faster = tokwb.speed_up(bert)
    for name, tokenizer in {"source": bert, "faster": faster}.items():
        tokenizer(lines, truncation=True, max_length=8)
        tokenizer.save_pretrained(tmp_path / name)
    source, saved = ({it.name: it.read_bytes() for it in (tmp_path / name).iterdir()}
                     for name in ("source", "faster"))  # fmt: skip
    assert saved == source
    assert json.loads(saved["tokenizer_config.json"])["tokenizer_class"] == "BertTokenizer"
    assert faster.from_pretrained(tmp_path / "faster")(lines) == bert(lines)


def test_short_calls_stay_with_the_library_the_more_tokens_are_added(bert, monkeypatch):
    monkeypatch.setattr(speeding, "LEAST_CHARACTERS", 100)
    faster = tokwb.speed_up(bert)
    faster.add_tokens([f"<{number}>" for number in range(1000)])
    calls = [is_ours(faster("a " * words)) for words in (49, 100, 99)]
    assert calls == [False, True, False]


def test_threads_share_one(bert, lines):
    faster = tokwb.speed_up(bert)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda line: described(faster(line)), lines, timeout=60))
    assert found == [described(bert(line)) for line in lines]


def test_a_text_too_long_for_the_model_is_warned_of(bert, lines):
    bert.model_max_length = 4
    faster = tokwb.speed_up(bert)
    assert is_ours(faster(lines)) and faster.deprecation_warnings and not bert.deprecation_warnings


@pytest.mark.slow
def test_datasets_maps_in_processes_and_finds_its_cache(bert, lines):
    datasets = pytest.importorskip("datasets")
    from datasets.fingerprint import Hasher

    speeding._subclass_of.cache_clear()  # as in a new process: the class is hashed too
    faster = tokwb.speed_up(bert)
    unused = Hasher.hash(faster)
    options = {"batched": True, "input_columns": "text", "fn_kwargs": {"truncation": True}}
    mapped = datasets.Dataset.from_dict({"text": lines}).map(faster, num_proc=2, **options)
    assert mapped.remove_columns("text").to_dict() == dict(bert(lines))
    assert is_ours(faster(lines, padding=True))
    assert Hasher.hash(faster) == Hasher.hash(tokwb.speed_up(copy.deepcopy(bert))) == unused
    faster.add_tokens(["zebra"])
    assert Hasher.hash(faster) != unused


@pytest.mark.parametrize("other", [transformers.ByT5Tokenizer(), Tokenizer(models.BPE()), "gpt2"])
def test_anything_else_is_refused(other):
    with pytest.raises(tokwb.TokwbError, match=f"{type(other).__name__} is not one"):
        tokwb.speed_up(other)
