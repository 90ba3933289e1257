"""Our kernels run a tokenizer.json, and give the ids of `tokenizers`."""

import json
import random
from functools import cache

import numpy as np
import pytest
import tokenizers
from sentencepiece import SentencePieceNormalizer, sentencepiece_model_pb2
from tokenizers import Regex, models, normalizers, pre_tokenizers as cutters, trainers

import tokwb
from tokwb.formats import verification
from tokwb.formats.foreign import reference_ids
from tokwb.formats.huggingface.document import read_bytes, spell_bytes
from tokwb.formats.huggingface.tokenizer import JsonTokenizer
from tokwb.formats.verification import AWKWARD_TEXTS
from tokwb.text.patterns import NAMED_PATTERNS, digit_groups, with_digit_groups
from tokwb.tokenizer.making import make_tokenizer

# A letter and a mark that are newer than the library's tables, and what NFC changes.
LATELY_ADDED = ["a\U00010940b 1", "a\u0897\u0323b", "e\u0301 \u212b <tool> a<tool>b"]


def byte_level(*steps, pattern=None, nfc=False, **model):
    library = tokenizers.Tokenizer(models.BPE(**model))
    if pattern:
        steps = [cutters.Split(Regex(NAMED_PATTERNS[pattern]), "isolated")]
    spell = cutters.ByteLevel(add_prefix_space=False, use_regex=not pattern)
    library.pre_tokenizer = cutters.Sequence([*steps, spell])
    if nfc:
        library.normalizer = normalizers.NFC()
    alphabet = cutters.ByteLevel.alphabet()
    return library, trainers.BpeTrainer(vocab_size=600, initial_alphabet=alphabet)


def bert(lowercase):
    library = tokenizers.Tokenizer(models.WordPiece(unk_token="[UNK]"))
    library.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    library.pre_tokenizer = cutters.BertPreTokenizer()
    return library, trainers.WordPieceTrainer(vocab_size=900, special_tokens=["[UNK]", "[MASK]"])


@cache
def charsmap(rule="nmt_nfkc"):
    spec = SentencePieceNormalizer(rule_name=rule).serialized_normalizer_spec()
    return sentencepiece_model_pb2.NormalizerSpec.FromString(spec).precompiled_charsmap


def t5():
    library = tokenizers.Tokenizer(models.Unigram())
    library.normalizer = normalizers.Precompiled(charsmap())
    library.pre_tokenizer = cutters.Sequence([cutters.WhitespaceSplit(), cutters.Metaspace()])
    settings = {"special_tokens": ["<unk>", "</s>"], "unk_token": "<unk>"}
    return library, trainers.UnigramTrainer(vocab_size=900, **settings)


def mistral():
    library = tokenizers.Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True))
    library.pre_tokenizer = cutters.Metaspace(prepend_scheme="first", split=False)
    return library, trainers.BpeTrainer(vocab_size=900, special_tokens=["<unk>"])


PIPELINES = {
    "gpt2": byte_level,
    "smollm2": lambda: byte_level(cutters.Digits(individual_digits=True)),
    "llama3": lambda: byte_level(pattern="llama3", ignore_merges=True),
    "qwen": lambda: byte_level(pattern="qwen", nfc=True),
    "cased bert": lambda: bert(False),
    "uncased bert": lambda: bert(True),
    "t5": t5,
    "mistral": mistral,
}


@pytest.fixture
def lines(prose, scripts):
    return (prose.read_text("utf-8") + scripts.read_text("utf-8")).splitlines()


@pytest.fixture
def loaded(request, lines, tmp_path):
    library, trainer = PIPELINES[request.param]()
    library.train_from_iterator(lines, trainer)
    if request.param == "qwen":
        library.add_tokens([tokenizers.AddedToken("<tool>", normalized=False)])
    library.save(str(tmp_path / "tokenizer.json"))
    return tokwb.load(tmp_path / "tokenizer.json")


@pytest.mark.parametrize("loaded", PIPELINES, indirect=True)
def test_ordinary_text_needs_neither_the_librarys_model_nor_a_description(loaded, lines):
    rows = loaded.encode_batch(lines + LATELY_ADDED)
    assert loaded.encode_batch(lines + LATELY_ADDED, allow_special=True) == rows
    assert not {"_library", "_reading_special", "description"} & vars(loaded).keys()
    assert rows == reference_ids(loaded, lines + LATELY_ADDED, 1)


