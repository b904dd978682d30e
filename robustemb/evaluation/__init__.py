"""Measures a classifier into typed results. `reporting` words and draws them."""
