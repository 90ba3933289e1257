"""Small language models, to judge tokenizers by. Nothing else in tokwb imports torch."""
