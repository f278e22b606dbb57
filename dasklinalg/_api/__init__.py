"""From a call to its results: checks, the lazy, eager and recorded modes, and result types."""
