"""Editing a tokenizer in its own format.

Its own pipeline cuts the words, our kernels learn from them, and only the pieces, merges and scores
are rewritten, with every id elsewhere renumbered to match.
"""
