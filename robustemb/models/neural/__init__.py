"""Models that read word vectors, in PyTorch."""
