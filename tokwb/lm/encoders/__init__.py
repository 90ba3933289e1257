"""Encoders that transformers lacks."""
