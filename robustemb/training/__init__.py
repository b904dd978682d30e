"""`fit`, with one table of presets and one training loop for every defense."""
