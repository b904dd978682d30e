"""Plumbing that knows nothing of words: files, settings, devices, progress and processes."""
