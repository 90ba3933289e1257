"""Small tokenizer.json files, one for each shape of pipeline that published models have."""

import json

from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from tokwb.text.patterns import NAMED_PATTERNS

SIZE = 600
BYTES = pre_tokenizers.ByteLevel.alphabet()


def _trained(lines, model, trainer, *, normalizer=None, pre_tokenizer=None, **options):
    library = Tokenizer(model)
    library.normalizer, library.pre_tokenizer = normalizer, pre_tokenizer
    library.train_from_iterator(lines, trainer(vocab_size=SIZE, show_progress=False, **options))
    return library


def _byte_level(lines, *steps, regex=True, alphabet=BYTES, **options):
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=regex)
    cutter = pre_tokenizers.Sequence([*steps, to_bytes])
    library = _trained(
        lines,
        models.BPE(end_of_word_suffix=options.get("end_of_word_suffix", "")),
        trainers.BpeTrainer,
        pre_tokenizer=cutter,
        initial_alphabet=alphabet,
        **options,
    )
    library.decoder = decoders.ByteLevel()
    return library


def _ending_with(library, *tokens):
    """Add special tokens after the last piece, and put them around every text."""
    library.add_special_tokens(list(tokens))
    ids = [(token, library.token_to_id(token)) for token in tokens]
    single = f"{tokens[0]} $A {tokens[-1]}"
    return processors.TemplateProcessing(single, f"{single} $B:1 {tokens[-1]}:1", ids)


def bart(lines):
    library = _byte_level(lines, special_tokens=["<s>", "<pad>"])
    library.add_special_tokens(["</s>", AddedToken("<mask>", lstrip=True, special=True)])
    library.post_processor = processors.RobertaProcessing(("</s>", SIZE), ("<s>", 0))
    return library


def digits_and_missing_bytes(lines):
    ascii_only = [symbol for symbol in BYTES if symbol.isascii()]
    digits = pre_tokenizers.Digits(individual_digits=True)
    return _byte_level(lines, digits, alphabet=ascii_only, special_tokens=["<|im_start|>"])


def plain_added_tokens(lines):
    library = _byte_level(lines, normalizer=normalizers.NFC(), special_tokens=["<|endoftext|>"])
    library.add_tokens(["    ", "  ", "<tool_call>", "ing"])  # the last is a piece as well
    return library


def ignoring_merges(lines):
    cutter = pre_tokenizers.Split(Regex(NAMED_PATTERNS["o200k"]), "isolated")
    document = json.loads(_byte_level(lines, cutter, regex=False).to_str())
    document["model"]["ignore_merges"] = True
    del document["model"]["merges"][-20:]  # so that some pieces are made by no merge
    library = Tokenizer.from_str(json.dumps(document))
    template = _ending_with(library, "<|begin|>", "<|pad|>")
    library.post_processor = processors.Sequence([processors.ByteLevel(), template])
    library.enable_padding(pad_id=SIZE + 1, pad_token="<|pad|>")
    return library


def word_suffix(lines):
    return _byte_level(
        lines,
        pre_tokenizers.Whitespace(),
        normalizer=normalizers.Lowercase(),
        end_of_word_suffix="</w>",
        special_tokens=["<|start|>"],
    )


def word_prefix(lines):
    return _trained(
        lines,
        models.BPE(unk_token="[UNK]", continuing_subword_prefix="##"),
        trainers.BpeTrainer,
        pre_tokenizer=pre_tokenizers.Whitespace(),
        continuing_subword_prefix="##",
        special_tokens=["[UNK]"],
    )


def no_pre_tokenizer(lines):
    """As Llama 2: the model gets the whole text, and only its pieces keep digits apart."""
    cutter = pre_tokenizers.Sequence([pre_tokenizers.Metaspace(), pre_tokenizers.Digits(True)])
    reserved = ["<unk>", *(f"<0x{value:02X}>" for value in range(256))]
    model = models.BPE(unk_token="<unk>", byte_fallback=True)
    library = _trained(
        lines, model, trainers.BpeTrainer, pre_tokenizer=cutter, special_tokens=reserved
    )
    document = json.loads(library.to_str())
    library = Tokenizer.from_str(
        json.dumps(document | {"pre_tokenizer": None, "added_tokens": document["added_tokens"][:1]})
    )
    library.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    return library


def _unigram(lines, **pipeline):
    reserved = {"special_tokens": ["<pad>", "<unk>"], "unk_token": "<unk>"}
    return _trained(lines, models.Unigram(), trainers.UnigramTrainer, **pipeline, **reserved)


def t5(lines):
    cutter = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    library = _unigram(lines, normalizer=normalizers.NFKC(), pre_tokenizer=cutter)
    library.post_processor = _ending_with(library, "<extra_id_1>", "<extra_id_0>")
    return library


def unigram_of_bytes(lines):
    return _unigram(lines, pre_tokenizer=pre_tokenizers.ByteLevel(), initial_alphabet=BYTES)


def bert(lines):
    library = _trained(
        lines,
        models.WordPiece(unk_token="[UNK]"),
        trainers.WordPieceTrainer,
        normalizer=normalizers.BertNormalizer(),
        pre_tokenizer=pre_tokenizers.BertPreTokenizer(),
        special_tokens=["[PAD]", "[UNK]", "[MASK]"],
    )
    library.post_processor = _ending_with(library, "[CLS]", "[SEP]")
    return library


SHAPES = {
    shape.__name__: shape
    for shape in (
        bart,
        digits_and_missing_bytes,
        plain_added_tokens,
        ignoring_merges,
        word_suffix,
        word_prefix,
        no_pre_tokenizer,
        t5,
        unigram_of_bytes,
        bert,
    )
}
