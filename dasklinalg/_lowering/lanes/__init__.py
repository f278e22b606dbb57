"""A graph as traced code, in which each vector lane works on a matrix of its own."""
