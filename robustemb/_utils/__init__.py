"""General helpers for files, settings, devices, progress and processes."""
