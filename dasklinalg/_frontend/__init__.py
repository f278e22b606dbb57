"""From Python to a graph: tracers, the rewriting of a user's function, and differentiation."""
