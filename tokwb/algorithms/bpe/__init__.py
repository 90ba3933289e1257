"""Byte-pair encoding (Sennrich, Haddow and Birch 2016)."""
