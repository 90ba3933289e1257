"""Encoders: pretraining them, and looking inside them."""