@pytest.mark.parametrize("loaded", PIPELINES, indirect=True)
def test_every_way_to_encode_gives_the_librarys_ids(loaded, lines):
    texts = [
        *LATELY_ADDED,
        *lines,
        *AWKWARD_TEXTS,
        "[MASK] [UNK] <unk></s> a▁b",
        "a" + "\u0301" * 99,
    ]
    expected = reference_ids(loaded, texts, 1)
    assert loaded.encode_batch(texts * 20, threads=2) == expected * 20
    assert list(map(loaded.encode, texts)) == expected
    assert list(map(loaded.encode, np.array(LATELY_ADDED))) == expected[:3]
    assert loaded.encode_batch(np.array(LATELY_ADDED)) == expected[:3]
    ids, offsets = loaded.encode_flat(texts)
    assert [ids[offsets[at] : offsets[at + 1]].tolist() for at in range(len(texts))] == expected
    block = b"".join(b"\xff" + text.encode() for text in texts)
    assert np.array_equal(loaded._encode_block(block)[0], ids)
    with pytest.raises(tokwb.TokwbError, match="text 1 has a lone surrogate"):
        loaded.encode_flat(["a", "\ud800"])
    with pytest.raises(tokwb.TokwbError, match="must be a string, not int"):
        loaded.encode(3)


@pytest.mark.slow
@pytest.mark.parametrize("loaded", PIPELINES, indirect=True)
def test_every_code_point_gives_the_librarys_ids(loaded):
    codes = [*range(0xD800), *range(0xE000, 0x110000)]
    contexts = ["a{0}\u0301 {0}ª\u0323".format(chr(code)) for code in codes]
    texts = [" ".join(contexts[at : at + 16]) for at in range(0, len(codes), 16)]
    assert loaded.encode_batch(texts) == reference_ids(loaded, texts, None)


# Random tokenizers over a few characters, so that tokens meet and overlap often.

TOKEN_CHARACTERS = "aab <>1\n"
ODD_CHARACTERS = "ĠéK\u212a#語"
FRAGMENTS = [
    *"abAK12٢ <>.'#/_\n\r\t\0é語ก😀\xa0\x85\u2028\u200d\u0301\u093e\u212a",
    *"▁\u3000\ufeffｶﾞª\u094dक\u1100\u1161가ㄱİ\u0600＜",
    "\r\n",
    "``",
    "  ",
    "'s",
    "'LL",
    "123",
]


def random_word(rng, characters):
    return "".join(rng.choices(characters, k=rng.randint(1, 4)))


def random_text(rng, tokens):
    parts = [*tokens, *(token[1:] for token in tokens), *(token[:-1] for token in tokens)]
    sources = [FRAGMENTS, TOKEN_CHARACTERS, [*parts, *map(as_text, tokens)]]
    return "".join(rng.choice(rng.choice(sources)) for _ in range(rng.randint(1, 8)))


def as_text(token):
    return read_bytes(token).decode(errors="ignore")


def random_bpe(rng, pattern, tokens):
    """Its merges ignore the pattern, so any other cut shows in the ids."""
    pieces = [char for char in cutters.ByteLevel.alphabet() if rng.random() > 0.005]
    pieces.sort()
    merges = []
    for _ in range(60):
        spelled = spell_bytes(random_text(rng, tokens).encode())[:6]
        for end in range(2, len(spelled) + 1):
            left, right = spelled[: end - 1], spelled[end - 1]
            if left in pieces and right in pieces and left + right not in pieces + tokens:
                merges.append((left, right))
                pieces.append(left + right)
    pieces += [token for token in tokens if rng.random() < 0.5]
    pieces += [token for token in ("a a", "語", "\t") if rng.random() < 0.05]
    ids = {piece: id_ for id_, piece in enumerate(dict.fromkeys(pieces))}
    model = models.BPE(ids, merges, ignore_merges=rng.random() < 0.5)
    library = tokenizers.Tokenizer(model)
    groups = cutters.Split(Regex(digit_groups(rng.randint(1, 3))), "isolated")
    steps = rng.choice([[], [], [cutters.Digits(individual_digits=True)], [groups]])
    steps += [cutters.Split(Regex(pattern), "isolated")] if pattern else []
    spell = cutters.ByteLevel(add_prefix_space=rng.random() < 0.2, use_regex=not pattern)
    library.pre_tokenizer = cutters.Sequence([*steps, spell])
    library.normalizer = rng.choice([None, normalizers.NFC(), random_clusters(rng)])
    return library


