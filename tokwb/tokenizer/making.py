"""From a vocabulary to the kind of tokenizer that runs it."""

from tokwb.algorithms.validation import validate
from tokwb.text.patterns import named_pattern
from tokwb.tokenizer.native import NativeTokenizer, WholeTextTokenizer
from tokwb.vocabulary import Vocabulary


def make_tokenizer(vocabulary: Vocabulary, name: str) -> NativeTokenizer:
    validate(vocabulary)
    return trusting_tokenizer(vocabulary, name)


def trusting_tokenizer(vocabulary: Vocabulary, name: str) -> NativeTokenizer:
    """Only for a vocabulary that is known to pass `validate`."""
    rules = vocabulary.rules
    if not rules.cuts_text:
        return WholeTextTokenizer(vocabulary, name)
    if rules.pattern:
        from tokwb.tokenizer.byte_level import AnyPatternTokenizer, NamedPatternTokenizer

        in_chunks = named_pattern(rules.pattern) in ("gpt2", "cl100k", "qwen")
        return (NamedPatternTokenizer if in_chunks else AnyPatternTokenizer)(vocabulary, name)
    if rules.word_rule == "bert":
        from tokwb.tokenizer.wordpiece import WordPieceTokenizer

        return WordPieceTokenizer(vocabulary, name)
    raise NotImplementedError(f"no tokenizer cuts text by the word rule {rules.word_rule!r}")
