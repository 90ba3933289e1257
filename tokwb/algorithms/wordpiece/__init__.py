"""WordPiece (Schuster and Nakajima 2012), with the word rule and the encoding of BERT."""
