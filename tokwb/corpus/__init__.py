"""Files to documents, and documents to word counts."""
