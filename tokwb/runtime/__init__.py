"""Files, threads, progress, batching and the cluster: nothing about tokenizers."""
