"""Data only: the shipped vectors, their cards and their recipe."""