def random_wordpiece(rng, tokens):
    words = [random_word(rng, "ab1") for _ in range(20)] + rng.sample(FRAGMENTS, 20) + tokens
    pieces = ["[UNK]", *words, *(f"##{word}" for word in words if rng.random() < 0.7)]
    ids = {piece: id_ for id_, piece in enumerate(dict.fromkeys(pieces))}
    library, _ = bert(False)
    flags = [rng.random() < 0.7 for _ in range(4)]
    library.normalizer = rng.choice([library.normalizer, normalizers.BertNormalizer(*flags)])
    library.model = models.WordPiece(ids, unk_token="[UNK]")
    return library


def random_clusters(rng):
    kinds = ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "Nmt", "StripAccents", "BertNormalizer"]
    steps = [getattr(normalizers, kind)() for kind in rng.sample(kinds, rng.randint(0, 2))]
    if rng.random() < 0.3:
        steps.insert(rng.randint(0, len(steps)), normalizers.Precompiled(charsmap()))
    quotes = [normalizers.Replace(2 * sign, '"') for sign in "`'" if rng.random() < 0.2]
    return normalizers.Sequence(quotes + steps)


def random_spaced(rng, is_bpe, tokens):
    """A model of characters, with any of the ways to treat spaces."""
    mark = rng.choice("▁▁▁ ")
    spelled = [
        random_text(rng, tokens).replace(" ", rng.choice([mark] * 9 + [" "])) for _ in range(60)
    ]
    pieces = ["<unk>", *(char for char in sorted({mark, *"".join(spelled)}) if rng.random() < 0.9)]
    if falls_back := rng.random() < 0.5:
        pieces += [f"<0x{byte:02X}>" for byte in range(256)]
    merges = []
    for text in spelled:
        for end in range(2, min(len(text), 5) + 1):
            if {text[: end - 1], text[end - 1]} <= {*pieces} and text[:end] not in pieces:
                merges.append((text[: end - 1], text[end - 1]))
                pieces.append(text[:end])
    pieces = list(dict.fromkeys(pieces + [token for token in tokens if rng.random() < 0.5]))
    if is_bpe:
        ids, fuses = {piece: id_ for id_, piece in enumerate(pieces)}, rng.random() < 0.5
        model = models.BPE(ids, merges, unk_token="<unk>", fuse_unk=fuses, byte_fallback=falls_back)
    else:
        score = rng.choice(
            [lambda: float(np.float32(-9 * rng.random())), lambda: -rng.randint(1, 9)]
        )
        model = models.Unigram([(piece, score()) for piece in pieces], 0, falls_back)
    library = tokenizers.Tokenizer(model)
    steps = [
        random_clusters(rng),
        normalizers.Strip(rng.random() < 0.5, rng.random() < 0.5),
        normalizers.Replace(Regex(" {2,}"), rng.choice([" ", mark])),
        normalizers.Prepend(mark),
        normalizers.Replace(" ", mark),
    ]
    library.normalizer = normalizers.Sequence([step for step in steps if rng.random() < 0.4])
    scheme = rng.choice(["always", "always", "first", "never"])
    metaspace = cutters.Metaspace(mark, scheme, rng.random() < 0.7)
    by_words, no_split = cutters.WhitespaceSplit(), cutters.Split(" ", "merged_with_previous")
    steps = rng.choice([[], [no_split], [metaspace], [metaspace], [by_words, metaspace]])
    library.pre_tokenizer = cutters.Sequence(steps)
    return library


def random_tokenizer(rng, layout):
    characters = TOKEN_CHARACTERS + rng.choice(["", "", ODD_CHARACTERS])
    tokens = list(dict.fromkeys(random_word(rng, characters) for _ in range(rng.randint(1, 4))))
    if is_bert := layout == "bert":
        tokens = [f"<{token}>" if rng.random() < 0.7 else token for token in tokens]
        library = random_wordpiece(rng, tokens)
    elif layout in ("spaced BPE", "unigram"):
        library = random_spaced(rng, layout != "unigram", tokens)
    else:
        library = random_bpe(rng, PATTERNS[layout], tokens)
    for token in tokens:
        flags = {flag: rng.random() < 0.04 for flag in ("lstrip", "rstrip", "single_word")}
        flags |= {"normalized": rng.random() < 0.5, "special": rng.random() < 0.5 + 0.4 * is_bert}
        is_lost = library.normalizer and not library.normalizer.normalize_str(token)
        library.add_tokens([] if is_lost else [tokenizers.AddedToken(token, **flags)])
    return library.to_str(), [*tokens, "<unk>"]


