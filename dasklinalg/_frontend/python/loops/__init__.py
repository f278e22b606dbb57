"""``for`` and ``while``, and the inference of a loop's state."""
