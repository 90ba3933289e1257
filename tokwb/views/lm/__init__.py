"""The results of `tokwb lm`, in a terminal and as pages."""
