"""Tokenizers that sentencepiece and tokenizers run."""
