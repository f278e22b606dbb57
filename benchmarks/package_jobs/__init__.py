"""Functions for one item from public packages, which the benchmark calls as they are installed."""