PATTERNS = {
    "ByteLevel's own": None,
    **NAMED_PATTERNS,
    "qwen3.5 in threes": with_digit_groups(NAMED_PATTERNS["qwen3.5"], 3),
}
SEEDS = {**dict.fromkeys(PATTERNS, range(16)), "bert": range(30)}
SEEDS |= dict.fromkeys(["spaced BPE", "unigram"], range(120))


@pytest.mark.parametrize("layout", SEEDS)
def test_random_tokenizers_keep_the_librarys_ids(layout):
    on_kernels = 0
    for seed in SEEDS[layout]:
        rng = random.Random(f"{layout} {seed}")
        content, tokens = random_tokenizer(rng, layout)
        library, tokenizer = (
            tokenizers.Tokenizer.from_str(content),
            JsonTokenizer(content, "random"),
        )
        assert (
            tokenizer.document.stages["added_tokens"]
            == json.loads(library.to_str())["added_tokens"]
        )
        if tokenizer._plain is None:
            continue
        on_kernels += 1
        texts = [random_text(rng, tokens) for _ in range(100)]
        reading_special = [row.ids for row in library.encode_batch_fast(texts)]
        for text, special, plain in zip(
            texts, reading_special, reference_ids(tokenizer, texts, 1), strict=True
        ):
            assert tokenizer.encode(text, allow_special=True) == special, (seed, text)
            assert tokenizer.encode(text) == plain, (seed, text)
        description = tokenizer.description
        if layout in PATTERNS and not (description.obstacles or description.limits):
            imported = make_tokenizer(verification.imported(tokenizer)[0], "imported")
            assert imported.encode_batch(texts, allow_special=True) == reading_special, seed
    assert on_kernels > len(SEEDS[layout]) // 5


def test_ties_are_broken_by_the_scores_that_the_library_reads():
    """Its parser is a last bit off for some, and then the order of a sum matters."""
    scores = [
        -11.561814308166504,
        -10.190088272094727,
        -9.244036674499512,
        -9.824141502380371,
        -10.35893440246582,
    ]
    exact, _ = t5()
    exact.model = models.Unigram(
        list(zip(["<unk>", "▁", "0", "00", "000"], scores, strict=True)), 0
    )
    tokenizer, texts = JsonTokenizer(exact.to_str(), "zeros"), ["0" * size for size in range(40)]
    rows = tokenizer.encode_batch(texts)
    assert "_library" not in vars(tokenizer)
    assert rows == reference_ids(tokenizer, texts, 1)
    assert rows != [exact.encode(text).ids for text in texts]


def unigram_of(*pieces):
    library, _ = t5()
    library.model = models.Unigram([(piece, -1.5) for piece in ("<unk>", "▁", *pieces)], 0)
    return library


@pytest.mark.parametrize("sort_keys", [False, True])
def test_a_post_processors_ids_are_not_taken_for_scores(sort_keys):
    library = unigram_of("a", "<s>", "</s>")
    library.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 4), ("<s>", 3))
    tokenizer = JsonTokenizer(json.dumps(json.loads(library.to_str()), sort_keys=sort_keys), "a")
    assert tokenizer.encode("a a") == [1, 2, 1, 2]
    assert "_library" not in vars(tokenizer)


def test_a_skin_tone_is_normalised_with_the_letter_before_it():
    """The library replaces a short grapheme by what its first character gives."""
    library = unigram_of("a")
    library.normalizer = normalizers.Precompiled(charsmap("nmt_nfkc_cf"))
    text = "A\U0001f3fb A\U0001f3ff"
    assert JsonTokenizer(library.to_str(), "folded").encode(text) == [1, 2, 1, 2]
    assert library.encode(text).ids == [1, 2, 1, 2]


