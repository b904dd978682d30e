"""The package comes before torch, so that OpenMP's threads in parallel test workers do not spin against each other."""

import robustemb  # noqa: F401
