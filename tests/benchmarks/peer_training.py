"""Train with a peer's own library, set up to lose no text.

python peer_training.py PEER CORPUS VOCAB THREADS OUTPUT
"""

import sys
from functools import partial


def with_sentencepiece(algo, corpus, vocab, threads, output):
    import sentencepiece

    sentencepiece.SentencePieceTrainer.train(
        input=corpus,
        model_prefix=output.removesuffix(".model"),
        vocab_size=vocab,
        model_type=algo,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        byte_fallback=True,
        max_sentence_length=1 << 20,
        num_threads=threads,
        minloglevel=2,
    )


def with_gigabpe(corpus, vocab, threads, output):
    import gigabpe

    gigabpe.train_tokenizer([corpus], vocab, output, pretokenizer="bytelevel", threads=threads)


def byte_level_with_tokenizers(corpus, vocab, threads, output):
    """The threads of tokenizers are set by RAYON_NUM_THREADS."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=vocab, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train([corpus], trainer)
    tokenizer.save(output)


def unigram_with_tokenizers(corpus, vocab, threads, output):
    """On bytes, since its trainer has no byte fallback."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.Unigram())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.UnigramTrainer(
        vocab_size=vocab, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train([corpus], trainer)
    tokenizer.save(output)


def wordpiece_with_tokenizers(corpus, vocab, threads, output):
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    trainer = trainers.WordPieceTrainer(
        vocab_size=vocab, special_tokens=special, show_progress=False
    )
    tokenizer.train([corpus], trainer)
    tokenizer.save(output)


TRAINERS = {
    "sentencepiece-unigram": partial(with_sentencepiece, "unigram"),
    "sentencepiece-bpe": partial(with_sentencepiece, "bpe"),
    "gigabpe-byte-level": with_gigabpe,
    "tokenizers-byte-level": byte_level_with_tokenizers,
    "tokenizers-unigram": unigram_with_tokenizers,
    "tokenizers-wordpiece": wordpiece_with_tokenizers,
}

if __name__ == "__main__":
    peer, corpus, vocab, threads, output = sys.argv[1:]
    TRAINERS[peer](corpus, int(vocab), int(threads), output)
