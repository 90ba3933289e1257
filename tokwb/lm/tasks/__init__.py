"""Fine-tuning and scoring networks on labelled data."""
