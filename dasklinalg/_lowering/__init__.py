"""What a graph becomes: array code over a library, or traced code on vector lanes."""
