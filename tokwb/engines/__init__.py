"""The reference trainers: sentencepiece and tokenizers, on our words and our alphabet."""
