"""Moved to geometry.py."""

from robustemb.embeddings.geometry import nearest

__all__ = ["nearest"]
