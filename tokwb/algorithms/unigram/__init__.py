"""The unigram language model (Kudo 2018)."""
