"""What the trainers share: options, the alphabet, and words spelled as symbols."""
