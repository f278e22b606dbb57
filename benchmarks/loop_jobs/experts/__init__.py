"""The jobs rewritten for speed in Numba. Each module mirrors its namesake one folder up."""
