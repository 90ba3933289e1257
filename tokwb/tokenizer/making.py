"""From a vocabulary to the kind of tokenizer that runs it."""

from tokwb.algorithms.validation import validate
from tokwb.text.patterns import NAMED_PATTERNS
from tokwb.tokenizer.native import NativeTokenizer, WholeTextTokenizer
from tokwb.vocabulary import Vocabulary


def make_tokenizer(vocabulary: Vocabulary, name: str) -> NativeTokenizer:
    validate(vocabulary)
    return trusting_tokenizer(vocabulary, name)


def trusting_tokenizer(vocabulary: Vocabulary, name: str) -> NativeTokenizer:
    """Only for a vocabulary that is known to pass `validate`."""
    if vocabulary.rules.byte_level:
        from tokwb.tokenizer.byte_level import AnyPatternTokenizer, NamedPatternTokenizer

        named = vocabulary.rules.pattern in NAMED_PATTERNS.values()
        return (NamedPatternTokenizer if named else AnyPatternTokenizer)(vocabulary, name)
    if vocabulary.rules.word_rule == "bert":
        from tokwb.tokenizer.wordpiece import WordPieceTokenizer

        return WordPieceTokenizer(vocabulary, name)
    return WholeTextTokenizer(vocabulary, name)
