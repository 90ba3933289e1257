"""What to know before adopting a tokenizer. Each check tries it, and names no token."""
