"""The public functions: train, load, convert, resize, sample and encode files."""
