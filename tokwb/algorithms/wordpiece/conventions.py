"""WordPiece vocabularies follow BERT's conventions, so that its code can run them."""

from tokwb.algorithms.shared.conventions import Conventions


def _first_and_later_pieces(character: str) -> list[bytes]:
    """A piece for the character at the start of a word, and one for it further on."""
    from tokwb.text.bert_words import bert_words, continues_a_word

    later = [character] if continues_a_word(character) else []
    return [piece.encode() for piece in bert_words(character) + later]


BERT_CONVENTIONS = Conventions(
    word_rules=("bert",),
    lossless=False,
    unknown_token="[UNK]",
    special_tokens=("[PAD]", "[CLS]", "[SEP]", "[MASK]"),
    roles={"bos": "[CLS]", "eos": "[SEP]", "pad": "[PAD]"},
    character_pieces=_first_and_later_pieces,
    continuation_prefix="##",
    reserved_tokens_are_words=True,
    model_input_names=("input_ids", "token_type_ids", "attention_mask"),
)
