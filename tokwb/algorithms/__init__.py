"""The algorithms. Each folder holds all that is its own, and `table.py` lists them."""
