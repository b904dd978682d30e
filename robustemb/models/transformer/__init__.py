"""Hugging Face encoders as classifiers."""
