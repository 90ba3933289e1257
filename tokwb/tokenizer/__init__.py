"""What every tokenizer can do, and the tokenizers that our kernels run."""


def __getattr__(name: str) -> object:
    """The pickles of 0.1.0 name `tokwb.tokenizer.make_tokenizer`."""
    if name != "make_tokenizer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tokwb.tokenizer.making import make_tokenizer

    return make_tokenizer