@pytest.mark.parametrize("unknown", ["?", "ab"])
def test_an_unknown_token_that_the_text_spells_is_not_fused(unknown):
    library, _ = mistral()
    ids = {token: id_ for id_, token in enumerate([unknown, "▁", "a", "b"])}
    merges = [("a", "b")] * (unknown == "ab")
    library.model = models.BPE(ids, merges, unk_token=unknown, fuse_unk=True)
    assert JsonTokenizer(library.to_str(), "fused").encode(2 * unknown + "xx") == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("sound", "damaged", "cause"),
    [
        (b'["a","b"]', b'["a","\x80"]', "not UTF-8"),
        (b'["a","b"]', b'["a","b"],"ab"', "MergeType"),
        (b'["a","b"]', b'"a b",""', "Merges text file invalid"),
        (b'[["a","b"]]', b"{}", "MergeType"),
        (b'"a":1', b'"a":true', "expected u32"),
        (b'"a":1', b'"a":2147483648', "2,147,483,649 ids"),
        (b'"dropout":null', b'\n\n"dropout":2', "between 0 and 1, inclusive at line 3"),
        (b'"unk_id":0', b'"unk_id":0.0', "expected usize"),
    ],
)
def test_a_damaged_vocabulary_is_refused_when_it_is_loaded(sound, damaged, cause, tmp_path):
    library = unigram_of() if b"unk_id" in sound else mistral()[0]
    if b"unk_id" not in sound:
        ids = {token: id_ for id_, token in enumerate(["<unk>", "a", "b", "ab", "▁"])}
        library.model = models.BPE(ids, [("a", "b")], unk_token="<unk>")
    (tmp_path / "a.json").write_bytes(library.to_str().encode().replace(sound, damaged))
    with pytest.raises(tokwb.TokwbError, match=f"a.json is not a usable model: .*{cause}"):
        tokwb.load(tmp_path / "a.json")


def with_tokens(*tokens, vocab=(), **model):
    pieces = [*sorted(cutters.ByteLevel.alphabet()), *vocab]
    library, _ = byte_level(
        vocab={piece: id_ for id_, piece in enumerate(pieces)}, merges=[], **model
    )
    library.add_tokens(list(tokens))
    return library


def special(content):
    return tokenizers.AddedToken(content, special=True, normalized=False)


def raw(content):
    return tokenizers.AddedToken(content, normalized=False)


@pytest.mark.parametrize(
    ("library", "text", "cause"),
    [
        (with_tokens("New York", raw("York City")), "in New York City", "overlap"),
        (with_tokens(raw("tool"), special("<|tool_call|>")), "a <|tool_call|>", "overlap"),
        (with_tokens(special("END"), vocab=["END"], ignore_merges=True), "END", "ignore_merges"),
        (with_tokens(vocab=["語"], ignore_merges=True), "語", "can never find"),
    ],
    ids=["normalised and not", "inside a special token", "word-like", "outside the alphabet"],
)
def test_odd_tokens_keep_the_librarys_ids_and_an_import_is_refused(library, text, cause, tmp_path):
    library.save(str(tmp_path / "tokenizer.json"))
    tokenizer = tokwb.load(tmp_path / "tokenizer.json")
    library.encode_special_tokens = True
    expected = library.encode(text).ids
    assert tokenizer.encode(text) == expected
    assert tokenizer.encode_batch([text] * 1000) == [expected] * 1000
    with pytest.raises(tokwb.TokwbError, match=cause):
        tokenizer.save(tmp_path / "a.tokwb.json")


@pytest.mark.parametrize(
    "library",
    [
        with_tokens(special("<|endoftext|>"), "  ", "   "),
        with_tokens(special("<|im_end|>"), raw("<tool_call>"), raw("<|fim_pad|>"), "tool"),
        with_tokens(special("<|eot|>"), vocab=["<|eot|>"], ignore_merges=True),
    ],
    ids=["pythia", "qwen with a word added", "llama3"],
)
def test_the_added_tokens_of_published_models_are_found_by_our_kernels(library):
    tokenizer = JsonTokenizer(library.to_str(), "published")
    text = "a     tool<tool_call> <|eot|><|im_end|>  b<|endoftext|>"
    assert tokenizer.encode(text, allow_special=True) == library.encode(text).ids
    assert "_reading_special" not in vars(tokenizer)


def test_steps_that_no_test_covers_stay_with_the_library():
    library = with_tokens()
    twice = cutters.ByteLevel(add_prefix_space=False, use_regex=False)
    library.pre_tokenizer = cutters.Sequence([library.pre_tokenizer, twice])
    tokenizer = JsonTokenizer(library.to_str(), "twice")
    assert tokenizer.encode("a é") == library.encode("a é").ids


def test_a_normalised_special_token_keeps_its_spelling():
    library = with_tokens(tokenizers.AddedToken("<END>", special=True, normalized=True))
    library.normalizer = normalizers.Lowercase()
    assert JsonTokenizer(library.to_str(), "lower").special_tokens == {"<END>": 256}
