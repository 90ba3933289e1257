"""Hugging Face's formats: tokenizer.json, a model's folder, and the older vocabulary files.

`formats/table.py` detects them, and names the functions here that read, write and edit each.

    document            parse a tokenizer.json, once, and spell its tokens
    reader              read that document as a `Vocabulary`, and name what our kernels cannot run
    added_tokens        the part of that question which concerns added tokens
    tokenizer           open a tokenizer.json, and run it with `tokenizers` or on our kernels
    running             its steps on our kernels
    model_tables        its model in our segmenters' tables
    word_cutting        its byte-level pre-tokenizer as a scanner
    speeding            `speed_up`: a transformers tokenizer on our kernels
    writer              write any tokenizer as a tokenizer.json
    editor              edit one, for `resize` and `train --like`
    settings            a folder's tokenizer_config.json, added tokens and chat templates
    auto_tokenizer      build transformers' `AutoTokenizer`, and tell when that is needed
    folder              open and write a folder, with the ids of `AutoTokenizer`
    vocab_files         BERT's vocab.txt, and GPT-2's vocab.json with merges.txt
"""
