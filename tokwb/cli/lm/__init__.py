"""The commands of `tokwb lm`. Each imports torch only once it runs."""
