"""The hub; importing, exporting and editing; and checking that ids agree."""
