"""For each format: how a file becomes a tokenizer, and what is written for one."""
