"""From a call to its results: checks, the lazy, eager and traced modes, and result types."""
