"""The additive model, which gives each word a weight for each class."""
