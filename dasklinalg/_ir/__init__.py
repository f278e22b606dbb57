"""The graph for one item: its kinds of step, their costs, and the verifier and printer."""
